"""Evaluates one expression, written as in a script, over columns that a test gives."""

from typing import NamedTuple

import cloudpickle
import polars as pl

from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.parser import parse_expression
from mrflow.planner.lowering import expressions
from mrflow.planner.lowering.context import Context, Namespace
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.runtime.core.types import BYTES, JSON, STRING, UNTYPED, Bag, Map, OpenTuple, Tuple
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column
from mrflow.runtime.functions import Env
from mrflow.runtime.functions.casts import as_instant
from mrflow.runtime.functions.codecs import render


class Bad(NamedTuple):
    """Stands in the place of a row's value if the row is a bad record."""

    cause: str


def bound(written, pig=False, zone="UTC", **types):
    if isinstance(written, str):
        written = parse_expression(written, pig=pig)
    row = Row("the row", {name: Column(name, type_) for name, type_ in types.items()})
    context = Context(pig, zone)
    context.namespace = Namespace(tables=(), python={})
    return expressions.value(Scope.apart(context, row), written)


def outcome(written, pig=False, zone="UTC", **columns):
    """The type and the value for each row. A column is a type and a list of values."""
    expr = bound(written, pig, zone, **{name: type_ for name, (type_, _) in columns.items()})
    expr = as_instant(expr, Env(pig))
    expr = cloudpickle.loads(cloudpickle.dumps(expr))  # As a worker gets it.
    series = [pl.Series(name, data, dtype=type_.dtype) for name, (type_, data) in columns.items()]
    result = evaluate(pl.DataFrame(series or {"row": [0]}), {"value": expr})
    column = result.frame.to_series()
    assert column.dtype in (expr.type.dtype, pl.Null), f"{expr} is no {expr.type}"
    assert expr.can_fail or result.failed is None, f"{expr} said that it could not fail"
    found = column.to_list()
    for rejection in result.rejections:
        found[rejection.row] = Bad(rejection.cause)
    return expr.type, found


def values(written, pig=False, zone="UTC", **columns):
    return outcome(written, pig, zone, **columns)[1]


def answer(written, pig=False, zone="UTC"):
    """The value of a constant expression as the function reference shows it."""
    try:
        type_, (value,) = outcome(written, pig, zone)
    except Rejected as rejected:
        return f"rejected: {rejected.diagnostic.message}"
    return shown(value, type_)


def agrees(found, expected):
    """An expected `error:` or `rejected:` gives just a part of the message."""
    kind, _, part = expected.partition(": ")
    if kind in ("error", "rejected"):
        return found.startswith(f"{kind}: ") and part in found
    return found == expected


def shown(value, type_):
    if value is None or isinstance(value, Bad):
        return "null" if value is None else f"error: {value.cause}"
    match type_:
        case Tuple():
            return f"({', '.join(shown(value[f.name], f.type) for f in type_)})"
        case OpenTuple(element):
            return f"({', '.join(shown(item, element) for item in value)})"
        case Bag(element):
            layout = "{}" if isinstance(element, Tuple | OpenTuple) else "({})"
            return "{" + ", ".join(layout.format(shown(item, element)) for item in value) + "}"
        case Map(inner):
            return f"[{', '.join(f'{key!r}#{shown(item, inner)}' for key, item in value.items())}]"
    if type_ in (STRING, UNTYPED, JSON):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\t", "\\t") + "'"
    if type_ == BYTES or isinstance(value, float):
        return repr(value)
    return render(pl.Series([value], dtype=type_.dtype), type_).item()


def table(text):
    """Cases written one to a line, as `mrf|pig|both EXPRESSION => VALUE`."""
    cases = []
    for line in filter(None, map(str.strip, text.splitlines())):
        dialect, _, rest = line.partition(" ")
        expression, _, expected = rest.rpartition(" => ")
        dialects = {"mrf": [False], "pig": [True], "both": [False, True]}[dialect]
        cases += [(expression.strip(), pig, expected) for pig in dialects]
    return cases
