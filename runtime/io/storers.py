"""Makes a `Target` of what a STORE says."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.sizes import bytes_in
from mrflow.runtime.core.types import Schema
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import split_codec
from mrflow.runtime.fs.listing import is_pipe
from mrflow.runtime.io import databases
from mrflow.runtime.io.base import NO_GAPS, Gaps, Output
from mrflow.runtime.io.options import Format, Registry
from mrflow.runtime.io.outputs.appending import can_append_to_file
from mrflow.runtime.io.outputs.replacing import Mode
from mrflow.runtime.io.outputs.storer import Stored, Storer
from mrflow.runtime.io.outputs.targets import (
    STANDARD_OUTPUT,
    FileTarget,
    FolderTarget,
    StoredTarget,
    StreamTarget,
    Target,
)

__all__ = ["WRITING_OPTIONS", "Target", "is_storer", "open_output", "open_output_with", "with_mode"]

_FORMATS = (
    Format("csv", "csv.writer", (".csv",)),
    Format("tsv", "csv.writer", (".tsv", ".tab")),
    Format("text", "plain.writers", (".txt", ".log")),
    Format("records", "plain.writers"),
    Format("jsonl", "json.writer", (".jsonl", ".ndjson")),
    Format("json", "json.writer", (".json",)),
    Format("parquet", "parquet.writer", (".parquet", ".pq")),
    Format("avro", "avro.writer", (".avro",)),
    Format("protobuf", "protobuf.writer", (".pb",)),
    Format("xlsx", "workbooks.writer", (".xlsx",)),
    Format("sqlite", "databases.writer"),
    Format("postgres", "databases.writer"),
    Format("PigStorage", "pig.writers"),
    Format("CSVExcelStorage", "pig.writers"),
    Format("JsonStorage", "pig.writers"),
    Format("AvroStorage", "avro.writer"),
    Format("ParquetStorer", "parquet.writer"),
)
_MAX_FILE_SIZE = "max_file_size"
STORERS = Registry[Any]("storer", f"{__package__}", _FORMATS, (_MAX_FILE_SIZE,))
is_storer = STORERS.has
_OTHER_FORMATS = (
    *(".duckdb", ".sql", ".xls", ".ods", ".xml", ".html"),
    *(".orc", ".arrow", ".feather", ".h5", ".npy", ".pkl", ".yaml", ".pdf", ".zip", ".tar"),
)
# Options that a LOAD has no use for, when it takes the others from the STORE that wrote its path.
WRITING_OPTIONS = ("compression", "excel", "nulls", "row_group_size", _MAX_FILE_SIZE)


def open_output(
    target: str,
    schema: Schema,
    format: str | None = None,
    arguments: Sequence[Any] = (),
    options: Mapping[str, Any] | None = None,
    *,
    pig: bool = False,
    partitioned_by: Sequence[str] = (),
    zone: str = "UTC",
    gaps: Gaps = NO_GAPS,
) -> Output:
    """The schema has the names to write. Frames are matched to it by position."""
    if kind := databases.kind_of(target, format):
        if partitioned_by:
            raise BindError("PARTITIONED BY writes folders, and this is a table of a database")
        table: Output = STORERS.bind(STORERS.named(kind), arguments, options or {})(
            (target, schema)
        )
        return table
    return open_target(
        target, schema, format, arguments, options, pig, partitioned_by, zone=zone, gaps=gaps
    )


def open_target(
    target: str,
    schema: Schema,
    format: str | None,
    arguments: Sequence[Any],
    options: Mapping[str, Any] | None,
    pig: bool = False,
    partitioned_by: Sequence[str] = (),
    *,
    zone: str,
    gaps: Gaps = NO_GAPS,
) -> Target:
    """An output that is a file, a folder or a stream."""
    if format or pig:
        chosen = STORERS.named(format or "PigStorage")
    else:
        if not _is_stream(target) and target.lower().endswith(_OTHER_FORMATS):
            raise BindError(
                f"mrflow does not write the format that '{storage.redacted(target)}' names",
                "use .csv, .jsonl or .parquet, or end the name with / for a folder of Parquet",
            )
        usual = "csv" if _is_stream(target) else "parquet"
        chosen = STORERS.of_path(target) or STORERS.named(usual)
    options = dict(options or {})
    most = options.pop(_MAX_FILE_SIZE, None)
    make = STORERS.bind(chosen, arguments, options)
    codec = split_codec(target.rstrip("/"))[1]

    def storer(columns: Schema) -> Storer:
        made: Storer = make(Stored(columns, codec.name if codec else None, zone, gaps))
        if codec and not made.suffix:
            hint = "it has a `compression` option of its own; leave that extension off"
            raise BindError(f"{chosen.name}() cannot write a {codec.name} stream", hint)
        return made

    output = open_output_with(storer, target, schema, pig=pig, partitioned_by=partitioned_by)
    return output if most is None else _with_largest_file(output, most)


def _with_largest_file(output: Target, most: object) -> Target:
    if not (size := bytes_in(str(most))):
        raise BindError(f"`{_MAX_FILE_SIZE}` is a size such as '256MB', not {most!r}")
    if not isinstance(output, FolderTarget):
        hint = "name a folder, and its format with USING"
        raise BindError(f"`{_MAX_FILE_SIZE}` writes several files, and '{output}' is one", hint)
    return replace(output, max_file_size=size)


def open_output_with(
    make: Callable[[Schema], Storer],
    target: str,
    schema: Schema,
    *,
    pig: bool = False,
    partitioned_by: Sequence[str] = (),
) -> Target:
    """Settles the kind of target, and has `make` give a storer for the columns that files hold."""
    keys, spelled = tuple(partitioned_by), storage.redacted(target)
    _check_keys(schema, keys)
    storer = make(schema.select(name for name in schema.names if name not in keys))
    stream = _is_stream(target)
    named = storer.joinable and not pig and STORERS.of_path(target) and not target.endswith("/")
    if keys and (stream or named):
        hint = "name a folder, and its format with USING"
        raise BindError(f"PARTITIONED BY writes folders, and '{spelled}' is one file", hint)
    if stream:
        if not storer.joinable:
            raise BindError(f"this storer writes a folder of files, and '{spelled}' is a stream")
        path = target if target == STANDARD_OUTPUT else storage.absolute(target)
        return StreamTarget(spelled, path, schema, storer)
    path = _resolved(target)
    mode: Mode | None = "overwrite" if storer.overwrites else None
    if not named and not storer.has_parts:
        raise BindError(
            f"this storer writes one file, and '{spelled}' would be a folder",
            f"end its name with {storer.extension}",
        )
    if not named:
        return FolderTarget(spelled, path, schema, storer, keys, mode, pig=pig)
    if storer.suffix and split_codec(target)[1] is None:
        hint = f"call it '{spelled}{storer.suffix}'"
        raise BindError(f"'{spelled}' would be compressed, and its name does not say so", hint)
    return FileTarget(spelled, path, schema, storer, (), mode)


def with_mode(target: Output, mode: Mode) -> Output:
    """The target, for a STORE that says what to do if it exists."""
    if not isinstance(target, Target):
        return target.with_mode(mode)
    if not isinstance(target, StoredTarget):
        raise BindError(f"'{target}' is a stream, so {mode.upper()} has no meaning for it")
    if mode == "overwrite partitions" and not target.partitioned_by:
        raise BindError("OVERWRITE PARTITIONS needs PARTITIONED BY")
    if (
        mode == "append"
        and isinstance(target, FileTarget)
        and not can_append_to_file(target.storer)
    ):
        hint = "store into a folder, to which each run adds files"
        raise BindError(f"rows cannot be added to a file of the format of '{target}'", hint)
    return replace(target, mode=mode)


def _is_stream(target: str) -> bool:
    """`/dev/stdout` is one even when the shell has sent it to a file."""
    return is_pipe(target) or target.startswith(("/dev/std", "/dev/fd/"))


def _resolved(target: str) -> str:
    """A link is written through, as any program would."""
    path = storage.absolute(target.removeprefix("file://"))
    if not target or "\0" in target or (storage.is_url(path) and not _has_key(path)):
        raise BindError(f"{storage.redacted(target)!r} does not name a file or folder to write")
    return path if storage.is_url(path) else os.path.realpath(path)


def _has_key(url: str) -> bool:
    return "/" in url.partition("://")[2]


def _check_keys(schema: Schema, keys: tuple[str, ...]) -> None:
    for key in keys:
        if keys.count(key) > 1:
            raise BindError(f"PARTITIONED BY lists `{key}` twice")
        if schema[key].dtype.is_nested():
            raise BindError(f"`{key}` is {schema[key]}, which cannot name a folder")
    if len(keys) == len(schema.fields):
        hint = "leave at least one out of PARTITIONED BY" if keys else None
        raise BindError("there are no columns for the files to hold", hint)
