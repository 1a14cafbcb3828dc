"""The reduce side of a shuffle: small partitions are merged, and oversized ones are shared out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, Site
from mrflow.runtime.data.keys import partition_of
from mrflow.runtime.operators.aggregate.reducer import GroupReducer
from mrflow.runtime.operators.join.reducer import JoinReducer
from mrflow.runtime.operators.join.table import LEFT
from mrflow.runtime.operators.reducer import Reducer
from mrflow.runtime.operators.scan.exchanges import count_read, task_bytes
from mrflow.runtime.operators.sides import Side
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Block, Summary
from mrflow.runtime.shuffle.job import Source, TaskSplit
from mrflow.runtime.shuffle.rows import Rows, Spool, blocks_in, by_partition

_CACHE_BYTES = 4 << 20  # Partitions are reduced together up to this size.
_SPLITS_PER_TASK = 4  # The fewer the reducers, the more a combiner after them removes.
_OVERSIZED = 3  # Times the size of a task.
_MOST_SHARES_PER_SLOT = 4


@frozen
class Partitions:
    """Neighbouring partitions, or one share of an oversized one.

    The shares of a group each take some of the keys. Those of a join each take the rows that some
    mappers wrote for the larger side, and all of the other side; if that side's unmatched rows are
    kept, the share numbered `shares` finds them.
    """

    numbers: range
    size: int  # In bytes, about.
    share: int = 0
    shares: int = 1
    larger: int = LEFT


@frozen
class Shuffled(Source):
    sides: tuple[tuple[str, ...], ...]  # The exchanges of each input of the reducer.
    reducer: Reducer
    one_each: bool = False  # The script chose the number of reducers.
    # Later steps rely on a task's holding whole partitions.
    whole: bool = False
    beside: tuple[str, ...] = ()  # The exchanges of which those steps read the same partitions.
    site: Site | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for side in self.sides for name in side)

    @property
    def place(self) -> Site | None:
        return self.site

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        sides = [_sizes(side, exchanges) for side in self.sides]
        totals = _sizes((*self.reads, *self.beside), exchanges)
        if self.one_each:
            return [Partitions(range(n, n + 1), total) for n, total in enumerate(totals)]
        size = task_bytes(sum(totals), settings, splits=1 if self.whole else _SPLITS_PER_TASK)
        found: list[Partitions] = []
        for numbers in _neighbours(totals, size):
            piece = Partitions(numbers, sum(totals[numbers.start : numbers.stop]))
            found += self._shares(piece, [side[numbers.start] for side in sides], size, settings)
        return found

    def weight(self, piece: Partitions) -> int:
        return max(1, piece.size)

    def _shares(
        self, piece: Partitions, sizes: list[int], size: int, settings: Settings
    ) -> list[Partitions]:
        larger, reducer = sizes.index(max(sizes)), self.reducer
        count = 1
        if len(piece.numbers) == 1 and not self.whole and sizes[larger] > _OVERSIZED * size:
            if isinstance(reducer, JoinReducer) and not (
                reducer.needs_all_rights and larger != LEFT
            ):
                # Each share reads the other side again, so it should not be the bulk of its work.
                count = sizes[larger] // max(size, sizes[1 - larger])
                count = min(count, _MOST_SHARES_PER_SLOT * settings.slots)
            elif isinstance(reducer, GroupReducer) and reducer.fold.keys:
                count = min(sizes[larger] // size, settings.slots)
        if count <= 1:
            return [piece]
        extra = isinstance(reducer, JoinReducer) and reducer.keeps_unmatched(1 - larger)
        # One key may be all of a group's partition, and so fall to any one share.
        each = piece.size // count if isinstance(reducer, JoinReducer) else piece.size
        return [Partitions(piece.numbers, each, n, count, larger) for n in range(count + extra)]

    def batches(self, piece: Partitions, context: Context) -> Iterator[Batch]:
        found = (blocks_in(context, side, partitions=piece.numbers) for side in self.sides)
        sides = [by_partition(blocks, piece.numbers) for blocks in found]
        if piece.shares > 1:
            yield from self._share(piece, [side[0] for side in sides], context)
            return
        for side in sides:
            count_read([block for partition in side for block in partition], context)
        sizes = [sum(b.size for side in sides for b in side[n]) for n in range(len(piece.numbers))]
        for numbers in _neighbours(sizes, min(_CACHE_BYTES, context.settings.operator_memory)):
            rows = [
                Rows(context, _in_file_order(side[numbers.start : numbers.stop])) for side in sides
            ]
            yield from self.reducer.reduce(rows, context)

    def _share(
        self, piece: Partitions, sides: list[list[Block]], context: Context
    ) -> Iterator[Batch]:
        reducer, larger = self.reducer, piece.larger
        if isinstance(reducer, GroupReducer):
            own = (
                frame.filter(partition_of(frame, reducer.fold.keys, piece.shares, 1) == piece.share)
                for frame in Rows(context, sides[0]).batches()
            )
            rows = Spool(context, own).close()
            context.measurements.read_records[sides[0][0].exchange] += rows.count
            for block in sides[0] if piece.share == 0 else ():
                context.measurements.read_bytes[block.exchange] += block.size
            return reducer.reduce([rows], context)
        assert isinstance(reducer, JoinReducer)
        if piece.share == piece.shares:
            reducer = replace(reducer, pairs=False, silent=larger)
        else:
            reducer = replace(reducer, silent=1 - larger)
            sides[larger] = [b for b in sides[larger] if b.run.task % piece.shares == piece.share]
            count_read(sides[larger], context)
            count_read(sides[1 - larger] if piece.share == 0 else (), context)
        return reducer.reduce([Rows(context, side) for side in sides], context)

    def __str__(self) -> str:
        return f"Read({'; '.join(', '.join(side) for side in self.sides)}) -> {self.reducer}"


@frozen
class SamePartitions(Side):
    """The task's partitions of exchanges that are partitioned as its own rows are."""

    exchanges: tuple[str, ...]

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    def rows(self, context: Context) -> Rows:
        numbers = context.attempt.piece.numbers
        blocks = list(blocks_in(context, self.exchanges, partitions=numbers))
        count_read(blocks, context)
        return Rows(context, blocks)

    def __str__(self) -> str:
        return f"the same partitions of {', '.join(self.exchanges)}"


def _sizes(names: Sequence[str], exchanges: Mapping[str, Summary]) -> list[int]:
    return [
        sum(sizes) for sizes in zip(*(exchanges[n].partition_bytes for n in names), strict=True)
    ]


def _neighbours(sizes: Sequence[int], size: int) -> list[range]:
    """Ranges of partitions that cover all that is not empty, each about `size` or one partition."""
    found: list[range] = []
    held = 0
    for number, more in enumerate(sizes):
        if more and found and held + more // 2 <= size and more <= size:
            found[-1] = range(found[-1].start, number + 1)
            held += more
        elif more:
            found.append(range(number, number + 1))
            held = more
    return found or [range(len(sizes))]


def _in_file_order(partitions: Sequence[list[Block]]) -> list[Block]:
    """So that neighbouring partitions of a run are fetched with one read."""
    blocks = [block for partition in partitions for block in partition]
    # The names of a task's files end in their numbers.
    return sorted(blocks, key=lambda b: (b.run.task, len(b.run.path), b.run.path, b.offset))
