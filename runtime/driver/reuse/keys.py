"""Names a task by all that decides its outcome, and by nothing that differs from run to run."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

from mrflow.runtime.data.batches import Site
from mrflow.runtime.driver.fingerprints import Digester, hashed, is_code
from mrflow.runtime.driver.kept import KeptInput
from mrflow.runtime.executors.probe import versions
from mrflow.runtime.expressions.tree import Function, Literal
from mrflow.runtime.io.base import Input, Output
from mrflow.runtime.io.files.input import FileInput, FileSplit
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.operators.aggregate.merging import Neighbours
from mrflow.runtime.operators.join.adaptive import IfSmall
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.operators.sides import FinalAggregateInput
from mrflow.runtime.operators.store import Store
from mrflow.runtime.operators.stream import Stream
from mrflow.runtime.shuffle.context import Settings
from mrflow.runtime.shuffle.files import FORMAT, Segment
from mrflow.runtime.shuffle.job import Stage

# Fields that change how or where a task works, and never its rows.
_INCIDENTAL: dict[type, tuple[str, ...]] = {
    Stage: ("name", "job", "repeatable"),
    Output: ("spelled", "path", "mode"),
    IfSmall: ("streamed_bytes",),
    FileInput: ("pending", "only"),
    KeptInput: ("name", "alias"),
    Segment: ("path",),
    Neighbours: ("tasks",),
}


class StageKey(Digester):
    """Exchanges and sinks are known by their positions, so two scripts may share a stage."""

    def __init__(self, stage: Stage, settings: Settings) -> None:
        super().__init__()
        sinks = (step for step in stage.pipeline.walk() if isinstance(step, Store))
        self.outputs = {step.sink: step.output for step in sinks}
        self.names = (*stage.reads, *stage.writes, *self.outputs)
        self.obstacle: str | None = None  # Why its tasks are never reused.
        self.waits = False  # It calls a function that waits for some service.
        self._sites: list[Site] = []
        self._has_total = False  # What is wrong with one is reported by the first task alone.
        scanned = stage.source.input if isinstance(stage.source, Scan) else None
        # Each task of such a scan depends on its own split, and on no other file.
        self.files = scanned if isinstance(scanned, FileInput) else None
        plan = self.digest(stage)
        sizes = settings.partitions if stage.writes or stage.phase == "sample" else 0
        self.plan = hashed(repr((_software(), plan, sizes)))

    def task(self, number: int, piece: Any, exchanges: Iterable[str]) -> str | None:
        """`exchanges` are digests of what it reads. None if it cannot be told from another."""
        if not isinstance(piece, FileSplit):
            own = self.digest(piece)
        elif any(each.file.version is None for each in piece.pieces):
            return None
        else:
            own = repr([each.identity for each in piece.pieces])
        reports_sides = number == 0 and self._has_total
        return None if self.obstacle else hashed(repr((self.plan, own, *exchanges, reports_sides)))

    def wording(self, piece: Any) -> str:
        """What its bad records and warnings depend on besides.

        They name lines of the script. And a record with a quote that never closes ends with its
        file, however much that has grown.
        """
        sizes = []
        if self.files and piece and not isinstance(self.files.reader, LineReader):
            sizes = [each.file.size for each in piece.pieces]
        return hashed(repr((self._sites, sizes)))

    def digest(self, value: Any) -> str:
        if type(value) is str and value in self.names:
            return f"name {self.names.index(value)}"
        return super().digest(value)

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case Site():
                self._sites.append(value)
            case Literal(value=str(text)):
                return [text.encode(errors="backslashreplace"), value.type]
            case FinalAggregateInput():
                self._has_total = True
            case Stream():
                self.obstacle = "it runs a command"
            case Function(volatile=True) if not _is_the_users(value):
                self.obstacle = f"{value.name} may give other values in each run"
            case _ if is_code(value):
                from mrflow.runtime.udf.purity import installed

                self.obstacle = value.obstacle or self.obstacle
                self.waits |= value.waits
                return [value.name, value.fingerprint, installed()]
            case Input() if not isinstance(value, FileInput | KeptInput):
                return [str(value), value.fingerprint()]
        skipped = next((n for kind, n in _INCIDENTAL.items() if isinstance(value, kind)), None)
        if skipped is None:
            return super()._parts(value)
        own = [getattr(value, f.name) for f in dataclasses.fields(value) if f.name not in skipped]
        if isinstance(value, FileInput) and value is not self.files:
            own.append(value.fingerprint())
        return [type(value), *own]


def _is_the_users(function: Function) -> bool:
    # With these imported, the process would take itself for one with user code, and end slowly.
    from mrflow.runtime.udf.calls import Routine
    from mrflow.runtime.udf.streaming import AfterStreamed

    return isinstance(function.kernel, Routine | AfterStreamed)


def exchange_key(runs: Iterable[Segment], tasks: range | None = None) -> str:
    """Of what all tasks wrote, or some wherever they stand. A run's checksum covers its rows."""
    if tasks is not None:
        return hashed(repr([run.checksum for run in runs if run.task in tasks]))
    return hashed(repr([(run.task, run.checksum) for run in runs]))


@cache
def _software() -> str:
    return repr((versions(), version("mrflow"), FORMAT))
