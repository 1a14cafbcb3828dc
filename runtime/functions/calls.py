"""Makes `Call` nodes for binders, and computes at once whatever is constant."""

from __future__ import annotations

import typing
from collections.abc import Callable, Sequence
from dataclasses import field
from datetime import date, datetime
from typing import Any

import polars as pl

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Decimal, Scalar, Type
from mrflow.runtime.data.batches import Site
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Call, Checked, Column, Expr, Function, Literal

Matching = typing.Literal["position", "given", "name"]


@frozen
class Env:
    """What a binder knows beyond its arguments."""

    pig: bool = False
    site: Site | None = field(default=None, compare=False)
    zone: str = "UTC"  # In which datetimes are read, shown and taken apart.
    now: datetime | None = field(default=None, compare=False)  # One value for the whole script.
    constructor: tuple[str, ...] = ()  # The arguments of the DEFINE that named the function.
    # How the fields of two tuples meet. "given" is by name, unless one has only borrowed its names.
    fields: Matching = "given"


def call(function: Function, arguments: Sequence[Expr], type_: Type, env: Env) -> Expr:
    """A call, or its value if its arguments are literals.

    One that fails or warns stays a call: it may stand in a TRY, or in a branch that no row takes.
    """
    node = Call(function, tuple(arguments), type_, env.site)
    foldable = isinstance(type_, Scalar | Decimal) and not function.volatile
    if not foldable or not all(isinstance(argument, Literal) for argument in arguments):
        return node
    with tallying(tally := Tally()):
        result = evaluate(pl.DataFrame({"row": [0]}), {"value": node})
    if result.failed is not None or tally.warnings:
        return node
    value = result.frame.to_series()
    if value.dtype.is_temporal() and not date.min.year <= (value.dt.year()[0] or 0) <= 9999:
        return node if value.null_count() == 0 else Literal(None, type_)
    return Literal(value[0], type_)


def constant(expr: Expr, what: str) -> Any:
    """The value of an argument that has to be known before the run."""
    if not isinstance(expr, Literal) or expr.value is None:
        raise BindError(f"{what} must be a constant")
    return expr.value


def verbatim(shown: object) -> str:
    """Text for a `Function.template` in which braces stand for themselves."""
    return str(shown).replace("{", "{{").replace("}", "}}")


def shown_as(name: str, arguments: int, *options: object) -> str:
    """A `Function.template` that prints these options in place of the kernel's own."""
    texts = [verbatim(repr(option)) for option in options]
    return f"{name}({', '.join(['{}'] * arguments + texts)})"


def with_settings(
    name: str,
    bind: Callable[..., Expr],
    values: Sequence[Expr],
    settings: Sequence[Expr],
    type_: Type,
    env: Env,
) -> Expr:
    """Calls `bind(env, *values, *settings)` with the settings as Python values.

    A setting is something like a pattern, from which the kernel is built. It is nearly always a
    literal. If not, the call is bound again for each value that it takes in a batch.
    """
    literals = [setting.value for setting in settings if isinstance(setting, Literal)]
    if not env.pig and any("\b" in each for each in literals if isinstance(each, str)):
        hint = r"a word boundary is written '\\b', and a backspace '\\x08'"
        raise BindError(r"'\b' in a string is a backspace", hint)
    if None in literals:
        return Literal(None, type_)
    if len(literals) == len(settings):
        return bind(env, *values, *literals)
    function = Function(
        name,
        _bind_by_row,
        (bind, tuple(value.type for value in values), type_, env),
        can_fail=True,
        eager=True,
        template=shown_as(name, len(values) + len(settings)),
    )
    return Call(function, (*values, *settings), type_, env.site)


def _bind_by_row(*arguments: Any) -> Checked:
    *series, bind, value_types, type_, env = arguments
    frame = pl.DataFrame({str(n): column for n, column in enumerate(series)})
    values = [Column(str(n), value_type) for n, value_type in enumerate(value_types)]
    settings = frame.columns[len(values) :]
    schema = {"row": pl.get_index_type(), "value": type_.dtype}
    answers = [pl.DataFrame(schema=schema)]
    causes: list[str | None] = [None] * frame.height
    details = list(causes)
    for chosen, part in frame.with_row_index("row").drop_nulls(settings).group_by(settings):
        rows = part["row"]
        try:
            result = evaluate(part, {"value": bind(env, *values, *chosen)})
        except BindError as error:
            for row in rows:
                causes[row], details[row] = "an argument is not valid", error.message
            continue
        answers.append(pl.DataFrame([rows, result.frame["value"].cast(type_.dtype)]))
        for rejection in result.rejections:
            row = rows[rejection.row]
            causes[row], details[row] = rejection.cause, rejection.detail
    found = pl.concat(answers)
    positions = pl.Series(dtype=pl.UInt32).extend_constant(None, frame.height)
    positions.scatter(found["row"], pl.int_range(found.height, dtype=pl.UInt32, eager=True))
    cause = pl.Series(causes, dtype=pl.String)
    detail = pl.Series(details, dtype=pl.String)
    return Checked(found["value"].gather(positions), cause.is_not_null(), cause, detail)


def unless_lost(
    value: pl.Series, source: pl.Series, cause: str, *, warning: bool = False
) -> pl.Series | Checked:
    """The result of an eager kernel that gives null where it has no answer for `source`."""
    if value.null_count() == source.null_count():
        return value
    return Checked(value, value.is_null() & source.is_not_null(), cause, source, warning=warning)
