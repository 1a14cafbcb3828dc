"""Merges the states that neighbouring tasks have combined, as one level of a tree of merges."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.data.buffer import sliced
from mrflow.runtime.expressions.aggregates.fold import Fold, GroupTable
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.cache import link
from mrflow.runtime.fs.work_folder import shuffle_folder
from mrflow.runtime.operators.scan.exchanges import count_read
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Block, Summary, Written, verify_blocks
from mrflow.runtime.shuffle.job import Source, TaskSplit
from mrflow.runtime.shuffle.rows import Rows, blocks_in, by_partition

_LONGEST = 4  # Times the usual group.


@frozen
class Neighbours:
    """Consecutive tasks of the level below."""

    tasks: range
    partitions: int


@frozen
class Merged(Source):
    """One state for each key of a group of tasks.

    Where a group ends follows from what its last task wrote. So a task that comes, goes or changes
    leaves the other groups as they were.
    """

    exchange: str
    into: str  # The exchange that its stage writes.
    fold: Fold

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.exchange,)

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        below, usual = exchanges[self.exchange], thresholds.merged_tasks
        found, first, last = [], 0, max(below.task_checksums)
        for task, checksum in sorted(below.task_checksums.items()):
            length = task + 1 - first
            if task == last or length == _LONGEST * usual or (length > 1 and not checksum % usual):
                found.append(Neighbours(range(first, task + 1), len(below.partition_bytes)))
                first = task + 1
        return found

    def batches(self, piece: Neighbours, context: Context) -> Iterator[Batch]:
        blocks = list(blocks_in(context, self.reads, piece.tasks))
        count_read(blocks, context)
        partitions = [each for each in by_partition(blocks, range(piece.partitions)) if each]
        if partitions and not self._shrinks(partitions[0], context):
            context.written[self.into] = _handed_on(blocks, piece.partitions, context)
            return
        for partition in partitions:
            for states in self._merged(partition, context):
                yield from map(Batch, sliced(states))

    def _shrinks(self, partition: list[Block], context: Context) -> bool:
        """Keys that include the day, for one, never meet again."""
        left = sum(states.height for states in self._merged(partition, context))
        return 2 * left <= sum(block.rows for block in partition)

    def _merged(self, partition: list[Block], context: Context) -> Iterator[pl.DataFrame]:
        table = None
        for frame in Rows(context, partition).batches():
            table = table or GroupTable(self.fold)
            table.merge(frame)
            if table.bytes >= context.settings.table_memory:
                yield table.states()
                table = None
        if table is not None:
            yield table.states()

    def __str__(self) -> str:
        return f"Read({self.exchange}) -> Merge(the states of neighbouring tasks)"


def _handed_on(blocks: Sequence[Block], partitions: int, context: Context) -> Written:
    """The same files under new names. They are checked, since only here can damage be traced."""
    verify_blocks(blocks)
    runs = dict.fromkeys(block.run for block in blocks)
    paths = {}
    for path in dict.fromkeys(run.path for run in runs):
        paths[path] = storage.join(shuffle_folder(context.settings.work), context.file_name())
        link(path, paths[path])
    sizes = array("Q", bytes(8 * partitions))
    for block in blocks:
        sizes[block.partition] += block.size
    own = (replace(run, task=context.attempt.task, path=paths[run.path]) for run in runs)
    return Written(tuple(own), sum(block.rows for block in blocks), sizes)
