"""Carries out a lowered script, and reports what happened."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from mrflow import results
from mrflow.display.stdout import data_output
from mrflow.display.summary import profile
from mrflow.display.text import say
from mrflow.errors import RunError
from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.runtime.driver.run import RunContext
from mrflow.runtime.events.log import read_log
from mrflow.runtime.events.types import Listener
from mrflow.runtime.executors.launch import owns_process
from mrflow.runtime.executors.sizing import INLINE_BYTES
from mrflow.runtime.fs import listing, storage
from mrflow.session.files import Clash, check_apart, check_writable, write_file
from mrflow.session.preparation import (
    Extras,
    cache_of,
    inputs_of,
    is_pig,
    is_read_once,
    lowering,
    parsed,
    run_options,
    tuning_of,
)
from mrflow.stats.document import statistics
from mrflow.stats.history import History

if TYPE_CHECKING:
    from mrflow.runtime.driver.placement import Placement
    from mrflow.session.streaming import Outlet
    from mrflow.status.server import StatusServer


class Runner:
    """One run of one script.

    Whatever follows a run as it goes is one of the `listeners`, and whatever describes it
    afterwards is written in `_account`, for a run that failed too.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        listeners: Sequence[Listener] = (),
        placement: Placement | None = None,
    ) -> None:
        named = {
            "--stats": options.stats,
            "--report": options.report,
            "--bad-records": options.bad_records,
        }
        self._files = {option: path for option, path in named.items() if path is not None}
        for option, path in self._files.items():
            check_writable(option, path, source.path)
        self._notifier = None
        if options.notify:
            from mrflow.session.notifying import Notifier

            self._notifier = Notifier(options.notify)
        self._source = source
        self._options = options
        self._history = History()
        self._listeners: list[Listener] = [self._history, *listeners]
        seed = () if options.seed is None else (options.seed,)
        identity = repr((source.text, sorted(options.params.items()), *seed))
        self._run = RunContext(
            run_options(options), source.name, identity, self._listeners, placement
        )

    @property
    def resumable(self) -> bool:
        """Whether it has ended early, and left work that a resume can use."""
        return self._run.resumable

    def run(
        self, extras: Extras, warn: Callable[[str], None], outlet: Outlet | None = None
    ) -> results.Run:
        """`warn` is told what is doubtful about the script, before any work."""
        try:
            with self._serving() as server, self._run, listing.snapshot():
                if self._options.resume:
                    self._history.replay(read_log(self._run.log_path))
                    if server is not None:
                        server.replay(read_log(self._run.log_path))
                tables = self._perform(extras, warn, outlet)
        except Clash:
            raise  # Its report could be the file at stake.
        except BaseException:
            if self._history.ended:
                with suppress(RunError):  # The failure at hand matters more.
                    self._account()
            raise
        return results.Run(tables, self._account())

    def _perform(
        self, extras: Extras, warn: Callable[[str], None], outlet: Outlet | None
    ) -> dict[str, results.Table]:
        from mrflow.session.forecast import data_paths, loaded_bytes, registers_python

        options, pig = self._options, is_pig(self._source, self._options)
        self._run.hide(options.params)
        tree = parsed(self._source, options, run_commands=True, memory=extras.memory)
        if cache := cache_of(tree, options, extras.memory):
            self._run.use_cache(cache)
        # A value that names a file is shown with it, since the files are what a report is about.
        paths = "\n".join(map(storage.redacted, data_paths(tree)))
        hidden = dict(tree.given)
        earlier = extras.memory.recall(tree, extras.inputs, extras.outputs) if extras.memory else ()
        for number, each in enumerate(earlier):
            hidden |= {f"{name}{number}" if name in hidden else name: v for name, v in each.given}
        self._run.hide({name: value for name, value in hidden.items() if value not in paths})
        check_apart(self._files, data_paths(tree))
        if options.workers is None:
            # A record that crashes a function can be found only if another process runs it.
            shielded = (owns_process() or options.max_bad_records) and registers_python(tree)
            self._run.expect(INLINE_BYTES if shielded else loaded_bytes(tree))

        from mrflow.session.performer import Performer
        from mrflow.session.printing import Printer
        from mrflow.session.replanning import Replanner

        tuning = tuning_of(options, self._run.task_memory)
        if any(map(is_read_once, extras.inputs.values())):  # A rejected script leaves it unread.
            lowering(tree, pig, options, extras, inputs_of(extras, pig))(extras.guesses())
        inputs = inputs_of(extras, pig, consume=True)
        lower = lowering(tree, pig, options, extras, inputs, self._run.started)
        planner = Replanner(lower, self._run.work, options.resume, extras.guesses())
        for warning in planner.script.warnings:
            warn(str(warning))
        with data_output() as out:
            printer = Printer(out, options.format, pig)
            tables = Performer(self._run, tuning, out, printer, outlet).perform(planner)
        if extras.memory is not None:
            extras.memory.learn(tree, inputs, extras.functions)
        return tables

    @contextmanager
    def _serving(self) -> Iterator[StatusServer | None]:
        if not self._options.ui:
            yield None
            return
        from mrflow.status.server import StatusServer

        with StatusServer() as server:
            self._listeners.append(server)
            say(f"the status page is at {server.url}")
            yield server

    def _account(self) -> dict[str, Any]:
        options, stats = self._options, statistics(self._history)
        # A script that was rejected has no figures, but whoever waits for its end should hear.
        has_figures = stats["status"] == "succeeded" or bool(self._history.programs)
        try:
            if options.profile and has_figures:
                say("\n".join(profile(stats)))
            if options.stats is not None and has_figures:
                write_file("--stats", options.stats, json.dumps(stats, indent=2).encode() + b"\n")
            if options.report is not None:
                from mrflow.status.page import page
                from mrflow.status.timeline import film

                write_file("--report", options.report, page(film(self._history, "failed")))
        finally:
            for warning in self._notifier.send(stats) if self._notifier else ():
                say(warning)
        return stats
