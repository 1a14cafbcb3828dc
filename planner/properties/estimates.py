"""Estimates a node's rows and columns from its inputs' statistics. A wrong one only costs time.

A filter is tried on the sample of its input. A join of two sides gives the product of their rows,
divided by the number of values that the key has in the input that it comes from.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

import polars as pl

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived
from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Type
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column, Expr, Literal, all_of, conjuncts

KEPT_BY_A_CONDITION = 0.3  # Where there is nothing to try it on.
FLATTENED = 4
_TEXT_BYTES = 32


class Values(NamedTuple):
    """Of one column."""

    domain: float  # The distinct values that it had at its origin.
    width: float
    origin: Node  # The node that made it.
    origin_rows: float
    twin: Values | None = None  # Of a column that a join has made equal to it.


@frozen
class Estimate:
    rows: float
    columns: Mapping[str, Values]
    sample: pl.DataFrame | None = None  # Has those of the columns that come straight from a LOAD.

    @property
    def bytes(self) -> float:
        return self.rows * max(1, sum(values.width for values in self.columns.values()))

    def distinct(self, names: Iterable[str]) -> float:
        """The different keys among its rows."""
        return min(self.rows, domain([self.columns[name] for name in names]))


def domain(key: Iterable[Values]) -> float:
    """The values that a key can have. Columns of one origin have no more than it had rows."""
    by_origin: dict[Node, list[Values]] = defaultdict(list)
    for values in key:
        by_origin[values.origin].append(values)
    return prod(
        max(1, min(prod(values.domain for values in own), own[0].origin_rows))
        for own in by_origin.values()
    )


def match_chance(pairs: Iterable[tuple[Values, Values]]) -> float:
    """That a row of one side has the same key as a row of the other."""
    by_origins: dict[tuple[Node, Node], list[tuple[Values, Values]]] = defaultdict(list)
    for a, b in pairs:
        by_origins[a.origin, b.origin].append((a, b))
    chance = 1.0
    for same in by_origins.values():
        sides = [domain(side) for side in zip(*same, strict=True)]
        # The parts of a key are seldom independent: the smaller table likely lists all that occur.
        chance /= max(sides) if len(same) == 1 else min(sides)
    return chance


def estimate_of(node: Node, known: Mapping[Node, Estimate | None]) -> Estimate | None:
    """None for a node that depends on an input without statistics."""
    inputs = [estimate for source in node.inputs if (estimate := known[source]) is not None]
    if isinstance(node, n.Load):
        return _loaded(node)
    if not inputs or len(inputs) < len(node.inputs):
        return None
    first = inputs[0]
    match node:
        case n.Project():
            return _projected(node, first)
        case n.Filter():
            return _filtered(node.predicate, first)
        case n.Join():
            return _joined(node, *inputs)
        case n.Group():
            return _with_rest(node, first.distinct(node.keys) if node.keys else 1, first, node.keys)
        case n.Flatten():
            others = set(first.columns) - {node.bag}
            return _with_rest(node, first.rows * FLATTENED, first, others)
        case n.Sort(limit=int(most)) | n.Limit(count=Literal(value=int(most))):
            return replace(first, rows=min(first.rows, most))
        case n.Union():
            return _with_rest(node, sum(each.rows for each in inputs), first, ())
        case n.Apply() | n.Repeat() | n.AfterLoop():
            return None
    return replace(_with_rest(node, first.rows, first, first.columns), sample=first.sample)


def _new(node: Node, type_: Type, rows: float, distinct: float | None = None) -> Values:
    width = 8 if type_.dtype.is_numeric() or type_.dtype.is_temporal() else _TEXT_BYTES
    return Values(rows if distinct is None else distinct, width, node, rows)


def _with_rest(node: Node, rows: float, below: Estimate, kept: Iterable[str]) -> Estimate:
    """Of a node that keeps some columns of its input, and makes the others."""
    made = {f.name: _new(node, f.type, rows) for f in node.schema}
    return Estimate(rows, made | {name: below.columns[name] for name in kept})


def _loaded(node: n.Load) -> Estimate | None:
    if (statistics := node.statistics) is None:
        return None
    rows, columns = statistics.rows, {}
    for field in node.schema:
        if column := statistics.columns.get(field.name):
            columns[field.name] = Values(column.distinct or rows, column.width, node, rows)
        else:
            columns[field.name] = Values(rows, 0, node, rows)  # Nothing reads it.
    return Estimate(rows, columns, statistics.sample)


def _projected(node: n.Project, below: Estimate) -> Estimate:
    columns, sampled = {}, []
    for name, expr in node.columns:
        if isinstance(expr, Column):
            columns[name] = below.columns[expr.name]
            if below.sample is not None and expr.name in below.sample.columns:
                sampled.append(below.sample[expr.name].alias(name))
        else:
            columns[name] = _new(node, expr.type, below.rows, below.distinct(expr.columns))
    return Estimate(below.rows, columns, pl.DataFrame(sampled) if sampled else None)


def is_guessed(node: Node, estimates: Derived[Estimate | None]) -> bool:
    """Whether nothing that is known of its inputs tells how many rows it gives."""
    if isinstance(node, n.Filter) and (below := estimates[node.input]) is not None:
        parts = conjuncts(node.predicate)
        return len(_triable(parts, below.sample)) < len(parts)
    return isinstance(node, n.Flatten) or estimates[node] is None


def _triable(conditions: Iterable[Expr], sample: pl.DataFrame | None) -> tuple[Expr, ...]:
    at_hand = set(sample.columns) if sample is not None and sample.height else set()
    return tuple(c for c in conditions if c.movable and c.columns and c.columns <= at_hand)


def _filtered(predicate: Expr, below: Estimate) -> Estimate:
    sample, parts, columns = below.sample, conjuncts(predicate), dict(below.columns)
    tried = _triable(parts, sample)
    share = KEPT_BY_A_CONDITION ** min(3, len(parts) - len(tried))
    if sample is not None and tried:
        with tallying(Tally()):
            holds = evaluate(sample, {"holds": all_of(tried)}).frame.to_series().cast(pl.Boolean)
        kept = max(0.5, int(holds.sum())) / sample.height
        share, sample = share * kept, sample.filter(holds)
        if len(read := all_of(tried).columns) == 1:  # Then it removes whole values of that column.
            [name] = read
            columns[name] = columns[name]._replace(domain=max(1, columns[name].domain * kept))
    return Estimate(below.rows * share, columns, sample)


def _joined(join: n.Join, left: Estimate, right: Estimate) -> Estimate:
    lefts, rights = _of_one_origin(left, join.left_keys), _of_one_origin(right, join.right_keys)
    chance = match_chance(zip(lefts, rights, strict=True))
    if join.condition is not None and not join.nearest:
        chance *= KEPT_BY_A_CONDITION
    if join.how in ("semi", "anti"):
        matched = min(1, right.distinct(join.right_keys) * chance)
        share = matched if join.how == "semi" else max(1 - matched, KEPT_BY_A_CONDITION)
        return replace(left, rows=left.rows * share)
    rows = left.rows if join.nearest else left.rows * right.rows * chance
    least = {"left": left.rows, "right": right.rows, "full": max(left.rows, right.rows)}
    columns = {**left.columns, **right.columns}
    for a, b in zip(join.left_keys, join.right_keys, strict=True) if join.how == "inner" else ():
        columns[a], columns[b] = (columns[x]._replace(twin=columns[y]) for x, y in ((a, b), (b, a)))
    return Estimate(max(rows, least.get(join.how, 0)), columns)


def _of_one_origin(rows: Estimate, key: tuple[str, ...]) -> list[Values]:
    """The parts of a key, each as its twin if that has the origin of another part."""
    parts = [rows.columns[name] for name in key]
    for at, part in enumerate(parts):
        if part.twin and any(
            other.origin is part.twin.origin for other in parts if other is not part
        ):
            parts[at] = part.twin
    return parts
