"""A script in; out, its warnings and how it would run. None of its commands or outputs happen."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace

from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.planner.compiler import compile_plan
from mrflow.planner.complexity.skew_warnings import skew_warnings
from mrflow.planner.explain import Explanation
from mrflow.planner.plan import Plan
from mrflow.runtime.driver.placement import Placement
from mrflow.runtime.fs import listing
from mrflow.session.forecast import registers_python
from mrflow.session.preparation import (
    Extras,
    cache_of,
    parsed,
    plans_of,
    prepare,
    run_options,
    tuning_of,
)

Warn = Callable[[str], None]


def reviewed(source: Source, options: Options, extras: Extras, warn: Warn) -> list[Plan]:
    script = prepare(source, options, extras)
    plans = plans_of(script)
    for warning in (*script.warnings, *skew_warnings(plans, source)):
        warn(str(warning))
    return plans


def explained(
    source: Source, options: Options, extras: Extras, warn: Warn, sample: bool
) -> Explanation:
    with listing.snapshot():
        plans = reviewed(source, options, extras, warn)
        with redirect_stdout(sys.stderr):  # A sample goes through the user's functions.
            found = Explanation(plans, tuning_of(options), sample)
        tree = parsed(source, options, run_commands=False, memory=extras.memory)
        if cache := cache_of(tree, options, extras.memory):
            found.reuse = list(_reuse(plans, replace(options, cache=cache), registers_python(tree)))
    return found


def _reuse(plans: list[Plan], options: Options, shielded: bool) -> Iterator[str]:
    from mrflow.runtime.driver.execution import input_bytes, is_slow, settings_for
    from mrflow.runtime.driver.reuse.forecast import forecast
    from mrflow.runtime.fs.cache import Cache

    own, cache = run_options(options), Cache(str(options.cache)).open(create=False)
    placement = Placement(own)
    for number, plan in enumerate(plans, 1):
        step = f"step {number}, " if len(plans) > 1 else ""
        program = compile_plan(plan, tuning_of(options), "p").program
        if any(each.size() is None for each in program.inputs):
            yield f"{step}unknown until its inputs are there"
            continue
        slots = placement.slots(input_bytes(program), shielded or is_slow(program))
        settings = settings_for(program, own, placement, slots, "", "")
        yield from (f"{step}{each}" for each in forecast(cache, program, settings))
