"""What a rule may ask about the nodes of a plan that is being rewritten."""

from collections.abc import Callable, Mapping

from mrflow.planner.kept import Segments
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Derived, Plan, describe
from mrflow.planner.properties.loops import innermost, loops_of
from mrflow.planner.properties.sizes import Sizes
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.operators.join.adaptive import BROADCAST_BYTES


@frozen
class Tuning:
    disabled: frozenset[str] = frozenset()  # Names of rules.
    memory: int = 256 << 20  # Bytes that one task may use.
    # Runs a part of the plan, ahead of the rest. Without it, planning computes nothing.
    compute: Callable[[Plan], Segments] | None = None

    @property
    def broadcast_limit(self) -> int:
        return min(BROADCAST_BYTES, self.memory // 6)


class Facts:
    def __init__(self, plan: Plan, tuning: Tuning) -> None:
        self.tuning = tuning
        self.sizes = Sizes(plan)
        self.estimates = self.sizes.estimates
        self._loops = Derived(loops_of)
        self._uses = {node: len(consumers) for node, consumers in plan.consumers.items()}

    def is_shared(self, node: Node) -> bool:
        return self._uses.get(node, 1) > 1

    def loop(self, node: Node) -> int:
        return innermost(self._loops[node])

    def replaced(self, old: Node, new: Node) -> None:
        """The consumers of `old` now read `new`, which may be a node that `old` read."""
        if new is not old:
            self._uses[new] = self._uses.get(new, 1) - 1 + self._uses.get(old, 1)


def rewrite(plan: Plan, rule: Callable[[Node, Facts], Node], tuning: Tuning) -> Plan:
    """Applies a rule to every node, inputs first. A rule may not change a node's columns."""
    facts = Facts(plan, tuning)

    def build(old: Node, done: Mapping[Node, Node]) -> Node:
        node = old.map_inputs(done.__getitem__)
        facts.replaced(old, node)
        new = rule(node, facts)
        assert new.schema == old.schema, f"{rule.__name__} changed the columns of {describe(old)}"
        facts.replaced(node, new)
        return new

    return plan.rebuilt(build)
