"""A logical plan as a whole: the DAG of the nodes that some outputs need."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

from mrflow.planner.describe import describe as describe
from mrflow.planner.describe import plan_text
from mrflow.planner.nodes import Keep, Node, Store
from mrflow.planner.spellings import spellings
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import spelling

if TYPE_CHECKING:
    import networkx

T = TypeVar("T")


@frozen
class Plan:
    outputs: tuple[Store | Keep, ...]

    @cached_property
    def nodes(self) -> list[Node]:
        """Each node once, after its inputs."""
        return inputs_first(self.outputs)

    @cached_property
    def consumers(self) -> dict[Node, list[Node]]:
        """A node that reads another twice is listed twice."""
        found: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for source in node.inputs:
                found[source].append(node)
        return found

    @cached_property
    def graph(self) -> networkx.DiGraph[Node]:
        """With an edge from each node to its consumers."""
        import networkx  # It takes as long to import as a small run takes in all.

        return networkx.DiGraph((source, node) for node in self.nodes for source in node.inputs)

    def is_shared(self, node: Node) -> bool:
        return len(self.consumers[node]) > 1

    def rebuilt(self, build: Callable[[Node, Mapping[Node, Node]], Node]) -> Plan:
        """`build` takes each node, inputs first, and what has become of the nodes before it."""
        done: dict[Node, Node] = {}
        for node in self.nodes:
            done[node] = build(node, done)
        outputs = tuple(done[output] for output in self.outputs)
        if outputs == self.outputs:
            return self
        for old, new in zip(self.outputs, outputs, strict=True):
            assert new.schema == old.schema, f"a rewrite changed the columns of {describe(old)}"
        return Plan(tuple(new for new in outputs if isinstance(new, Store | Keep)))

    def __str__(self) -> str:
        with spelling(spellings(self.nodes)):
            return plan_text(self.nodes, self.consumers)


def inputs_first(roots: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """Without recursion, since a script may be thousands of statements long."""
    found: dict[Node, None] = {}
    stack = list(roots)[::-1]
    while stack:
        waiting = [n for n in reversed(stack[-1].inputs) if n not in found and n not in known]
        if waiting:
            stack += waiting
        else:
            found[stack.pop()] = None
    return list(found)


class Derived(Generic[T]):
    """A property of nodes that follows from the same property of their inputs."""

    def __init__(self, derive: Callable[[Node, Mapping[Node, T]], T]) -> None:
        self._derive = derive
        self._known: dict[Node, T] = {}

    def __getitem__(self, node: Node) -> T:
        if node not in self._known:
            for each in inputs_first([node], self._known):
                self._known[each] = self._derive(each, self._known)
        return self._known[node]
