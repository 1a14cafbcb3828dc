"""Connects to a database, and words its errors without its password."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from mrflow.runtime.core.errors import BindError, RunError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.fs import storage


@frozen
class Database:
    kind: str  # "sqlite" or "postgres".
    address: str  # A path, or a URL that may hold a password.

    @staticmethod
    def at(kind: str, address: str) -> Database:
        if storage.is_url(address) != (kind == "postgres"):
            example = "postgresql://user@host/name" if kind == "postgres" else "a local file"
            raise BindError(f"{kind}() takes {example}")
        return Database(kind, address if kind == "postgres" else storage.absolute(address))

    def __str__(self) -> str:
        return storage.redacted(self.address)

    def __repr__(self) -> str:
        return f"Database({self})"

    @contextmanager
    def cursor(self, writing: bool = False) -> Iterator[Any]:
        """In a transaction of its own, which is committed only if `writing` ends well."""
        need("pyarrow", self.kind, "a database")
        module = "adbc_driver_sqlite" if self.kind == "sqlite" else "adbc_driver_postgresql"
        driver, address = need(f"{module}.dbapi", self.kind, "this database"), self.address
        if self.kind == "sqlite":
            if not (writing or os.path.isfile(address)):
                raise RunError(f"there is no database '{self}'")
            address = f"file:{quote(address)}?mode={'rwc' if writing else 'ro'}"
        try:
            with driver.connect(address) as connection, connection.cursor() as cursor:
                if self.kind == "postgres" and not writing:
                    cursor.execute("SET TRANSACTION READ ONLY")
                yield cursor
                if writing:
                    connection.commit()
        except (driver.Error, OSError) as error:
            raise RunError(f"{self}: {self._without_password(str(error))}") from None

    def _without_password(self, message: str) -> str:
        written = self.address.partition("://")[2].rpartition("@")[0].partition(":")[2]
        given = parse_qs(urlsplit(self.address).query).get("password", [])
        for password in filter(None, (written, unquote(written), *given)):
            message = message.replace(password, "***")
        return " ".join(storage.redacted(message).split())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_parts(database: Database, table: str) -> list[str]:
    """In PostgreSQL, a schema's name may come before a dot."""
    return table.split(".", 1) if database.kind == "postgres" else [table]
