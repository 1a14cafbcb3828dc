"""Filter pushdown."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner import nodes as n
from mrflow.planner.nodes import SIDES, Node, Side, other
from mrflow.planner.normalize.merge_projections import in_terms_of_input, is_free
from mrflow.planner.plan import Plan
from mrflow.runtime.core.types import FLOATS, Scalar
from mrflow.runtime.expressions.tree import Expr, Or, all_of, conjuncts, substitute

Conditions = dict[Expr, Node]  # With the FILTER that each came from.
Passed = dict[int, Expr]  # A condition in terms of some inputs, by their position.


def push_filters(plan: Plan) -> Plan:
    """Drops rows as early as it can, and tells a reader which rows it may skip.

    Before: Load -> Sort(url) -> Filter(ms > 100)
    After:  Load(skipping by ms > 100) -> Filter(ms > 100) -> Sort(url)

    A condition that can fail stays where it is, and none moves below a node that can fail: either
    would change which records are bad. Nor does one move into a node that has other consumers.
    """
    arriving: dict[Node, Conditions] = defaultdict(dict)  # From the node's only consumer.
    before: dict[tuple[Node, int], Conditions] = defaultdict(dict)  # On a shared input.
    after: dict[Node, Conditions] = defaultdict(dict)

    def send(node: Node, passed: Passed, origin: Node) -> None:
        for position, condition in passed.items():
            source = node.inputs[position]
            waiting = before[node, position] if plan.is_shared(source) else arriving[source]
            waiting[condition] = origin

    for node in reversed(plan.nodes):
        own = conjuncts(node.predicate) if isinstance(node, n.Filter) and node.movable else ()
        for condition, origin in (dict.fromkeys(own, node) | arriving[node]).items():
            passed = _through(node, condition) if node.movable else {}
            send(node, passed, origin)
            if not passed:
                after[node][condition] = origin
                send(node, _implied(node, condition) if node.movable else {}, origin)

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        inputs = [_filtered(done[source], before[node, i]) for i, source in enumerate(node.inputs)]
        if isinstance(node, n.Filter) and node.movable:
            return inputs[0]
        new = node.with_inputs(inputs)
        # A claim of order is verified on every row.
        if isinstance(new, n.Load) and after[node] and not new.sorted_by:
            new = replace(new, predicate=all_of(tuple(after[node])))
        return _filtered(new, after[node])

    return plan.rebuilt(build)


def _filtered(node: Node, conditions: Conditions) -> Node:
    if not conditions:
        return node
    origin = next(iter(conditions.values()))
    return n.Filter(node, all_of(tuple(conditions)), site=origin.site, alias=origin.alias)


def _through(node: Node, condition: Expr) -> Passed:
    """Where the condition can be tested instead. Empty if it must be tested on the node's rows."""
    columns = condition.columns
    match node:
        case n.Filter() | n.Sort(limit=None) | n.Union():
            return dict.fromkeys(range(len(node.inputs)), condition)
        case n.Project() if all(is_free(e) for name, e in node.columns if name in columns):
            return {0: in_terms_of_input(condition, node)}
        case n.Flatten() if node.bag not in columns:
            return {0: condition}
        # A scalar of several rows is an error only for a row that reaches it.
        case n.WithScalar() if columns.isdisjoint(node.scalar.schema.names):
            return {0: condition} if _has_one_row_at_most(node.scalar) else {}
        case n.Group() | n.Window() if node.keys and columns <= _exact_keys(node.input, node.keys):
            return {0: condition}
        case n.Join():
            for position, side in enumerate(SIDES):
                # An outer join makes up nulls for the other side, which the condition must see.
                if node.can_stay(side) and columns <= set(node.side(side).schema.names):
                    return {position: condition} | _on_other_keys(node, side, condition)
    return {}


def _on_other_keys(join: n.Join, side: Side, condition: Expr) -> Passed:
    """What holds for the keys of one side holds for those of the rows that match it."""
    this, that = join.side(side), join.side(other(side))
    if not condition.columns <= _exact_keys(this, join.keys(side)):
        return {}
    pairs = zip(join.keys(side), join.keys(other(side)), strict=True)
    renames: dict[Expr, Expr] = {this.column(a): that.column(b) for a, b in pairs}
    return {SIDES.index(other(side)): substitute(condition, renames)}


def _implied(node: Node, condition: Expr) -> Passed:
    """`(a.x AND b.y) OR (a.z AND b.w)` needs the joined row, but implies `a.x OR a.z`."""
    if not (isinstance(node, n.Join) and isinstance(condition, Or)):
        return {}
    implied: Passed = {}
    for position, side in enumerate(SIDES):
        names = set(node.side(side).schema.names)
        cases = [tuple(c for c in conjuncts(o) if c.columns <= names) for o in condition.operands]
        if node.can_stay(side) and all(cases):
            implied[position] = Or(tuple(map(all_of, cases)))
    return implied


def _has_one_row_at_most(node: Node) -> bool:
    while isinstance(node, n.Project | n.Filter | n.WithScalar):
        node = node.input
    return isinstance(node, n.Group) and not node.keys


def _exact_keys(node: Node, keys: tuple[str, ...]) -> set[str]:
    """The keys whose equal values no condition can tell apart, as one can 0.0 and -0.0."""
    fields = node.schema.select(keys)
    return {f.name for f in fields if isinstance(f.type, Scalar) and f.type not in FLOATS}
