"""Declares the loaders `sqlite()` and `postgres()`. One task reads all rows, in one snapshot."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BYTES, DOUBLE, JSON, LONG, STRING, Decimal, Schema, Type
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Batch, Place
from mrflow.runtime.io.base import Extent, Input, Request, Split
from mrflow.runtime.io.databases.connection import Database, quoted, table_parts
from mrflow.runtime.io.dtypes import column_type, converted

# A column of SQLite may mix kinds of value. The first of these that it has is its type.
_SQLITE_TYPES = {"blob": BYTES, "text": STRING, "real": DOUBLE, "integer": LONG}
_SQLITE_ROWS = 20_000
_LARGEST_SCALE = 18

Selected = tuple[Type, str]  # A column's type, and the SQL that gives it.


def sqlite(path: str, table: str | None = None, *, query: str | None = None) -> Input:
    """A table, a view or a query. A database of one table needs none of them named."""
    return _opened(Database.at("sqlite", path), table, query)


def postgres(url: str, table: str | None = None, *, query: str | None = None) -> Input:
    """A table, a view or a query."""
    return _opened(Database.at("postgres", url), table, query)


def _opened(database: Database, table: str | None, query: str | None) -> Input:
    try:
        with database.cursor() as cursor:
            if table is None and query is None:
                table = _only_table(database, cursor)
            if table is not None and query is not None:
                raise BindError("name a table or give a query, and not both")
            named = ".".join(map(quoted, table_parts(database, table))) if table else None
            rows = named or f"(\n{(query or '').strip().rstrip(';')}\n) AS found"
            cursor.execute(f"SELECT * FROM {rows} LIMIT 0")
            fields = cursor.fetch_arrow_table().schema
            if len(set(fields.names)) < len(fields):
                raise BindError("two columns of the query have the same name", "rename one with AS")
            describe = _of_sqlite if database.kind == "sqlite" else _of_postgres
            columns = dict(zip(fields.names, describe(cursor, rows, fields), strict=True))
    except RunError as error:
        raise BindError(error.message, error.hint) from None
    schema = Schema.of((name, type_) for name, (type_, _) in columns.items())
    return Query(
        database, table or "a query", rows, schema, tuple(sql for _, sql in columns.values())
    )


def _only_table(database: Database, cursor: Any) -> str:
    names = []
    if database.kind == "sqlite":
        listing = "type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        cursor.execute(f"SELECT name FROM sqlite_master WHERE {listing} ORDER BY name")
        names = [name for (name,) in cursor.fetchall()]
    if len(names) != 1:
        has = f"; it has {', '.join(names[:20])}" if names else ""
        hint = f"say USING {database.kind}(table='..') or {database.kind}(query='SELECT ..'){has}"
        raise BindError(f"which table of '{database}' is meant?", hint)
    return str(names[0])


def _of_sqlite(cursor: Any, rows: str, fields: Any) -> Iterator[Selected]:
    names = list(map(quoted, fields.names))
    kinds = ", ".join(f"coalesce(group_concat(DISTINCT typeof({name})), '')" for name in names)
    cursor.execute(f"SELECT {kinds} FROM {rows}")
    for name, found in zip(names, cursor.fetchone(), strict=True):
        kind = next((kind for kind in _SQLITE_TYPES if kind in found), "text")
        yield _SQLITE_TYPES[kind], f"CAST({name} AS {kind})"


def _of_postgres(cursor: Any, rows: str, fields: Any) -> Iterator[Selected]:
    """A type that Arrow lacks comes as its text."""
    for field in fields:
        name, own = quoted(field.name), (field.metadata or {}).get(b"ADBC:postgresql:typname", b"")
        if own == b"numeric":  # Each value may have a scale of its own.
            sizes = f"max(min_scale({name})), max(scale({name})), bool_and(abs({name}) < 1e20)"
            cursor.execute(f"SELECT {sizes} FROM {rows}")
            needed, scale, finite = cursor.fetchone()
            if (needed or 0) > _LARGEST_SCALE or finite is False:
                yield DOUBLE, f"{name}::float8"
            else:
                scale = min(scale or 0, _LARGEST_SCALE)
                yield Decimal(38, scale), f"round({name}, {scale})::text"
        elif "json" in str(field.type) or own in (b"json", b"jsonb"):
            yield JSON, f"nullif({name}::text, 'null')"
        elif own or any(kind in str(field.type) for kind in ("interval", "opaque", "uuid")):
            yield STRING, f"{name}::text"
        else:
            empty = need("pyarrow", "postgres", "reading PostgreSQL").array([], field.type)
            yield column_type(pl.Series(empty).dtype, pig=False), name


@frozen
class _Whole:
    size: int = 0


@frozen
class Query(Input):
    database: Database
    what: str
    rows: str  # What follows FROM.
    columns: Schema
    selected: tuple[str, ...]
    has_own_schema: ClassVar[bool] = True

    def __str__(self) -> str:
        return f"{self.what} of {self.database}"

    @property
    def schema(self) -> Schema:
        return self.columns

    def size(self) -> None:
        """An input of unknown size is read once, whatever the number of its consumers."""

    def fingerprint(self) -> str:
        return os.urandom(16).hex()  # Nothing tells whether the rows have changed.

    def paths(self) -> list[str]:
        return [self.database.address] if self.database.kind == "sqlite" else []

    def splits(self, size: int, request: Request) -> list[Split]:
        return [_Whole()]

    def read(
        self, split: Any, request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Batch]:
        sql = dict(zip(self.schema.names, self.selected, strict=True))
        listed = ", ".join(f"{sql[name]} AS c{n}" for n, name in enumerate(request.columns))
        query, skipped, done = f"SELECT {listed or 1} FROM {self.rows}", 0, 0
        with self.database.cursor() as cursor:
            if self.database.kind == "sqlite":
                # The driver takes its types from the first rows, so one goes ahead to show them.
                kinds = (sql[name].rpartition(" AS ")[2] for name in request.columns)
                model = ", ".join(f"CAST(1 AS {kind}" for kind in kinds)
                query, skipped = f"SELECT {model or 1} UNION ALL SELECT * FROM ({query})", 1
                cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": _SQLITE_ROWS})
            cursor.execute(query)
            for batch in cursor.fetch_record_batch():
                batch, skipped = batch.slice(skipped), 0
                columns = [
                    converted(pl.Series(values), self.schema[name]).alias(name)
                    for name, values in zip(request.columns, batch.columns, strict=False)
                ]
                yield Batch(
                    pl.DataFrame(columns or None, height=len(batch)), partial(self._place, done)
                )
                done += len(batch)

    def _place(self, before: int, row: int) -> Place:
        return Place(str(self), before + row + 1, "row")
