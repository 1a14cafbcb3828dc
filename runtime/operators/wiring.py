"""Connects the operators of a pipeline, and numbers rows for just the steps that may reject one."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.batches import ORIGIN, Batch, pick
from mrflow.runtime.data.buffer import sliced
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Pipeline, Step
from mrflow.runtime.shuffle.rows import Rows, Spool

_LARGEST_BATCH = 4  # Times the usual one, at the usual scale.


class Relay(Operator):
    """An operator that ends, and has had enough, when the next one does."""

    def __init__(self, then: Operator) -> None:
        self.then = then

    def finish(self) -> None:
        self.then.finish()

    @property
    def satisfied(self) -> bool:
        return self.then.satisfied


class Each(Relay):
    """Turns each batch into any number of frames, whose rows keep their places."""

    def __init__(self, change: Callable[[Batch], Iterable[pl.DataFrame]], then: Operator) -> None:
        super().__init__(then)
        self._change = change

    def push(self, batch: Batch) -> None:
        for frame in self._change(batch):
            if frame.height:
                self.then.push(batch.of(frame))


class Sink(Operator):
    def __init__(self, write: Callable[[pl.DataFrame], None], close: Callable[[], None]) -> None:
        self._write = write
        self._close = close

    def push(self, batch: Batch) -> None:
        self._write(batch.frame)

    def finish(self) -> None:
        self._close()


class _Tee(Operator):
    def __init__(self, branches: Sequence[Operator]) -> None:
        self._branches = branches

    def push(self, batch: Batch) -> None:
        for branch in self._branches:
            branch.push(batch)

    def finish(self) -> None:
        for branch in self._branches:
            branch.finish()

    @property
    def satisfied(self) -> bool:
        return bool(self._branches) and all(branch.satisfied for branch in self._branches)


class _Counted(Relay):
    """Counts the rows into a step, and cuts a batch that has grown large.

    Repeated text shares its bytes only until something computes on it, so it counts each time.
    """

    def __init__(self, rows: list[int], index: int, then: Operator, scale: int) -> None:
        super().__init__(then)
        self._most = _LARGEST_BATCH * scale * thresholds.batch_bytes
        self._rows = rows
        self._index = index

    def push(self, batch: Batch) -> None:
        if batch.frame.height:
            self._rows[self._index] += batch.frame.height
            for frame in sliced(batch.frame, self._most):
                self.then.push(batch.of(frame))


def open_pipeline(pipeline: Pipeline, context: Context) -> Operator:
    context.measurements.step_rows = rows = [0 for _ in pipeline.walk()]
    context.coded_keys = pipeline.coded_keys()
    head, numbered = _open(pipeline, context, rows, 0, None)
    return Each(_number, head) if numbered else head


def run_steps(steps: Sequence[Step], batches: Iterable[Batch], context: Context) -> Rows:
    """The rows that some steps make of a side input."""
    spool = Spool(context)
    end = Sink(spool.add, lambda: None)
    head, numbered = _open(Pipeline(tuple(steps)), context, [0] * len(steps), 0, end)
    head = Each(_number, head) if numbered else head
    for batch in batches:
        head.push(batch)
    head.finish()
    return spool.close()


def _open(
    pipeline: Pipeline, context: Context, rows: list[int], first: int, end: Operator | None
) -> tuple[Operator, bool]:
    """The first operator, and whether it expects the `ORIGIN` column."""
    branches, index = [], first + len(pipeline.steps)
    for branch in pipeline.branches:
        branches.append(_open(branch, context, rows, index, None))
        index += sum(1 for _ in branch.walk())
    numbered = any(wanted for _, wanted in branches)
    head = end or _Tee([b if wanted == numbered else Each(_unnumber, b) for b, wanted in branches])
    for index, step in reversed(list(enumerate(pipeline.steps, first))):
        if step.regroups:
            head = Each(_number, head) if numbered else head
            numbered = step.can_fail
        elif step.can_fail and not numbered:
            head, numbered = Each(_unnumber, head), True
        head = _Counted(rows, index, step.open(context, head), context.settings.batch_scale)
    return head, numbered


def _number(batch: Batch) -> list[pl.DataFrame]:
    return [batch.frame.with_row_index(ORIGIN)]


def _unnumber(batch: Batch) -> list[pl.DataFrame]:
    return [pick(batch.frame, (name for name in batch.frame.columns if name != ORIGIN))]
