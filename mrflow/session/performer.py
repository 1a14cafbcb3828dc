"""Carries out a lowered script's actions in order, within one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, assert_never

import polars as pl

from mrflow.planner.compiler import compile_optimized
from mrflow.planner.compiler.document import job_document
from mrflow.planner.kept import Segments, with_kept_rows
from mrflow.planner.lowering import LATEST, actions
from mrflow.planner.nodes import Keep
from mrflow.planner.optimizer import Tuning, optimize, optimize_part
from mrflow.planner.plan import Plan
from mrflow.results import Table
from mrflow.runtime.driver.run import RunContext
from mrflow.runtime.events.types import ActionStarted, ScriptPlanned
from mrflow.runtime.fs import listing, storage
from mrflow.session.printing import Printer
from mrflow.session.replanning import Replanner

if TYPE_CHECKING:
    from mrflow.runtime.scheduling.scheduler import Scheduler
    from mrflow.runtime.shuffle.files import Segment
    from mrflow.session.streaming import Outlet


class Performer:
    def __init__(
        self,
        run: RunContext,
        tuning: Tuning,
        out: BinaryIO,
        printer: Printer,
        outlet: Outlet | None = None,
    ) -> None:
        """An `outlet` gets the last relation's rows as they are computed."""
        self._outlet = outlet
        self._streamed: Callable[[], Keep] | None = None
        self._run = run
        self._tuning = tuning
        self._out = out
        self._printer = printer
        self._exchanges: dict[str, tuple[str, ...]] = {}  # By the name of a `Keep`.

    def perform(self, planner: Replanner) -> dict[str, Table]:
        """Returns the relations that the caller asked for."""
        for output in planner.script.untouched:
            self._run.claim(output)
        self._streamed = lambda: planner.script.kept[LATEST]
        self._run.tell(ScriptPlanned(list(map(_outlined, planner.script.actions))))
        planner.carry_out(
            lambda action: self._perform(action, planner.revision),
            lambda position: self._run.tell(ActionStarted(position)),
        )
        kept = dict(planner.script.kept)
        if self._outlet is not None:
            keep = kept.pop(LATEST)
            self._outlet.offer(keep.schema, self._segments(keep.name))
        return {name: self._table(keep) for name, keep in kept.items()}

    def _perform(self, action: actions.Action, revision: str) -> None:
        match action:
            case actions.Compute(outputs):
                self._compute(Plan(outputs), revision)
            case actions.Dump(keep):
                self._printer.dump(self._frames(keep), keep.schema, action.zone)
            case actions.Describe(text):
                self._printer.text(text.removesuffix("\n") + "\n")
            case actions.Explain():
                self._explain(action)
            case actions.Illustrate(samples):
                for keep in samples:
                    self._printer.sample(keep.alias or keep.name, self._frames(keep), keep.schema)
            case actions.FileCommand() | actions.Shell():
                self._command(action)
            case _:
                assert_never(action)

    def _compute(self, plan: Plan, revision: str) -> None:
        """Each plan is optimized only now, since an earlier step may have written its inputs."""

        def ahead(part: Plan) -> Segments:
            self._execute(optimize_part(part, tuning), revision)
            return self._segments

        # Joins that change their order from night to night would find nothing in the cache.
        tuning = self._tuning if self._run.options.cache else replace(self._tuning, compute=ahead)
        with self._run.one_step():
            self._execute(optimize(with_kept_rows(plan, self._segments), tuning), revision)

    def _segments(self, keep: str) -> tuple[Segment, ...]:
        return self._run.segments(self._exchanges[keep])

    def _execute(self, optimized: Plan, revision: str) -> None:
        prefix = f"p{self._run.programs + 1}-{revision}"
        compiled = compile_optimized(optimized, self._tuning, prefix)
        jobs = [{"plan": job_document(job), "exchanges": job.exchanges} for job in compiled.jobs]

        def hand_on(scheduler: Scheduler) -> None:
            if self._outlet is not None and self._streamed is not None:
                keep = self._streamed()
                exchanges = compiled.kept.get(keep.name, ())
                self._outlet.offer(keep.schema, scheduler.kept_so_far(exchanges))

        self._run.execute(compiled.program, {"jobs": jobs}, hand_on)
        self._exchanges |= compiled.kept

    def _explain(self, action: actions.Explain) -> None:
        from mrflow.planner.explain import Explanation

        plans = [Plan(step.outputs) for step in action.steps]
        text = Explanation(plans, self._tuning).styled(action.style)
        if action.out is None:
            self._printer.text(text)
        else:
            from mrflow.file_commands import save_plan

            save_plan(action, text)

    def _command(self, action: actions.FileCommand | actions.Shell) -> None:
        from mrflow.file_commands import perform, written_by

        detail = action.folder if isinstance(action, actions.Shell) else action.arguments
        self._run.once(repr((action.command, detail)), lambda: perform(action, self._out))
        self._out.flush()
        for path in [None] if isinstance(action, actions.Shell) else written_by(action):
            listing.changed(path)

    def _frames(self, keep: Keep) -> Iterator[pl.DataFrame]:
        return self._run.read(self._exchanges[keep.name])

    def _table(self, keep: Keep) -> Table:
        return Table(pl.concat([keep.schema.empty(), *self._frames(keep)]), keep.schema)


def _outlined(action: actions.Action) -> dict[str, Any]:
    """By the line as it is written, which has no parameter's value in it."""
    match action:
        case actions.Compute(outputs):
            kind, site = "compute", outputs[0].site if outputs else None
        case actions.FileCommand() | actions.Shell():
            kind, site = "command", action.site
        case _:
            kind, site = "print", None
    text = storage.redacted(site.text) if site else type(action).__name__.upper()
    return {"kind": kind, "text": text, "script": site and site.script, "line": site and site.line}
