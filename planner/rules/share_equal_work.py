"""Common subplans."""

from collections import defaultdict
from collections.abc import Mapping

from mrflow.planner.nodes import Group, Join, Node, Project, Sort
from mrflow.planner.plan import Plan
from mrflow.planner.properties.structure import Structures


def share_equal_work(plan: Plan) -> Plan:
    """Computes once a group, join or sort that the script spells twice, as a macro makes it do."""
    costly = [node for node in plan.nodes if isinstance(node, Group | Join | Sort)]
    if len(costly) < 2:
        return plan
    structures = Structures()
    earlier: dict[int, list[Node]] = defaultdict(list)

    def build(node: Node, done: Mapping[Node, Node]) -> Node:
        if isinstance(node, Group | Join | Sort):
            rows, values = structures[node]
            for twin in earlier[rows]:
                names = {structures[twin].values[name]: name for name in twin.schema.names}
                if all(values[name] in names for name in node.schema.names):
                    shared = done[twin]
                    columns = ((c, shared.column(names[values[c]])) for c in node.schema.names)
                    copy = Project(shared, tuple(columns), site=node.site, alias=node.alias)
                    return copy.noting("the same rows are computed once")
            earlier[rows].append(node)
        return node.map_inputs(done.__getitem__)

    return plan.rebuilt(build)
