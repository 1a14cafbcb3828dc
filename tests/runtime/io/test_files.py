"""What all formats share: paths, compression, folders as columns, packing, and lines of text."""

import bz2
import gzip
import io
import lzma
import os
import pickle

import pytest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import LONG
from mrflow.runtime.expressions.tree import Column, Literal
from mrflow.runtime.fs.compression import zstd
from mrflow.runtime.fs.listing import list_files
from mrflow.runtime.functions import Env, compare
from mrflow.runtime.io.base import Request
from tests.support.inputs import load, read
from tests.support.scripts import write

pytestmark = pytest.mark.usefixtures("folder")
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: zstd().compress(data),
}


def lines(path, size=1 << 30, **options):
    return [line for (line,) in read(load(path, "text", **options), size, strict=True).rows]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("d", ["d/a b.txt", "d/b[1].txt", "d/sub/é,x.txt"]),
        ("d/*.txt", ["d/a b.txt", "d/b[1].txt"]),
        ("d/b[1].txt", ["d/b[1].txt"]),
        ("d/[a-a] ?.txt", ["d/a b.txt"]),
        ("d/sub/é,x.txt", ["d/sub/é,x.txt"]),
        ("**/é*", ["d/sub/é,x.txt"]),
        ("{e,d/a b,f}.txt", ["d/a b.txt", "e.txt"]),
        ("e.txt,d/sub/", ["e.txt", "d/sub/é,x.txt"]),
        ("d/_SUCCESS", ["d/_SUCCESS"]),
        (",".join(["e.txt"] * 100), ["e.txt"] * 100),
    ],
    ids=range(10),
)
def test_paths(path, expected):
    hidden = ["d/_SUCCESS", "d/.a.txt", "d/_tmp/c.txt"]
    write(dict.fromkeys(["d/a b.txt", "d/b[1].txt", "d/sub/é,x.txt", "e.txt", *hidden], ""))
    assert [file.path for file in list_files(path)] == expected


@pytest.mark.parametrize("path", ["*.txt", "absent.txt", "", "a.log,b.log"])
def test_a_path_that_matches_nothing_is_an_error(path):
    write({"a.log": ""})
    with pytest.raises(RunError, match=r"no file|empty"):
        lines(path)


def test_the_format_is_told_from_the_extension():
    write({"logs/a.log.2.gz": gzip.compress(b"x\n"), "mixed/a.csv": "", "mixed/b.txt": "", "c": ""})
    assert read(load("logs")).rows == [("x",)]
    with pytest.raises(BindError, match="several formats"):
        load("mixed")
    with pytest.raises(BindError, match="USING"):
        load("c")


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_every_compressed_stream_is_read_and_a_cut_one_is_an_error(extension):
    data = COMPRESSORS[extension](b"a\n") + COMPRESSORS[extension](b"b\n")
    write(
        {f"whole.{extension}": data, f"cut.{extension}": data[:-4], f"not.{extension}": "a\n" * 9}
    )
    assert lines(f"whole.{extension}") == ["a", "b"]
    for name in ("cut", "not"):
        with pytest.raises(RunError, match=f"{name}.{extension} is not a whole"):
            lines(f"{name}.{extension}")


def test_a_compressed_file_is_not_cut_by_its_stored_size():
    write({"t.gz": gzip.compress(b"line\n" * 10_000)})
    assert len(lines("t.gz", 16)) == 10_000


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("x^2\n\na\rb\r\n é", ["x^2", "", "a\rb", " é"]),
        ("\ufeffa\n\ufeffb\n", ["a", "\ufeffb"]),
        ("a\rb\r", ["a", "b"]),
        ("\n", [""]),
        ("\ufeff", []),
        ("", []),
    ],
)
def test_lines_at_every_split_size(data, expected):
    write({"t": data, "t.gz": gzip.compress(data.encode())})
    assert lines("t.gz") == expected
    for size in range(1, len(data) + 4):
        assert lines("t", size) == expected


def test_a_line_in_another_encoding_is_a_bad_record_that_names_the_option():
    write({"t": b"a\ncaf\xe9\n\xc3\xa9\n\xff"})
    reading = read(load("t", "text"), places=True)
    assert (reading.rows, reading.places) == ([("a",), ("é",)], [("t", 1), ("t", 3)])
    assert [line for line, _ in reading.bad_lines] == [2, 4]
    assert "encoding=" in reading.bad[0].hint
    assert lines("t", encoding="latin-1")[1] == "café"


def test_text_converts_to_a_stated_type():
    write({"t": "1\nx\n3\n"})
    reading = read(load("t", "text", {"n": LONG}), places=True)
    assert (reading.rows, reading.places) == ([(1,), (3,)], [("t", 1), ("t", 3)])
    assert reading.bad_lines == [(2, "`n` is not a long")]


@pytest.mark.parametrize("name", ["t", "t.gz"])
def test_a_line_past_the_limit_is_refused(name, monkeypatch):
    monkeypatch.setattr(thresholds, "max_record", 1 << 20)
    data = b"x" * (12 << 20)
    write({name: data if name == "t" else gzip.compress(data, 1)})
    with pytest.raises(RunError, match="a line longer than 1 MB"):
        lines(name)


def test_small_files_share_tasks_and_batches():
    write({f"d/{n:03}.csv": f"n\n{n}\n" * (n != 7) for n in range(300)})
    source = load("d", with_path=True)
    reading = read(source, 32 << 20, places=True)
    assert reading.rows == [(n, f"d/{n:03}.csv") for n in range(300) if n != 7]
    assert reading.places == [(path, 2) for _, path in reading.rows]
    assert reading.batches == 1
    assert len(pickle.dumps(source)) < 2000


def test_folders_are_columns():
    null = "__HIVE_DEFAULT_PARTITION__"
    write({"d/year=2024/to=a%2Fb/p.txt": "x\n", f"d/year=2025/to={null}/p.txt": "y\n"})
    assert read(load("d")).rows == [("x", 2024, "a/b"), ("y", 2025, None)]
    write({"d/p.txt": "z\n"})
    with pytest.raises(RunError, match=r"d/p\.txt is not in a `year=` folder"):
        read(load("d"))


@pytest.mark.parametrize(("format", "files"), [("TextLoader", 1), ("text", 2)])
def test_a_filter_skips_folders_only_if_no_record_in_them_could_be_bad(format, files):
    write({"d/year=2024/p": "x\n", "d/year=2025/p": "y\n"})
    source = load("d", format)
    wanted = compare("==", Column("year", LONG), Literal(2025, LONG), Env())
    assert len(source.splits(1, Request(source.schema.names, wanted))) == 2 * files


def test_standard_input_can_be_read_again(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n3\n")))
    source = load("-", "csv", with_path=True)
    for size in (2, 100):
        reading = read(source, size)
        assert reading.rows == [(1, 2, "standard input")]
        assert reading.bad_lines == [(3, "it has too few fields")]


def test_each_pipe_is_read_anew():
    for text in ("a", "b"):
        reading, writing = os.pipe()
        os.write(writing, text.encode())
        os.close(writing)
        assert lines(f"/dev/fd/{reading}") == [text]
        os.close(reading)


def test_urls(folder):
    write({"d/1.csv": 'a\n"x\ny"\nz\n', "d/2.csv.gz": gzip.compress(b"a\nw\n")})
    assert read(load(f"file://{folder}/d/*.csv*", "csv"), 3).rows == [("x\ny",), ("z",), ("w",)]


def test_the_fingerprint_follows_files_and_options():
    write({"d/1.csv": "a\n1\n"})
    seen = {load("d").fingerprint(), load("d").fingerprint(), load("d", null="x").fingerprint()}
    write({"d/2.csv": "a\n1\n"})
    assert len(seen | {load("d").fingerprint()}) == 3
