"""Items in, the distinctly named fields of a row or tuple out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from mrflow.grammar.diagnostics import reject
from mrflow.grammar.source import Span
from mrflow.planner.lowering import names
from mrflow.planner.lowering.context import Context
from mrflow.planner.lowering.scope import Item
from mrflow.runtime import functions as builtins
from mrflow.runtime.expressions.tree import Expr, MakeTuple
from mrflow.runtime.io.load import OPEN_ROW

Columns = tuple[tuple[str, Expr], ...]


def columns_of(context: Context, items: Sequence[Item], span: Span) -> Columns:
    """A row. One item of unknown width leaves the whole schema unknown."""
    if any(item.spliced for item in items):
        return ((OPEN_ROW, open_row(context, items, span)),)
    values = (item.value for item in items)
    return tuple(zip(distinct_names(items, span, labels=not context.pig), values, strict=True))


def tuple_of(context: Context, items: Sequence[Item], span: Span, labels: bool = False) -> Expr:
    """A tuple, in which a name that is taken already is dropped."""
    if any(item.spliced for item in items):
        return open_row(context, items, span)
    yielding = [Item(item.value, item.name, item.span, firm=False) for item in items]
    found = distinct_names(yielding, span, labels and not context.pig)
    return MakeTuple(tuple(found), tuple(item.value for item in items), borrowed=True)


def open_row(context: Context, items: Sequence[Item], span: Span) -> Expr:
    """A tuple of unknown width, whose fields have lost their names and types."""
    env = context.env(span)
    parts: list[Expr] = []
    for spliced, run in groupby(items, lambda item: item.spliced):
        values = tuple(item.value for item in run)
        parts += values if spliced else [MakeTuple(tuple(map(str, range(len(values)))), values)]
    return builtins.concat_open([builtins.as_open(part, env) for part in parts], env)


def distinct_names(items: Sequence[Item], span: Span, labels: bool) -> list[str]:
    """A field with no name goes by its position or, with `labels`, by its expression."""
    taken: set[str] = set()
    for item in items:
        if item.firm and item.name is not None:
            if item.name in taken:
                message = f"there are two fields named `{item.name}`"
                raise reject("duplicate-field", message, item.span or span, "rename one with AS")
            taken.add(item.name)
    found = []
    repeats: Counter[str] = Counter()
    for position, item in enumerate(items):
        name = item.name
        if name is None or (not item.firm and name in taken):
            stem = names.label(item.span) if labels and item.span else ""
            name = stem = stem if stem and names.given(stem) else f"${position}"
            while name in taken:
                repeats[stem] += 1
                name = f"{stem}_{repeats[stem] + 1}"
        taken.add(name)
        found.append(name)
    return found
