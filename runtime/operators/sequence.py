"""Steps that depend on a row's position among the rows of its task: take and rank."""

from collections.abc import Iterator

import polars as pl

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, shown
from mrflow.runtime.data.keys import ascending, encoded
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.operators.wiring import Each, Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step


@frozen
class Take(Step):
    """The first rows. The count is the same on every row."""

    count: Expr
    stops: bool = False  # Nothing else needs the rest, so the task ends early.

    @property
    def ends_early(self) -> bool:
        return self.stops

    def open(self, context: Context, then: Operator) -> Operator:
        return _Taker(self, then)

    def __str__(self) -> str:
        return f"Take({self.count})"


class _Taker(Relay):
    def __init__(self, step: Take, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._left: int | None = None

    def push(self, batch: Batch) -> None:
        if self._left is None:
            self._left = self._count(batch.frame.slice(0, 1))
        frame = batch.frame.slice(0, min(self._left, batch.frame.height))
        self._left -= frame.height
        self.then.push(Batch(frame, batch.locate))

    @property
    def satisfied(self) -> bool:
        return self._step.stops and self._left == 0

    def _count(self, row: pl.DataFrame) -> int:
        result = evaluate(row, {"count": self._step.count})
        count = result.frame.item()
        if result.failed is not None or count is None or count < 0:
            causes = [rejection.cause for rejection in result.rejections]
            found = causes[0] if causes else f"it is {'null' if count is None else count}"
            raise RunError(f"{self._step.site}: LIMIT needs a count of 0 or more, but {found}")
        return int(count)


@frozen
class Rank(Step):
    """Appends each row's position, from 1. Neighbours that are equal in `ties` share the first."""

    name: str
    ties: tuple[str, ...]
    dense: bool

    def open(self, context: Context, then: Operator) -> Operator:
        seen = last_rank = 0
        last_key = None

        def rank(batch: Batch) -> Iterator[pl.DataFrame]:
            nonlocal seen, last_rank, last_key
            frame = batch.frame
            ranks = pl.int_range(seen + 1, seen + frame.height + 1, eager=True)
            if self.ties:
                keys = encoded(frame, ascending(self.ties))
                before = pl.Series([last_key], dtype=pl.Binary).append(keys.head(-1))
                starts = keys.ne_missing(before).cast(pl.Int64)
                if self.dense:
                    ranks = starts.cum_sum() + last_rank
                else:
                    ranks = (ranks * starts).cum_max().clip(lower_bound=last_rank)
                last_key, last_rank = keys[-1], ranks[-1]
            seen += frame.height
            yield frame.hstack([ranks.alias(self.name)])

        return Each(rank, then)

    def __str__(self) -> str:
        return f"Rank({', '.join(map(shown, self.ties))})"


@frozen
class SampleRows(Step):
    """At most about `rows` rows of each batch, evenly spaced."""

    rows: int

    def open(self, context: Context, then: Operator) -> Operator:
        return Each(lambda b: [b.frame.gather_every(b.frame.height // self.rows + 1)], then)

    def __str__(self) -> str:
        return "SampleRows"
