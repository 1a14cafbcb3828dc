"""Reads unpartitioned exchanges back in order."""

from collections.abc import Iterator, Mapping, Sequence

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, pick
from mrflow.runtime.shuffle.context import Context, Settings
from mrflow.runtime.shuffle.files import Block, Summary
from mrflow.runtime.shuffle.job import Source, TaskSplit
from mrflow.runtime.shuffle.rows import Rows, blocks_in

_SMALLEST_TASK = 1 << 20
_SAMPLE_ROWS_PER_PARTITION = 64


def task_bytes(total: int, settings: Settings, splits: int = 1) -> int:
    """How much of an exchange one task should take, so that no slot idles for long."""
    most = splits * settings.stretch
    if settings.slots == 1:
        return most
    waves = max(1, -(-total // (most * settings.slots)))
    return min(most, max(_SMALLEST_TASK, -(-total // (waves * settings.slots))))


def count_read(blocks: Sequence[Block], context: Context) -> None:
    for block in blocks:
        context.measurements.read_records[block.exchange] += block.rows
        context.measurements.read_bytes[block.exchange] += block.size


@frozen
class Stretch:
    """The blocks that some tasks wrote to one exchange, or an even share of them."""

    exchange: str
    tasks: range
    share: int = 0
    shares: int = 1


@frozen
class Reread(Source):
    exchanges: tuple[str, ...]
    one_task: bool = False
    task_for_task: bool = False  # As many tasks as wrote it, each with the rows of one.

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        if self.task_for_task:
            tasks = (
                (name, t) for name in self.exchanges for t in sorted(exchanges[name].task_bytes)
            )
            return [Stretch(name, range(task, task + 1)) for name, task in tasks]
        total = sum(exchanges[name].bytes for name in self.exchanges)
        size = task_bytes(total, settings)
        if self.one_task or total <= size:
            return [None]
        found: list[Stretch] = []
        for name in self.exchanges:
            sizes, first, held = exchanges[name].task_bytes, 0, 0
            for task in sorted(sizes):
                held += sizes[task]
                if held >= size or (held and task == max(sizes)):
                    shares = max(1, held // max(size, 8 * _SMALLEST_TASK))
                    found += [
                        Stretch(name, range(first, task + 1), n, shares) for n in range(shares)
                    ]
                    first, held = task + 1, 0
        return found

    def batches(self, piece: Stretch | None, context: Context) -> Iterator[Batch]:
        if piece is None:
            blocks = list(blocks_in(context, self.exchanges))
        else:
            blocks = list(blocks_in(context, [piece.exchange], piece.tasks))
            start, end = (len(blocks) * n // piece.shares for n in (piece.share, piece.share + 1))
            blocks = blocks[start:end]
        count_read(blocks, context)
        return map(Batch, Rows(context, blocks).batches())

    def __str__(self) -> str:
        return f"Read({', '.join(self.exchanges)})"


@frozen
class ExchangeSample(Source):
    exchanges: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def reads(self) -> tuple[str, ...]:
        return self.exchanges

    @property
    def reads_all(self) -> bool:
        return False

    def pieces(self, exchanges: Mapping[str, Summary], settings: Settings) -> Sequence[TaskSplit]:
        return [None]

    def batches(self, piece: None, context: Context) -> Iterator[Batch]:
        rows = Rows(context, list(blocks_in(context, self.exchanges)))
        if rows.count:
            wanted = _SAMPLE_ROWS_PER_PARTITION * max(16, context.settings.partitions)
            yield Batch(pick(rows.sample(wanted), self.columns))

    def __str__(self) -> str:
        return f"Sample({', '.join(self.exchanges)})"
