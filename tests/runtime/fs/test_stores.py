"""Stores that misbehave give the right rows or an error."""

import gzip
import os
import shutil
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import mrflow
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import zstd
from tests.support.scripts import rows, run, write
from tests.support.web import s3, web

pytestmark = pytest.mark.usefixtures("folder")
NUMBERS = b"n\n" + b"".join(b"%d\n" % n for n in range(5000))
TOTAL = "t = FOREACH (GROUP a ALL) GENERATE COUNT(a), SUM(a.n);"
RIGHT = [(5000, sum(range(5000)))]


def total(path, **options):
    return rows(f"a = LOAD '{path}'; {TOTAL}", split_size=4000, **options)


@pytest.mark.parametrize("behaviour", [{}, {"ranges": False}, {"ranges": False, "sized": False}])
def test_a_web_server_need_not_give_ranges_or_a_length(behaviour):
    with web({"a.csv": NUMBERS, "a.csv.gz": gzip.compress(NUMBERS)}, **behaviour) as server:
        assert total(f"{server.url}/a.csv") == RIGHT
        assert total(f"{server.url}/a.csv.gz?X-Sig=abc") == RIGHT


@pytest.mark.parametrize("tamper", [lambda data: data[:-1] or data, lambda data: data + b"7"])
def test_a_reply_of_the_wrong_length_is_an_error(tamper):
    with (
        web({"a.csv": NUMBERS}, tamper=tamper) as server,
        pytest.raises(mrflow.Error, match="sent"),
    ):
        total(f"{server.url}/a.csv")


@pytest.mark.parametrize("status", [403, 503])
def test_a_refusal_is_not_a_missing_file(status):
    with web({"a.csv": status}) as server, pytest.raises(mrflow.Error, match=f"answered {status}"):
        total(f"{server.url}/a.csv")


def test_every_object_below_a_prefix_is_loaded(monkeypatch):
    files = {"top": b"", "top/k=1_$folder$": b"", "top/k=1/a.csv": b"n\n1\n"}
    files |= {"top//k=2/b.csv": b"n\n2\n", "top/k=3": b"", "top/k=3//c.csv": b"n\n3\n"}
    with s3(files, monkeypatch):
        assert sorted(rows("a = LOAD 's3://bucket/top';")) == [(1, 1), (2, 2), (3, 3)]


def test_old_parts_that_cannot_be_deleted_are_never_read_with_the_new(monkeypatch):
    script = "a = VALUES ({}) AS (n); STORE a INTO 's3://bucket/out' USING csv();"
    with s3({}, monkeypatch) as server:
        run(script.format(1))
        server.refuses = lambda key: key.startswith("out/part-")
        with pytest.raises(mrflow.Error):
            run(script.format(2), overwrite=True)
        assert rows("a = LOAD 's3://bucket/out';") == [(2,)]


@pytest.mark.parametrize("target", ["s3://bucket/out", "out"])
def test_rows_and_partitions_are_added_to_a_folder(target, monkeypatch):
    def store(values, mode):
        run(f"a = VALUES {values} AS (n, k); STORE a INTO '{target}' PARTITIONED BY k {mode};")
        return sorted(rows(f"a = LOAD '{target}';"))

    with s3({}, monkeypatch):
        assert store("(1, 'a'), (2, 'b')", "APPEND") == [(1, "a"), (2, "b")]
        assert store("(3, 'b')", "APPEND") == [(1, "a"), (2, "b"), (3, "b")]
        assert store("(4, 'b'), (5, 'c')", "OVERWRITE PARTITIONS") == [(1, "a"), (4, "b"), (5, "c")]
        assert store("(6, 'd')", "OVERWRITE") == [(6, "d")]


def test_a_store_gets_no_keyword_that_it_does_not_know():
    class Strict(MemoryFileSystem):
        protocol = "strict"

        def __init__(self):  # As SFTP's client is.
            super().__init__()

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("strict://"))

    fsspec.register_implementation("strict", Strict, clobber=True)
    storage.write_bytes("memory://host/a.csv", NUMBERS)
    assert total("strict://host/a.csv") == RIGHT
    storage.remove("memory://host")


def test_an_azure_container_is_a_place_and_not_a_user():
    assert storage.redacted("abfss://raw@account/x") == "abfss://raw@account/x"
    assert storage.redacted("sftp://me:secret@host/x") == "sftp://host/x"


def test_zeros_are_no_compressed_file_and_a_long_window_is_one():
    module = zstd()
    packer = module.ZstdCompressor(options={module.CompressionParameter.window_log: 31})
    write({"z.csv.gz": bytes(900), "a.csv.zst": packer.compress(NUMBERS) + packer.flush()})
    assert total("a.csv.zst") == RIGHT
    with pytest.raises(mrflow.Error, match=r"z\.csv\.gz is not a whole gzip"):
        rows("a = LOAD 'z.csv.gz' AS (n: long);")


def meanwhile(change, path="a.csv", **options):
    """The total of a run during whose first task something happens."""
    pending = [change]

    def passing(n: int) -> int:
        while pending:
            pending.pop()()
        return n

    script = f"a = FOREACH (LOAD '{path}') GENERATE passing(n) AS n; {TOTAL}"
    return rows(script, functions={"passing": passing}, split_size=4000, **options)


def rename_over():
    write({"new": NUMBERS.replace(b"4", b"5")})
    os.replace("new", "a.csv")


def rewrite_in_place():
    write({"new": NUMBERS.replace(b"4", b"5")})
    shutil.copystat("a.csv", "new")
    shutil.copy2("new", "a.csv")


def rewrite_longer():
    Path("a.csv").write_bytes(NUMBERS.replace(b"4", b"55"))


@pytest.mark.parametrize("change", [rename_over, rewrite_in_place, rewrite_longer])
def test_an_input_that_changes_under_a_run_is_an_error(change):
    write({"a.csv": NUMBERS})
    with pytest.raises(mrflow.Error, match=r"a\.csv changed while the run was reading it"):
        meanwhile(change)


def test_a_log_may_grow_under_a_run():
    write({"a.csv": NUMBERS})
    assert meanwhile(lambda: os.system("echo 1 >> a.csv")) == RIGHT


def fail():
    raise KeyboardInterrupt


@pytest.mark.parametrize("remote", [False, True])
def test_a_resume_sees_a_change_that_kept_the_size_and_time(remote, state):
    write({"a.csv": NUMBERS})
    with web({"a.csv": NUMBERS}) as server:
        path = f"{server.url}/a.csv" if remote else "a.csv"
        write({"stop": ""})

        def passing(n: int) -> int:
            return fail() if n == 3999 and os.path.exists("stop") else n

        script = f"a = FOREACH (LOAD '{path}') GENERATE passing(n) AS n; {TOTAL}"
        options = {"functions": {"passing": passing}, "split_size": 4000}
        with pytest.raises(KeyboardInterrupt):
            rows(script, **options)
        os.remove("stop")
        rewrite_in_place()
        server.files["a.csv"] = Path("a.csv").read_bytes()
        assert rows(script, resume=True, **options) == total("a.csv") != RIGHT
