"""A script in; out, its warnings and how it would run. None of its commands or outputs happen."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.planner.complexity.skew_warnings import skew_warnings
from mrflow.planner.explain import Explanation
from mrflow.planner.plan import Plan
from mrflow.session.preparation import Extras, plans_of, prepare, tuning_of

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
    plans = reviewed(source, options, extras, warn)
    with redirect_stdout(sys.stderr):  # A sample goes through the user's functions.
        return Explanation(plans, tuning_of(options), sample)
