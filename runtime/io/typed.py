"""For formats whose files have types of their own: the script's columns from those of each file."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import field, replace
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import (
    FLOATS,
    INTEGERS,
    NULL,
    STRING,
    UNTYPED,
    Decimal,
    Schema,
    Type,
    exposed,
)
from mrflow.runtime.data.bad_records import BadRecord, BadRecords, Finding
from mrflow.runtime.data.batches import Locate, pick
from mrflow.runtime.data.keys import ascending, encoded
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column, Expr, Literal
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Key, Request
from mrflow.runtime.io.dtypes import storable, type_of
from mrflow.runtime.io.files.reader import Reader, Rows
from mrflow.runtime.io.guesses import new_column, spread
from mrflow.runtime.io.load import Load

if TYPE_CHECKING:
    from mrflow.runtime.io.statistics import Statistics

_SAMPLED_FILES = 4


@frozen
class TypedReader(Reader):
    pig: bool = field(default=False, kw_only=True)
    # The script listed the columns, so files may have others. Pig's lists go by position if their
    # names are not the file's.
    chosen: bool = field(default=False, kw_only=True)
    cast: frozenset[str] = field(default=frozenset(), kw_only=True, repr=False)  # Typed by AS.
    ragged: bool = field(default=False, kw_only=True)  # A column that a file lacks is null there.

    added: tuple[str, ...] = field(default=(), kw_only=True)  # The first file lacks these columns.
    may_lack_columns: bool = field(default=False, kw_only=True)  # Some files were not looked at.

    @abstractmethod
    def schema_of(self, file: File) -> Schema: ...

    @classmethod
    def of(cls, load: Load, ragged: bool = False, **settings: Any) -> Self:
        """It opens files only if AS leaves something open."""
        cast = frozenset(name for name, type_ in load.declared or () if type_)
        settings |= {"pig": load.pig, "chosen": bool(load.declared), "cast": cast, "ragged": ragged}
        reader = cls(Schema(()), **settings)
        if (schema := load.stated) is not None:
            return replace(reader, schema=schema)
        if load.pending:
            reader = replace(reader, schema=load.pending)
        elif files := load.files():
            sampled = spread(files, _SAMPLED_FILES)
            reader = reader._with_columns_of(sampled)
            known = {name.casefold() for name in reader.schema.names}
            if ragged and any(name.casefold() not in known for name, _ in load.declared or ()):
                reader = reader._with_columns_of(files)
            reader = replace(
                reader, may_lack_columns=len(sampled) < len(files) and not load.declared
            )
        else:
            raise BindError(f"'{load.path}' has no files to show its columns", "list them with AS")
        if not load.declared:
            return reader
        found, names = (
            reader.schema,
            [name for name, type_ in load.declared if not (type_ and ragged)],
        )
        sources = _sources(names, found, load.pig, f"'{load.path}'", ragged)
        schema = Schema.of((name, type_ or found[sources[name]]) for name, type_ in load.declared)
        return replace(reader, schema=schema)

    def _with_columns_of(self, files: Sequence[File]) -> Self:
        """Adds the columns that it lacks. The first file to have a column gives its type."""
        fields, added = {f.name: f for f in self.schema}, list(self.added)
        for own in dict.fromkeys(map(self.schema_of, files)):
            known = Schema(tuple(fields.values()))
            taken = {_source(name, own) for name in known.names}
            new = [f for f in own if f.name not in taken]
            added += [f.name for f in new] if fields else []
            fields |= {f.name: f for f in new}
            fields |= {f.name: f for f in own if f.name in known.names and known[f.name] == NULL}
        return replace(self, schema=Schema(tuple(fields.values())), added=tuple(added))

    def corrected(self, findings: Sequence[Finding], files: Sequence[File]) -> Self:
        return replace(self._with_columns_of(files), may_lack_columns=False)

    def ignoring_new_columns(self) -> Self:
        return replace(self, may_lack_columns=False)

    def can_reject(self, request: Request) -> bool:
        return not self.cast.isdisjoint(request.columns)

    def metadata(self, files: Sequence[File], columns: Sequence[str]) -> Statistics | None:
        """What a bounded number of the files say of their own rows, if the format keeps that."""
        return None

    def conversions(self, file: File, own: Schema, columns: tuple[str, ...]) -> dict[str, Expr]:
        """Each column in terms of the file's own."""
        try:
            if self.may_lack_columns and (name := _new_column(self, own)):
                raise new_column(self, file, name)
            return _conversions(self, own, columns)
        except BindError as error:
            raise RunError(f"{file.name}{error.message}", error.hint) from None


@lru_cache(maxsize=64)
def _new_column(reader: TypedReader, own: Schema) -> str | None:
    taken = {_source(name, own) for name in reader.schema.names}
    return next((name for name in own.names if name not in taken), None)


def _sources(
    names: Sequence[str], own: Schema, pig: bool, what: str, ragged: bool = False
) -> dict[str, str]:
    """The file's name for each of the script's."""
    found = {name: source for name in names if (source := _source(name, own))}
    if len(found) == len(names):
        return found
    if pig and len(names) <= len(own.names):
        return dict(zip(names, own.names, strict=False))
    name = next(name for name in names if name not in found)
    close = get_close_matches(name, own.names, n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"it has {', '.join(own.names)}"
    hint += "" if ragged else "; if only some files lack it, say ragged=true"
    raise BindError(f"{what} has no column `{name}`", hint)


def _source(name: str, own: Schema) -> str | None:
    alike = [each for each in own.names if each.casefold() == name.casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


@lru_cache(maxsize=64)
def _conversions(reader: TypedReader, own: Schema, columns: tuple[str, ...]) -> dict[str, Expr]:
    """Its messages are to follow the name of a file."""
    optional = {
        name.casefold() for name in (reader.schema.names if reader.ragged else reader.added)
    }
    names = [n for n in reader.schema.names if n.casefold() not in optional or _source(n, own)]
    sources = _sources(names, own, reader.pig and reader.chosen, "")
    return {
        name: _conversion(Column(source, own[source]), name, reader)
        if (source := sources.get(name))
        else Literal(None, reader.schema[name])
        for name in columns
    }


def _conversion(column: Column, name: str, reader: TypedReader) -> Expr:
    wanted = reader.schema[name]
    if exposed(column.type) == exposed(wanted) and (
        name not in reader.cast or column.type != STRING
    ):
        return column
    if column.type == wanted or (column.type, wanted) == (STRING, UNTYPED):
        return column
    from mrflow.runtime.functions import Env, cast, common_type
    from mrflow.runtime.functions.casts import untyped

    mismatch = f" has `{column.name}` as {column.type}, and not {wanted}"
    env = Env(pig=reader.pig)
    try:
        value: Expr = column
        fractions = column.type in FLOATS or isinstance(column.type, Decimal)
        if fractions and wanted in INTEGERS and not reader.pig:
            value = cast(value, STRING, env)  # So that 3.9 is a bad record, as it is in text.
        value = untyped(value, env) if wanted == UNTYPED else cast(value, wanted, Env())
        if name in reader.cast or _restores(column.type, wanted):
            return value
        if not value.can_fail and common_type((wanted, column.type), reader.pig) == wanted:
            return value
    except BindError:
        pass
    raise BindError(mismatch, "state with AS a type that suits every file")


def _restores(stored: Type, wanted: Type) -> bool:
    """Whether a storer would have written the one as the other."""
    return stored == NULL or type_of(stored.dtype) == type_of(storable(wanted).dtype)


def convert(rows: Rows, conversions: dict[str, Expr], bad: BadRecords) -> Rows:
    """From the file's columns to the script's, without the rows on which a cast fails."""
    if all(isinstance(value, Column) and value.name == n for n, value in conversions.items()):
        return replace(rows, frame=pick(rows.frame, conversions))
    result = evaluate(rows.frame, conversions)
    if result.failed is None:
        return replace(rows, frame=result.frame)
    bad.add(
        BadRecord(r.cause, rows.locate(r.row), r.detail, hint=r.hint) for r in result.rejections
    )
    return without_rows(Rows(result.frame, rows.locate, rows.file), result.failed)


def from_objects(
    columns: dict[str, list[Any]],
    height: int,
    schema: Schema,
    file: File,
    locate: Locate,
    bad: BadRecords,
) -> Rows:
    """For a library that decodes into Python's values. One that its type cannot hold is bad."""
    from mrflow.runtime.functions.values.from_python import from_python

    built, faults = [], dict[int, BadRecord]()
    for name, values in columns.items():
        series, wrong = from_python(values, schema[name])
        built.append(series.alias(name))
        cause = f"`{name}` is not a {schema[name]}"
        faults = {row: BadRecord(cause, locate(row), why) for row, why in wrong.items()} | faults
    rows = Rows(pl.DataFrame(built or None, height=height), locate, file)
    bad.add(faults[row] for row in sorted(faults))
    return (
        without_rows(rows, pl.Series([row in faults for row in range(height)])) if faults else rows
    )


def without_rows(rows: Rows, failed: pl.Series) -> Rows:
    kept = (~failed).arg_true()
    runs, start = [], 0
    for file, count in rows.runs():
        runs.append((file, count - int(failed.slice(start, count).sum())))
        start += count
    return Rows(rows.frame.filter(~failed), lambda row: rows.locate(kept[row]), lambda: runs)


def rows_before(keys: pl.DataFrame, bounds: Sequence[Key]) -> list[int]:
    """How many of these sorted keys lie below each bound."""
    order = ascending(keys.columns)
    wanted = pl.DataFrame(list(bounds), keys.schema, orient="row")
    return encoded(keys, order).search_sorted(encoded(wanted, order), "left").to_list()
