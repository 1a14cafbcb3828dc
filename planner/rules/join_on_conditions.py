"""Filters that become part of the join below them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mrflow.planner.nodes import SIDES, Filter, Join, Node, Project, narrowed, passing
from mrflow.planner.properties.facts import Facts
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.tree import Column, Expr, all_of, conjuncts, substitute
from mrflow.runtime.operators.join.conditions import Comparison, comparison

Found = dict[Expr, Comparison]


def join_on_equalities(node: Node, facts: Facts) -> Node:
    """Makes keys of the equalities between the two sides of a CROSS or an inner join.

    Before: Join(cross) -> Filter(a.k == b.k)
    After:  Join(a.k == b.k)
    """

    def with_keys(join: Join, found: Found) -> Join:
        join, pairs = _computed(join, list(found.values()))
        lefts, rights = (tuple(column.name for column in side) for side in zip(*pairs, strict=True))
        return replace(join, left_keys=join.left_keys + lefts, right_keys=join.right_keys + rights)

    return _absorbed(node, facts, lambda join, each: each.operator == "==", with_keys)


def join_on_ranges(node: Node, facts: Facts) -> Node:
    """Has a join search its sorted side for the rows that inequalities allow.

    Before: Join(cross) -> Filter(ip >= lo AND ip <= hi)
    After:  Join(on ip >= lo AND ip <= hi)
    """

    def with_condition(join: Join, found: Found) -> Join:
        join, pairs = _computed(join, list(found.values()))
        parts = [
            substitute(part, {each.own: left, each.other: right})
            for (part, each), (left, right) in zip(found.items(), pairs, strict=True)
        ]
        return replace(join, condition=all_of((*parts, *join.expressions)))

    def pays(join: Join, each: Comparison) -> bool:
        """Not if a key is known to leave a row few matches, as the key of a table does."""
        sides = [(facts.estimates[join.side(side)], join.keys(side)) for side in SIDES]
        unique = any(keys and own and 4 * own.distinct(keys) > own.rows for own, keys in sides)
        return each.operator != "==" and not unique

    return _absorbed(node, facts, pays, with_condition)


def _absorbed(
    node: Node,
    facts: Facts,
    wanted: Callable[[Join, Comparison], bool],
    absorb: Callable[[Join, Found], Join],
) -> Node:
    if not (isinstance(node, Filter) and isinstance(join := node.input, Join)):
        return node
    if join.how != "inner" or join.nearest or join.placement.stated or facts.is_shared(join):
        return node
    if not (node.movable and join.movable):
        return node
    lefts, parts = set(join.left.schema.names), conjuncts(node.predicate)
    found = {p: each for p in parts if (each := comparison(p, lefts)) and wanted(join, each)}
    if not found:
        return node
    new: Node = absorb(join, found)
    if rest := tuple(part for part in parts if part not in found):
        new = replace(node, input=new, predicate=all_of(rest))
    return narrowed(new, node.schema.names)


def _computed(join: Join, found: Sequence[Comparison]) -> tuple[Join, list[tuple[Column, Column]]]:
    """The join with a column for each operand. No column is a key twice."""
    taken, sides, operands = set(join.schema.names), [], []
    for position, side in enumerate(SIDES):
        rows, used, columns = join.side(side), set(join.keys(side)), []
        values = dict(passing(rows))
        for each in found:
            value = (each.own, each.other)[position]
            if not isinstance(value, Column) or (each.operator == "==" and value.name in used):
                name = next(
                    n for i in range(len(taken) + 1) if (n := hidden(f"on{i}")) not in taken
                )
                values[name], value = value, Column(name, value.type)
            taken.add(value.name)
            used.add(value.name)
            columns.append(value)
        operands.append(columns)
        same = len(values) == len(rows.schema.fields)
        sides.append(rows if same else Project(rows, tuple(values.items()), site=join.site))
    return join.with_inputs(sides), list(zip(*operands, strict=True))
