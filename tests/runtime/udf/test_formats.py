"""Loaders and storers written in Python."""

import gzip
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

import pytest

import mrflow
from tests.support.scripts import rejection, rows, run, write


class Setting(NamedTuple):
    name: str
    size: int


@mrflow.loader
def settings(file: BinaryIO, separator: str = "=") -> Iterator[Setting]:
    for line in file:
        name, size = line.decode().strip().split(separator)
        yield Setting(name, int(size) if size.isdigit() else size)


@mrflow.loader
def words(file: TextIO) -> Iterator[str]:
    return iter(file.read().split())


@mrflow.loader
def unannotated(file):
    yield 1, "a"


@mrflow.storer
def listing(rows: Iterator[Setting], file: TextIO, title: str = "settings") -> None:
    file.write(f"[{title}]\n")
    file.writelines(f"{row.name}={row.size}\n" for row in rows)


@mrflow.storer
def archive(file: BinaryIO, rows) -> None:
    with file, zipfile.ZipFile(file, "w") as zipped:
        for size, name in rows:
            zipped.writestr(name, "x" * size)


FUNCTIONS = {f.__name__: f for f in (settings, words, unannotated, listing, archive)}
SIZES = {"t": [{"size": 1, "name": "a"}, {"size": 2, "name": "b"}]}


def load(clause, **options):
    return rows(f"t = LOAD {clause};", functions=FUNCTIONS, **options)


def test_a_loader_reads_each_file_decompressed(folder):
    write({"in/a.ini": "a:1\nb:2\n", "in/b.ini.gz": gzip.compress(b"c:3\n"), "in/c.ini": ""})
    assert load("'in' USING settings(':', with_path=true)") == [
        ("a", 1, "in/a.ini"),
        ("b", 2, "in/a.ini"),
        ("c", 3, "in/b.ini.gz"),
    ]


def test_as_picks_renames_or_gives_the_types(folder):
    write({"a.ini": "a=1\n", "a.txt": "\ufeffé b"})
    assert load("'a.ini' USING settings() AS (size: double)") == [(1.0,)]
    assert load("'a.ini' USING settings() AS (key, value)") == [("a", 1)]
    assert load("'a.txt' USING words()") == [("é",), ("b",)]
    assert load("'a.txt' USING unannotated() AS (n: long, s: string)") == [(1, "a")]
    script = "t = LOAD 'a.txt' USING unannotated(); DUMP t;"
    assert "not known" in rejection(script, functions=FUNCTIONS).message


def test_many_rows_come_in_order_and_can_be_counted_without_columns(folder):
    write({"a.ini": "".join(f"k={n}\n" for n in range(20_000))})
    assert [size for _, size in load("'a.ini' USING settings()")] == list(range(20_000))
    script = "t = LOAD 'a.ini' USING settings(); n = FOREACH (GROUP t ALL) GENERATE COUNT(t);"
    assert rows(script, functions=FUNCTIONS) == [(20_000,)]


def test_a_wrong_row_is_one_bad_record_and_an_exception_ends_its_file(folder):
    write({"in/a.ini": "a=1\nb=big\nc=3\noops\ne=5\n", "in/b.ini": "f=6\n"})
    assert load("'in' USING settings()", max_bad_records=2) == [("a", 1), ("c", 3), ("f", 6)]
    with pytest.raises(mrflow.RunError, match=r"a\.ini, row 2: .*field `size`: 'big'"):
        load("'in' USING settings()")
    with pytest.raises(mrflow.RunError, match=r"row 4: settings raised ValueError, so the rest"):
        load("'in' USING settings()", max_bad_records=1)


def store(clause, **options):
    run(f"STORE t INTO {clause};", inputs=SIZES, functions=FUNCTIONS, **options)


def test_a_target_of_one_file_takes_one_call(folder):
    store("'out.txt' USING listing(title='all')", split_size="1B")
    assert Path("out.txt").read_text() == "[all]\na=1\nb=2\n"


def test_a_folder_takes_a_call_for_each_part(folder):
    store("'out' USING archive()")
    (part,) = Path("out").glob("part-*")
    with zipfile.ZipFile(part) as zipped:
        assert [zipped.read(name) for name in "ab"] == [b"x", b"xx"]


def test_a_storer_that_raises_fails_the_run_and_leaves_nothing(folder):
    broken = mrflow.storer(lambda rows, file: file.write("text"))
    with pytest.raises(mrflow.RunError, match=r"(?s)storer `f` failed.*TypeError"):
        run("STORE t INTO 'out' USING f();", inputs=SIZES, functions={"f": broken})
    assert not Path("out").exists()
