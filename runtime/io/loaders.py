"""Makes an `Input` of what a LOAD says."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.types import Schema, Type
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import split_codec
from mrflow.runtime.fs.file import File
from mrflow.runtime.fs.listing import NoSuchInput, is_pipe, list_files
from mrflow.runtime.io import databases
from mrflow.runtime.io.base import Input
from mrflow.runtime.io.files.folders import infer_keys, keys_of
from mrflow.runtime.io.files.input import PATH, FileInput
from mrflow.runtime.io.files.reader import Reader
from mrflow.runtime.io.load import OPEN_ROW, Declared, Load
from mrflow.runtime.io.options import Format, Registry, short_name

__all__ = ["OPEN_ROW", "is_format", "open_input", "open_with"]

_FORMATS = (
    Format("text", "plain.text", (".txt", ".log")),
    Format("csv", "csv.loaders", (".csv",)),
    Format("tsv", "csv.loaders", (".tsv", ".tab")),
    Format("jsonl", "json.loaders", (".jsonl", ".ndjson")),
    Format("json", "json.loaders", (".json",)),
    Format("parquet", "parquet.reader", (".parquet", ".pq")),
    Format("avro", "avro.reader", (".avro",)),
    Format("protobuf", "protobuf.reader"),
    Format("xlsx", "workbooks.reader", (".xlsx", ".xlsm", ".xls", ".ods")),
    Format("sqlite", "databases.reader", databases.SQLITE_EXTENSIONS),
    Format("postgres", "databases.reader"),
    Format("access_log", "logs.access"),
    Format("regex", "logs.patterns"),
    Format("files", "plain.binary"),
    Format("records", "plain.binary"),
    Format("PigStorage", "pig.loaders"),
    Format("TextLoader", "pig.loaders"),
    Format("CSVLoader", "pig.loaders"),
    Format("CSVExcelStorage", "pig.loaders"),
    Format("JsonLoader", "json.loaders"),
    Format("ElephantBirdJsonLoader", "pig.libraries"),
    Format("XMLLoader", "pig.libraries"),
    Format("MyRegExLoader", "logs.patterns"),
    Format("CommonLogLoader", "logs.patterns"),
    Format("CombinedLogLoader", "logs.patterns"),
    Format("ParquetLoader", "parquet.reader"),
    Format("AvroStorage", "avro.reader"),
)
LOADERS = Registry[Any]("loader", f"{__package__}", _FORMATS, ("with_path",))
_CONTAINERS = (".zip", ".7z", ".tar", ".tgz", ".tar.gz")
is_format = LOADERS.has


def open_input(
    path: str,
    format: str | None = None,
    arguments: Sequence[Any] = (),
    options: Mapping[str, Any] | None = None,
    declared: Sequence[tuple[str, Type | None]] | None = None,
    *,
    pig: bool = False,
    pending: Schema | None = None,
    partitioned_by: Sequence[str] = (),
    pending_at: str | None = None,
    zone: str = "UTC",
) -> Input:
    """An earlier STORE may be yet to write the columns `pending` at the target `pending_at`."""
    options = dict(options or {})
    if kind := databases.kind_of(path, format):
        source: Input = LOADERS.bind(LOADERS.named(kind), arguments, options)(path)
        return source
    with_path = options.pop("with_path", False)
    if path.lower().endswith(".zip") and short_name(format or "") not in ("files", "records"):
        path += "/*"

    def reader(load: Load) -> Reader:
        chosen = LOADERS.named(format or "PigStorage") if format or pig else _by_extension(load)
        if databases.kind_of(load.path, chosen.name):
            raise BindError(f"'{load.path}' holds databases, and a LOAD reads one", "name its file")
        made: Reader = LOADERS.bind(chosen, arguments, options)(replace(load, zone=zone))
        return made

    return open_with(reader, path, declared, with_path, pig, pending, partitioned_by, pending_at)


def open_with(
    make: Callable[[Load], Reader],
    path: str,
    declared: Sequence[tuple[str, Type | None]] | None = None,
    with_path: object = False,
    pig: bool = False,
    pending: Schema | None = None,
    partitioned_by: Sequence[str] = (),
    pending_at: str | None = None,
) -> Input:
    """Settles which columns come from the path, and has `make` give a reader for the others."""
    if not isinstance(with_path, bool):
        raise BindError("`with_path` is true or false")
    files = cache(lambda: list_files(path))
    try:
        if pending is not None:
            keys = pending.select(partitioned_by)
            pending = Schema(tuple(field for field in pending if field not in keys.fields))
            keys = keys if pig else _keys_once_stored(path, files, pending_at or path, keys)
        else:
            keys = Schema(()) if pig or is_pipe(path) else _folder_keys(path, files)
        own: Declared | None = None
        if declared is not None:
            keys = Schema.of((n, type_ or keys[n]) for n, type_ in declared if n in keys.names)
            added = {*keys.names, *([PATH] if with_path and declared[-1][0] == PATH else [])}
            own = tuple(field for field in declared if field[0] not in added)
        reader = make(Load(path, files, own, pending, pig))
    except RunError as error:
        raise BindError(error.message, error.hint) from error
    except OSError as error:
        name = error.filename or storage.redacted(path)
        raise BindError(f"cannot read {name}: {error.strerror or error}") from error
    names = reader.schema.names
    keys = keys.select(name for name in keys.names if name not in names)
    with_path = with_path and not reader.names_files
    if with_path and PATH in (*names, *keys.names):
        hint = "list the other columns with AS"
        raise BindError(f"'{path}' has a column `{PATH}` already, which with_path adds", hint)
    order = None
    if declared is not None and keys.fields:
        order = tuple(dict.fromkeys([*(name for name, _ in declared), *[PATH] * with_path]))
    return FileInput(path, reader, keys, PATH if with_path else None, order, pending is not None)


def _folder_keys(path: str, files: Callable[[], list[File]]) -> Schema:
    try:
        return infer_keys(files(), path)
    except NoSuchInput:  # With its schema stated, an input need not exist until the run.
        return Schema(())


def _keys_once_stored(
    path: str, files: Callable[[], list[File]], target: str, stored: Schema
) -> Schema:
    """The `key=value` folders below the path, which may lie above the target or inside it."""
    root = storage.absolute(re.sub(r"[^/]*[*?[{].*", "", path) or ".")
    target = storage.absolute(target)
    if root.startswith(target + "/"):
        spelled = keys_of(File(root + "/part", 0, root=len(target)))
        return stored.select(name for name in stored.names if name not in spelled)
    if not target.startswith(root + "/"):
        return stored
    try:
        others = files()
    except NoSuchInput:
        others = []
    above = infer_keys([*others, File(target + "/part", 0, root=len(root))], path)
    return Schema.of(({f.name: f.type for f in above} | {f.name: f.type for f in stored}).items())


def _of_name(path: str) -> Format | None:
    """Also of a rotated log, such as `access.log.2.gz`."""
    return LOADERS.of_path(re.sub(r"[.-][0-9-]+$", "", split_codec(storage.redacted(path))[0]))


def format_of(path: str) -> str:
    """The loader that a LOAD without USING gets."""
    path += "/*" if path.lower().endswith(".zip") else ""
    load = Load(path, lambda: list_files(path), None, None, False)
    return databases.kind_of(path, None) or _by_extension(load).name


def _by_extension(load: Load) -> Format:
    if named := _of_name(load.path.rstrip("/")):
        return named
    if load.pending is not None:
        return LOADERS.named("parquet")
    found = {} if is_pipe(load.path) else {_of_name(f.name): f.name for f in load.files()}
    if len(found) > 1:
        names = " and ".join(list(found.values())[:2])
        raise BindError(
            f"'{load.path}' holds files of several formats, such as {names}",
            "pick some with a pattern such as *.csv, or name one format for all with USING",
        )
    if only := next(iter(found), None):
        return only
    hint = "name one, as in USING csv() or USING text()"
    if found.get(None, "").lower().endswith(_CONTAINERS):
        hint = "name a .zip itself, or a pattern such as *.zip; unpack any other archive"
    raise BindError(f"'{load.path}' does not show its format", hint)
