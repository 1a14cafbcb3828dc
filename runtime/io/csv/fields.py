"""Delimited text with sound quotes in, some of its fields out, a row for each record."""

from collections.abc import Mapping

import polars as pl

from mrflow.runtime.io.csv.syntax import Dialect
from mrflow.runtime.io.files.vectors import all_but


def split_fields(
    data: bytes, dialect: Dialect, wanted: Mapping[str, tuple[int, pl.DataType]], valid: bool = True
) -> pl.DataFrame:
    """`wanted` has the position and type of each column. A field that is empty or absent is null.

    `data` begins with a line break, and is `valid` if it is UTF-8. Text that is no value of its
    column's type raises `ComputeError`.
    """
    types = dict(wanted.values())
    schema = {str(n): types.get(n, pl.String()) for n in range(max(types) + 1)}
    query = pl.scan_csv(
        data,
        has_header=False,
        separator=dialect.delimiter,
        quote_char=dialect.quote or None,
        schema=schema,
        encoding="utf8" if valid else "utf8-lossy",
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )
    columns = [pl.col(str(position)).alias(name) for name, (position, _) in wanted.items()]
    # The first row is that of our own line break. Skipping it would also drop a BOM after it.
    return query.select(columns).collect(engine="streaming").slice(1).rechunk()


def without(
    frame: pl.DataFrame, lines: pl.Series, rows: pl.Series
) -> tuple[pl.DataFrame, pl.Series]:
    """The frame, and the line on which each of its rows begins, less the rows at some positions."""
    if not len(rows):
        return frame, lines
    lines = lines.head(frame.height)
    kept = all_but(frame.height, rows)
    columns, lines = [column.filter(kept) for column in frame], lines.filter(kept)
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(lines)), lines
