"""What the API hands back: a finished run, and the rows of a relation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mrflow.runtime.core.errors import UsageError, need

if TYPE_CHECKING:
    import polars as pl

    from mrflow.runtime.core.types import Schema

_SHOWN_ROWS = 10


class Table:
    """Rows in memory, in the relation's order. Tuples are structs, and bags are lists."""

    def __init__(self, frame: pl.DataFrame, schema: Schema) -> None:
        self._frame = frame
        self._schema = schema

    @property
    def columns(self) -> list[str]:
        return self._frame.columns

    @property
    def schema(self) -> dict[str, str]:
        """The type of each column, as a script would spell it."""
        return {field.name: str(field.type) for field in self._schema}

    def rows(self) -> list[tuple[Any, ...]]:
        from mrflow.runtime.io.load import OPEN_ROW

        if self.columns == [OPEN_ROW]:  # Pig's rows without a schema, each of its own width.
            return [tuple(fields or ()) for fields in self._frame.to_series().to_list()]
        for column in self._frame:
            if not _fits_python(column):
                message = f"`{column.name}` has a date outside the years 1 to 9999"
                raise UsageError(message, "filter it out, or use to_polars() or to_arrow()")
        return self._frame.rows()

    def to_polars(self) -> pl.DataFrame:
        from mrflow.runtime.core.types import with_arrays

        return with_arrays(self._frame, self._schema)

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        need("pyarrow", "arrow", "to_arrow()")
        return self._exportable().to_arrow()

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Integers with nulls stay integers, so that none is rounded."""
        pandas = need("pandas", "pandas", "to_pandas()")
        need("pyarrow", "pandas", "to_pandas()")
        frame = self._exportable()
        converted = frame.to_pandas()
        for column in frame:
            if column.null_count() and column.dtype.is_integer():
                nullable = pandas.api.types.pandas_dtype(str(column.dtype))
                converted[column.name] = nullable.__from_arrow__(column.to_arrow())
        return converted

    def _exportable(self) -> pl.DataFrame:
        """Arrow has no integer of 128 bits, so a biginteger goes as a decimal."""
        import polars as pl

        frame = self.to_polars()
        schema = {name: _for_arrow(dtype) for name, dtype in frame.schema.items()}
        try:
            return frame.cast(pl.Schema(schema))
        except pl.exceptions.InvalidOperationError:
            message = "a biginteger has more than the 38 digits that Arrow holds"
            raise UsageError(message, "cast it to a string, or use rows() or to_polars()") from None

    def with_rows(self, frame: pl.DataFrame) -> Table:
        """A table of the same columns."""
        return Table(frame, self._schema)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for frame in self._frame.iter_slices():
            yield from self.with_rows(frame).rows()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        if find_spec("pyarrow"):  # Its plain strings are known to more readers than Polars' views.
            return self.to_arrow().__arrow_c_stream__(requested_schema)
        return self._exportable().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._frame.height

    def preview(self, rows: int) -> str:
        """Its first rows, where it may itself be only the beginning of a result."""
        from mrflow.display.grid import grid

        *lines, extent = "".join(grid([self._frame.head(rows)], self._schema)).splitlines()
        return "\n".join([*lines, extent if len(self) <= rows else f"(the first {rows} rows)"])

    def __repr__(self) -> str:
        from mrflow.display.grid import grid

        return "".join(grid([self._frame.head(_SHOWN_ROWS)], self._schema, len(self))).rstrip()

    def _repr_html_(self) -> str:
        from mrflow.display.notebook import table_html

        return table_html(self._frame.head(_SHOWN_ROWS), self._schema, len(self))


def _fits_python(values: pl.Series) -> bool:
    import polars as pl

    from mrflow.runtime.functions.zones import DAY, FIRST_DAY, LAST_DAY

    match values.dtype:
        case pl.Date() | pl.Datetime():
            days = values.to_physical() // (1 if values.dtype == pl.Date else DAY)
            return days.is_between(FIRST_DAY, LAST_DAY).all()
        case pl.Struct():
            return all(map(_fits_python, values.struct.unnest()))
        case pl.List():
            return _fits_python(values.explode())
        case pl.Map():
            return _fits_python(values.map.values())
    return True


def _for_arrow(dtype: Any) -> pl.DataType:
    import polars as pl

    match dtype:
        case pl.Int128():
            return pl.Decimal(38, 0)
        case pl.Struct():
            return pl.Struct({field.name: _for_arrow(field.dtype) for field in dtype.fields})
        case pl.List():
            return pl.List(_for_arrow(dtype.inner))
        case pl.Map():
            return pl.Map(dtype.key, _for_arrow(dtype.value))
    unchanged: pl.DataType = dtype
    return unchanged


class Run:
    """A run that has succeeded. `run["name"]` is a relation that was named in `outputs`."""

    def __init__(self, tables: Mapping[str, Table], stats: dict[str, Any]) -> None:
        self._tables = tables
        self.stats = stats
        """The document that `--stats` writes."""
        self.counters: dict[str, int] = stats["counters"]
        self.warnings: dict[str, int] = stats["warnings"]
        """How often each was given."""
        self.bad_records: int = stats["bad_records"]

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            raise KeyError(f"`{name}` was not kept: name it in outputs=[..]")
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __repr__(self) -> str:
        return f"<mrflow.Run {self.stats['run']}, outputs={list(self)}>"
