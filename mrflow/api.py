"""A script and Python values in, tables or a plan out: once, or in a `Session`."""

from __future__ import annotations

import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from mrflow.display.progress import Progress, can_draw
from mrflow.display.text import counted, harmless
from mrflow.errors import Error, ScriptError, ScriptWarning, UsageError
from mrflow.grammar.source import Source
from mrflow.options import Keywords, Options, StrPath, in_keywords, read_options
from mrflow.results import Run, Table
from mrflow.runtime.driver.placement import Placement
from mrflow.runtime.udf import hosting
from mrflow.session.execution import Runner
from mrflow.session.memory import Memory
from mrflow.session.preparation import Extras, run_options, source_of
from mrflow.session.streaming import Outlet, Stream

if TYPE_CHECKING:
    from mrflow.planner.explain import Explanation

_LATEST = "@"  # As a script names its last relation.
_OF_WORKERS = ("workers", "memory", "cluster", "task_timeout")


class Call(Keywords, total=False):
    inputs: Mapping[str, Any] | None
    functions: Mapping[str, Any] | None
    outputs: str | Iterable[str] | None


class _Caller:
    """Runs each script by itself."""

    speaks_of_flags = False  # In its errors, as the shell does.

    def run(self, script: StrPath | Source, **keywords: Unpack[Call]) -> Run:
        """Carries out a script's STOREs and DUMPs, and keeps the relations named in `outputs`.

        A `str` is the text of a script, and a `Path` is its file. `inputs` are relations by name:
        Polars, pandas or Arrow tables, or dicts or dataclasses in a list or from a generator.
        `functions` are Python functions by name. The other keywords are `params`, a dict, and the
        options of `mrflow run`, such as `workers=4`. Failures raise subclasses of `mrflow.Error`.
        """
        told: list[str] = []
        done = self._run(*self._read(script, keywords), told)
        _warn(told, done)
        return done

    def query(self, script: StrPath | Source, **keywords: Unpack[Call]) -> Table:
        """Runs a script as `run` does, and gives its last relation or table."""
        told: list[str] = []
        done = self._run(*self._read(script, keywords, _LATEST), told)
        _warn(told, done)
        return done[_LATEST]

    def stream(self, script: StrPath | Source, **keywords: Unpack[Call]) -> Stream:
        """Gives what `query` would in batches, so that it need not fit in memory."""
        told: list[str] = []
        work = partial(self._run, *self._read(script, keywords, _LATEST), told)
        return Stream(work, partial(_warn, told))

    def explain(
        self, script: StrPath | Source, *, sample: bool = False, **keywords: Unpack[Call]
    ) -> Explanation:
        """How `run` would carry out a script, and at what cost. In a notebook, it draws the plan.

        With `sample`, the figures are estimated from a sample of the input.
        """
        from mrflow.session.review import explained

        told: list[str] = []
        with _worded_for_python():
            found = explained(*self._read(script, keywords), told.append, sample)
        _warn(told)
        return found

    def _read(
        self, script: StrPath | Source, keywords: Mapping[str, Any], *results: str
    ) -> tuple[Source, Options, Extras]:
        given = dict(keywords)
        extras = Extras.of(*(given.pop(name, None) for name in ("inputs", "functions", "outputs")))
        source = script if isinstance(script, Source) else source_of(script)
        return source, read_options(given), replace(extras, outputs=(*extras.outputs, *results))

    @contextmanager
    def _placed(self, options: Options, streaming: bool) -> Iterator[Placement | None]:
        yield None

    def _run(
        self,
        source: Source,
        options: Options,
        extras: Extras,
        told: list[str],
        outlet: Outlet | None = None,
    ) -> Run:
        # A stream's reader may be printing rows, and a debugger needs its prompt.
        drawn = can_draw() and not options.quiet and options.workers != 0 and outlet is None
        progress = Progress(drawn=drawn, notices=False)
        try:
            wording = nullcontext() if self.speaks_of_flags else _worded_for_python()
            with wording, self._placed(options, outlet is not None) as placement:
                return Runner(source, options, [progress], placement).run(
                    extras, told.append, outlet
                )
        finally:
            progress.hide()


class Session(_Caller):
    """Keeps workers, aliases, macros, functions and inferred schemas from one call to the next.

    Its keywords are the defaults of each call. Calls from several threads take turns.
    """

    def __init__(self, **keywords: Unpack[Call]) -> None:
        self.memory = Memory()
        given: dict[str, Any] = dict(keywords)
        first = {name: given.pop(name, None) for name in ("inputs", "functions")}
        self._keywords, self.options = given, read_options(given)
        with _worded_for_python():
            run_options(self.options).check()
        self._turn = threading.RLock()
        self._idle = [Placement(run_options(self.options))]  # Empty while a call has it.
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        self._close = weakref.finalize(self, _close_all, self._idle)
        if any(first.values()):
            self.run("", **first)

    def stream(self, script: StrPath | Source, **keywords: Unpack[Call]) -> Stream:
        self._streams.add(stream := super().stream(script, **keywords))
        return stream

    def close(self) -> None:
        """Stops its streams and its workers."""
        for stream in list(self._streams):
            stream.close()
        with self._turn:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _read(
        self, script: StrPath | Source, keywords: Mapping[str, Any], *results: str
    ) -> tuple[Source, Options, Extras]:
        if not self._close.alive:
            raise UsageError("the session is closed")
        source, options, extras = super()._read(script, {**self._keywords, **keywords}, *results)
        options = replace(options, params={**self.options.params, **options.params})
        return source, options, replace(extras, memory=self.memory)

    @contextmanager
    def _placed(self, options: Options, streaming: bool) -> Iterator[Placement | None]:
        """A call that wants other workers, or finds them serving a stream, starts its own."""
        same = all(getattr(options, name) == getattr(self.options, name) for name in _OF_WORKERS)
        with nullcontext() if streaming else self._turn, hosting.keeping(self.memory.code):
            try:
                placement = self._idle.pop() if same else None
            except IndexError:
                placement = None
            try:
                yield placement
            finally:
                self._idle += filter(None, [placement])
                if not self._close.alive:
                    _close_all(self._idle)


def _close_all(placements: list[Placement]) -> None:
    while placements:
        placements.pop().close()


@contextmanager
def _worded_for_python() -> Iterator[None]:
    """An error advises keywords and not flags, and has the user's exception as its cause."""
    try:
        yield
    except Error as error:
        error.hint = error.hint and in_keywords(error.hint)
        if isinstance(error, ScriptError):
            error.diagnostic = replace(error.diagnostic, hint=error.hint)
        elif isinstance(error, UsageError):
            error.message = in_keywords(error.message)
        if error.original is not None and (cause := error.original.get()) is not None:
            error.__cause__ = cause
        raise


def _warn(told: list[str], done: Run | None = None) -> None:
    counts = done.warnings.items() if done else ()
    for message in (*told, *(f"{text} ({counted(times, 'time')})" for text, times in counts)):
        warnings.warn(harmless(message), ScriptWarning, stacklevel=3)


_alone = _Caller()
run, query, stream, explain = _alone.run, _alone.query, _alone.stream, _alone.explain
