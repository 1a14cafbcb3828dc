"""Parses and lowers a script under its options. No rows are computed here.

Polars comes in with the planner, which is imported late: a run starts its workers first.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrflow.errors import ScriptError, UsageError
from mrflow.grammar.diagnostics import Diagnostic, Rejected
from mrflow.grammar.source import Source
from mrflow.options import Options, suggestion
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.driver.options import Options as RunOptions
from mrflow.runtime.driver.placement import Placement

if TYPE_CHECKING:
    from mrflow.grammar import syntax
    from mrflow.planner.lowering import actions
    from mrflow.planner.lowering.guesses import Guesses
    from mrflow.planner.optimizer import Tuning
    from mrflow.planner.plan import Plan
    from mrflow.runtime.io.base import Input
    from mrflow.session.memory import Memory

_FILE_NAME = re.compile(r"[^\s;]+\.(mrf|pig)")


@frozen
class Extras:
    """What a caller in Python adds to a script."""

    inputs: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    memory: Memory | None = None  # Of the session's earlier scripts.

    @staticmethod
    def of(inputs: object, functions: object, outputs: object) -> Extras:
        names = [outputs] if isinstance(outputs, str) else () if outputs is None else outputs
        kept = tuple(names) if isinstance(names, Iterable) else (names,)
        if not all(isinstance(name, str) for name in kept):
            raise UsageError(f"`outputs` takes names of relations, not {outputs!r}")
        # A script may be lowered more than once, and a generator gives its rows only once.
        tables = {
            name: list(table) if isinstance(table, Iterator) and not _is_arrow(table) else table
            for name, table in _by_name("inputs", inputs).items()
        }
        return Extras(tables, _by_name("functions", functions), kept)

    def guesses(self) -> Guesses:
        from mrflow.planner.lowering.guesses import Guesses

        return Guesses(self.memory.inferred if self.memory else None)


def _is_arrow(table: object) -> bool:
    return is_read_once(table) and hasattr(table, "__arrow_c_stream__")


def _by_name(option: str, given: object) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise UsageError(f"`{option}` takes a dict whose keys are names")
    return given


def source_of(script: str | os.PathLike[str]) -> Source:
    """A string is the text of a script, and a path is its file."""
    if isinstance(script, str):
        if _FILE_NAME.fullmatch(script):
            hint = f"for a file, pass Path({script!r})"
            raise UsageError("a string is the text of a script, and not the name of one", hint)
        return Source(script)
    if not isinstance(script, os.PathLike):
        raise UsageError(f"a script is a string or a Path, not {type(script).__name__}")
    try:
        return Source.read(Path(script))
    except OSError as error:
        raise UsageError(f"cannot read `{os.fspath(script)}`: {error.strerror}") from None
    except UnicodeDecodeError as error:
        message = f"cannot read `{os.fspath(script)}`: {error}"
        raise ScriptError(Diagnostic("unreadable-file", message, hint="save it as UTF-8")) from None


def is_pig(source: Source, options: Options) -> bool:
    return options.pig or (source.path is not None and source.path.suffix.lower() == ".pig")


def parsed(
    source: Source, options: Options, *, run_commands: bool, memory: Memory | None = None
) -> syntax.Script:
    from mrflow.grammar.parser import parse

    with _rejecting():
        return parse(
            source,
            pig=is_pig(source, options),
            parameters=options.params,
            parameter_files=options.param_files,
            run_commands=run_commands,
            macros=memory.macros if memory else None,
            declared=memory.declared if memory else None,
        )


def is_read_once(table: object) -> bool:
    """Whether it is one of Arrow's readers of a stream."""
    return hasattr(table, "read_next_batch")


def inputs_of(extras: Extras, pig: bool, consume: bool = False) -> dict[str, Input]:
    """Unless it may `consume` them, those that can be read only once lend just their columns."""
    if not extras.inputs:
        return {}
    from mrflow.session.inputs import input_of

    return {
        name: input_of(name, t.schema.empty_table() if is_read_once(t) and not consume else t, pig)
        for name, t in extras.inputs.items()
    }


def lowering(
    script: syntax.Script,
    pig: bool,
    options: Options,
    extras: Extras,
    inputs: Mapping[str, Input],
    started: float | None = None,
) -> Callable[[Guesses], actions.Script]:
    """A function that lowers the script. A run calls it again after it has corrected a schema."""
    from mrflow.planner.lowering import lower

    memory, outputs = extras.memory, tuple(dict.fromkeys(extras.outputs))
    bound = partial(
        lower,
        script,
        pig=pig,
        inputs=inputs,
        functions={**(memory.functions if memory else {}), **extras.functions},
        outputs=outputs,
        started=started,
        seed=options.seed,
        earlier=memory.recall(script, inputs, outputs) if memory else (),
        store=options.store,
    )

    def lowered(guesses: Guesses) -> actions.Script:
        with _rejecting():
            return guesses.lower(partial(bound, guesses=guesses))

    return lowered


def prepare(source: Source, options: Options, extras: Extras | None = None) -> actions.Script:
    """For `check` and `explain`, which run none of the script's commands."""
    extras, pig = extras or Extras(), is_pig(source, options)
    tree = parsed(source, options, run_commands=False, memory=extras.memory)
    return lowering(tree, pig, options, extras, inputs_of(extras, pig))(extras.guesses())


def cache_of(script: syntax.Script, options: Options, memory: Memory | None = None) -> str | None:
    """The option, or else the script's `SET cache`."""
    from mrflow.grammar.syntax import Set

    settings = (s.value for s in script.statements if isinstance(s, Set) and s.key == "cache")
    return options.cache or [memory.setting("cache") if memory else None, *settings][-1] or None


def plans_of(script: actions.Script) -> list[Plan]:
    """A plan for each step. A script without an output has that of its last relation."""
    from mrflow.planner.lowering import LATEST, actions
    from mrflow.planner.nodes import Keep
    from mrflow.planner.plan import Plan

    plans = [Plan(each.outputs) for each in script.actions if isinstance(each, actions.Compute)]
    if plans or script.latest is None:
        return plans
    return [Plan((Keep(script.latest, LATEST),))]


def run_options(options: Options) -> RunOptions:
    return RunOptions(*(getattr(options, name) for name in RunOptions._fields))


def tuning_of(options: Options, task_memory: int | None = None) -> Tuning:
    """Without `task_memory`, that of a run with these options on this machine."""
    from mrflow.planner.optimizer import RULE_NAMES, Tuning

    for name in options.without:
        if name not in RULE_NAMES:
            raise UsageError(f"there is no rule `{name}`", suggestion(name, RULE_NAMES))
    disabled = frozenset(options.without if options.optimize else RULE_NAMES)
    return Tuning(disabled, task_memory or Placement(run_options(options)).budget.task)


@contextmanager
def _rejecting() -> Iterator[None]:
    try:
        yield
    except Rejected as rejected:
        raise ScriptError(rejected.diagnostic) from None
