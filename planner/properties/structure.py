"""Numbers what each node computes, so that equal work has equal numbers whatever its names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived
from mrflow.runtime.expressions.tree import Column, Expr, substitute, walk


class Structure(NamedTuple):
    rows: int  # Equal for nodes that have the same rows in the same order, columns aside.
    values: Mapping[str, int]  # Among such nodes, equal for columns that have the same values.


class Structures(Derived[Structure]):
    def __init__(self) -> None:
        super().__init__(self._structure)
        self._numbers: dict[Hashable, int] = {}

    def _number(self, *parts: Hashable) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def _structure(self, node: Node, known: Mapping[Node, Structure]) -> Structure:
        inputs = [known[source] for source in node.inputs]
        # The two sides of a join may be one relation, so a column is known by its side too.
        given = {
            name: number if len(inputs) == 1 else self._number("side", side, number)
            for side, each in enumerate(inputs)
            for name, number in each.values.items()
        }

        def value(expr: Expr) -> int:
            if isinstance(expr, Column):
                return given[expr.name]
            read = (e for e in walk(expr) if isinstance(e, Column) and e.name in expr.columns)
            renamed: dict[Expr, Expr] = {e: Column(str(given[e.name]), e.type) for e in read}
            return self._number(substitute(expr, renamed))

        def keys(names: Iterable[str]) -> tuple[int, ...]:
            return tuple(given[name] for name in names)

        def order(by: Iterable[n.SortKey]) -> Hashable:
            return tuple(replace(key, name=str(given[key.name])) for key in by)

        def made_by(*how: Hashable) -> int:
            return self._number(type(node).__name__, *(each.rows for each in inputs), *how)

        match node if node.movable else None:
            case n.Project() as project:
                return Structure(inputs[0].rows, {name: value(e) for name, e in project.columns})
            case n.Filter() as keep:
                return Structure(made_by(value(keep.predicate)), given)
            case n.Sort(within_parts=False) as sort:
                return Structure(made_by(order(sort.keys), sort.parallel, sort.limit), given)
            case n.Join() as join if not join.placement.stated:
                condition = join.condition and value(join.condition)
                on = (keys(join.left_keys), keys(join.right_keys), condition, join.nearest)
                return Structure(made_by(join.how, join.hint, on), given)
            case n.Group() as group if not group.placement.stated:
                rows = made_by(keys(group.keys), order(group.order), group.always_a_row)
                measures = {
                    m.name: self._number(rows, m.aggregate, value(m.argument))
                    for m in group.measures
                }
                return Structure(rows, {key: given[key] for key in group.keys} | measures)
        own = self._number(node)
        return Structure(own, {name: self._number(own, name) for name in node.schema.names})
