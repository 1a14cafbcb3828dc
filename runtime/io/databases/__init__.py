"""Tables and queries of SQLite and PostgreSQL, through ADBC."""

from mrflow.runtime.io.options import short_name

SQLITE_EXTENSIONS = (".db", ".sqlite", ".sqlite3")


def kind_of(path: str, format: str | None) -> str | None:
    """The format, if a LOAD or STORE is of a database."""
    if format is not None:
        return short_name(format) if short_name(format) in ("sqlite", "postgres") else None
    if path.lower().startswith(("postgres://", "postgresql://")):
        return "postgres"
    return "sqlite" if path.lower().endswith(SQLITE_EXTENSIONS) else None
