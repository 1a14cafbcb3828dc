"""A file is not opened if its path or folders fail the filters that follow its LOAD.

So what is wrong inside such a file is no bad record.
"""

from collections.abc import Mapping
from dataclasses import replace

from mrflow.planner.nodes import Filter, Load, Node, Project
from mrflow.planner.plan import Plan
from mrflow.runtime.core.types import BOOLEAN
from mrflow.runtime.expressions.tree import Case, Expr, Literal, all_of, substitute
from mrflow.runtime.io.files.folders import confined
from mrflow.runtime.io.files.input import FileInput

_MOST_STEPS = 16  # Between a LOAD and a filter.


def skip_files(plan: Plan) -> Plan:
    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        if isinstance(node, Load) and isinstance(source := node.source, FileInput):
            names = {*source.keys.names, *filter(None, [source.path_column])}
            columns: dict[Expr, Expr] = {column: column for column in map(node.column, names)}
            if names and (test := _demanded(plan, node, columns, _MOST_STEPS)) is not None:
                return replace(node, source=replace(source, only=test))
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)


def _demanded(plan: Plan, node: Node, columns: dict[Expr, Expr], steps: int) -> Expr | None:
    """What a file has to pass for any consumer to keep a row. `columns` are the file's own."""
    tests, names = [], {name for column in columns for name in column.columns}
    for consumer in plan.consumers[node] if steps and columns else ():
        parts: list[Expr | None] = []
        if isinstance(consumer, Filter):
            own = confined(consumer.predicate, names)
            parts = [
                own and substitute(own, columns),
                _demanded(plan, consumer, columns, steps - 1),
            ]
        elif isinstance(consumer, Project):
            passed: dict[Expr, Expr] = {
                consumer.column(name): substitute(value, columns)
                for name, value in consumer.columns
                if value.movable and value.columns and value.columns <= names
            }
            parts = [_demanded(plan, consumer, passed, steps - 1)]
        if not (known := tuple(part for part in parts if part is not None)):
            return None
        tests.append(all_of(known))
    if len(tests) <= 1:
        return tests[0] if tests else None
    return Case(tuple(tests), (Literal(True, BOOLEAN),) * len(tests), Literal(False, BOOLEAN))
