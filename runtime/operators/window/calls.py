"""Describes what a window computes."""

from __future__ import annotations

from typing import Literal

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import DOUBLE, LONG, Schema, Type
from mrflow.runtime.data.batches import shown
from mrflow.runtime.expressions.aggregates.base import Aggregate

RANKINGS = ("ROW_NUMBER", "RANK", "DENSE_RANK", "NTILE", "PERCENT_RANK", "CUME_DIST")


@frozen
class Frame:
    """The rows that a row's value comes from. An offset of None is the end of the partition.

    A negative offset precedes the row. With "range" it is a distance in the last key of the order:
    microseconds for a time, and the digits of a decimal.
    """

    unit: Literal["rows", "range"] = "rows"
    start: int | float | None = None
    end: int | float | None = None

    def __str__(self) -> str:
        ends = ("" if offset is None else offset for offset in (self.start, self.end))
        return "{} {}..{}".format(self.unit, *ends)


@frozen
class Ranking:
    name: str  # One of `RANKINGS`.
    tiles: int = 0

    def __str__(self) -> str:
        return f"{self.name} {self.tiles}" if self.tiles else self.name


@frozen
class Nth:
    """The value at a place in the frame, from 0. The last is at -1. LAG has a frame of one row."""

    index: int

    def __str__(self) -> str:
        return {0: "FIRST_VALUE", -1: "LAST_VALUE"}.get(self.index, f"NTH_VALUE {self.index + 1}")


@frozen
class WindowCall:
    name: str
    function: Ranking | Nth | Aggregate
    column: str | None  # The argument. A ranking has none.
    frame: Frame
    ordered_by: int  # So many leading keys of the window's order tell its peers apart.

    def type(self, rows: Schema) -> Type:
        if isinstance(self.function, Ranking):
            return DOUBLE if self.function.name in ("PERCENT_RANK", "CUME_DIST") else LONG
        return rows[self.column or ""] if isinstance(self.function, Nth) else self.function.type

    def __str__(self) -> str:
        framed = "" if self.column is None else f"({shown(self.column)}, {self.frame})"
        return f"{self.function}{framed} AS {shown(self.name)}"
