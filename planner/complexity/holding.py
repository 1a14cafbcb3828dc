"""A group of a normalized plan in; out, why its reducer must hold all the rows of a key."""

from __future__ import annotations

from mrflow.planner import nodes as n
from mrflow.planner.compiler.jobs import streams
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Plan
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.expressions.bags import BagAppend, BagFilter, BagMap, BagSort, Reduce
from mrflow.runtime.expressions.tree import Call, Column, Expr, MakeTuple, walk


def why_held(group: n.Group, plan: Plan) -> str | None:
    """None if the reducer streams."""
    held = [measure for measure in group.measures if not streams(measure.aggregate)]
    if not held:
        return None
    if not isinstance(held[0].aggregate, Collect):
        return f"{held[0].aggregate} needs all the values of a key at once"
    pending: list[tuple[Node, str]] = [(group, held[0].name)]
    seen, flattened = set(pending), None
    for node, bag in pending:
        for reader in plan.consumers[node]:
            if isinstance(reader, n.Flatten) and reader.bag == bag:
                flattened = reader
                continue
            if reason := _use(reader, bag):
                return reason + _line(reader)
            onward = [(reader, name) for name in _handed_on(reader, bag)]
            pending += [each for each in onward if each not in seen]
            seen.update(onward)
    if flattened is not None:
        return f"the bag is flattened{_line(flattened)}, but is also needed whole"
    return "the script needs the bag of each key"


def _use(reader: Node, bag: str) -> str | None:
    match reader:
        case n.Store():
            return "the bag is stored"
        case n.Keep():
            return "the bag is part of the result"
        case n.Flatten():
            return "the bag goes with each row of another FLATTEN"
        case n.Project() | n.Filter():
            takers = (e for e in reader.expressions if bag in e.columns and not _is_view(e))
            return next((f"{_taker(expr, bag)} takes the whole bag" for expr in takers), None)
        case n.Join() | n.Group() | n.Union() | n.Apply() | n.Repeat():
            kind = "STREAM" if isinstance(reader, n.Apply) else type(reader).__name__.upper()
            return f"the bag goes on into the {kind}"
    return None


def _handed_on(reader: Node, bag: str) -> list[str]:
    if isinstance(reader, n.Project):
        return [name for name, expr in reader.columns if bag in expr.columns]
    return [bag]


def _is_view(expr: Expr) -> bool:
    return isinstance(expr, Column | MakeTuple | BagMap | BagFilter | BagSort)


def _taker(expr: Expr, bag: str) -> str:
    """The function that is given the bag itself."""
    for part in walk(expr):
        if any(_is_view(child) and bag in child.columns for child in part.children):
            if isinstance(part, Call):
                return f"`{part.function.name}`"
            if isinstance(part, BagAppend):
                return f"`{part.name}`"
            if isinstance(part, Reduce):
                return f"`{part.aggregate}`"
    return "an expression"


def _line(node: Node) -> str:
    return f" on line {node.site.line}" if node.site else ""
