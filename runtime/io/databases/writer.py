"""Declares the storers `sqlite()` and `postgres()`. The driver writes in one transaction."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, BinaryIO

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import UNHASHED, frozen
from mrflow.runtime.core.types import BIGINTEGER, DATE, DATETIME, NULL, Decimal, Schema, Type
from mrflow.runtime.fs import storage
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.base import Output, Part, PartWriter
from mrflow.runtime.io.databases.connection import Database, quoted, table_parts
from mrflow.runtime.io.dtypes import storable
from mrflow.runtime.io.outputs.parts import FileWriter
from mrflow.runtime.io.outputs.staged_rows import StagedRows, staged_frames
from mrflow.runtime.io.outputs.staging import digest
from mrflow.runtime.io.outputs.storer import Encoder, Storer

_overwriting: set[tuple[str, Output]] = set()  # By run: the tables that its flag lets it replace.


def sqlite(stored: tuple[str, Schema], table: str | None = None) -> Output:
    """A table of a database, which is made if need be."""
    return _table("sqlite", *stored, table)


def postgres(stored: tuple[str, Schema], table: str | None = None) -> Output:
    """A table of a database."""
    return _table("postgres", *stored, table)


def _table(kind: str, address: str, schema: Schema, table: str | None) -> Output:
    if not table:
        raise BindError("which table is to be written?", f"say USING {kind}(table='..')")
    return Table(Database.at(kind, address), table, _Staged(schema))


@frozen
class _Staged(Storer):
    def open(self, file: BinaryIO) -> Encoder:
        return StagedRows(file)


@frozen
class Table(Output):
    """Replacing a table keeps its definition, with its indexes and grants, and changes its rows."""

    database: Database
    name: str
    storer: Storer
    mode: str | None = field(default=None, metadata=UNHASHED)

    def __str__(self) -> str:
        return f"{self.name} of {self.database}"

    def with_mode(self, mode: str) -> Output:
        if mode == "overwrite partitions":
            raise BindError("a table of a database has no partitions to overwrite")
        return replace(self, mode=mode)

    def claim(self, run: str, work: str, overwrite: bool) -> None:
        if overwrite:
            _overwriting.add((run, self))
        unmade = self.database.kind == "sqlite" and not os.path.exists(self.database.address)
        if not (unmade or storage.stat(self._note(work))):
            with self.database.cursor() as cursor:
                self._check_free(run, self._exists(cursor))

    def writer(self, run: str, work: str, attempt: str) -> PartWriter:
        storage.make_folder(work)
        return FileWriter(self.storer, self.staged(run, work, attempt))

    def staged(self, run: str, work: str, name: str) -> str:
        return storage.join(work, f"table-{name}")

    def publish(self, run: str, work: str, parts: Sequence[Part]) -> None:
        files, note = [file for part in parts for file in part.files], self._note(work)
        contents = digest(repr(files))
        earlier = storage.read_bytes(note).decode() if storage.stat(note) else None
        if earlier == f"done {contents}":
            return
        if earlier == f"begun {contents}" and self.mode == "append":
            message = f"the run was cut off while it added rows to {self}, which it may have now"
            raise RunError(message, "look, and run again without --resume if they are missing")
        *outer, name = table_parts(self.database, self.name)
        with self.database.cursor(writing=True) as cursor:
            if (exists := self._exists(cursor)) and self.mode != "append":
                self._check_free(run, earlier is None)
                cursor.execute(f"DELETE FROM {'.'.join(map(quoted, (*outer, name)))}")
            ingest = {"table_name": name, "db_schema_name": outer[0] if outer else None}
            if not exists:
                cursor.adbc_ingest(data=self._arrow(self.storer.schema.empty()), **ingest)
            for frame in (frame for file in files for frame in staged_frames(file)):
                cursor.adbc_ingest(data=self._arrow(frame), mode="append", **ingest)
            storage.write_bytes(note, f"begun {contents}".encode())
        storage.write_bytes(note, f"done {contents}".encode())

    def release(self, run: str, work: str, keep_parts: bool) -> None:
        _overwriting.discard((run, self))

    def _note(self, work: str) -> str:
        return storage.join(work, f"table-{digest(str(self))}.note")

    def _exists(self, cursor: Any) -> bool:
        if self.database.kind == "sqlite":
            found = "SELECT count(*) FROM sqlite_master WHERE name = ? COLLATE NOCASE"
            cursor.execute(found, [self.name])
        else:
            name = ".".join(map(quoted, table_parts(self.database, self.name)))
            cursor.execute("SELECT count(to_regclass($1))", [name])
        return bool(cursor.fetchone()[0])

    def _check_free(self, run: str, exists: bool) -> None:
        if exists and self.mode is None and (run, self) not in _overwriting:
            raise RunError(
                f"the table {self} exists already", "end the STORE with APPEND or OVERWRITE"
            )

    def _arrow(self, frame: pl.DataFrame) -> Any:
        def column(values: pl.Series, type_: Type) -> pl.Series:
            lacking = isinstance(type_, Decimal) or type_ in (BIGINTEGER, DATE, DATETIME)
            if type_.dtype.is_nested() or (lacking and self.database.kind == "sqlite"):
                return render(values, type_).alias(values.name)
            return values.cast(pl.String if type_ == NULL else storable(type_).dtype)

        columns = [column(frame[field.name], field.type) for field in self.storer.schema]
        return pl.DataFrame(columns).to_arrow(compat_level=pl.CompatLevel.oldest())
