"""Nodes and plans as text. The same plan always prints the same way."""

from collections.abc import Iterable, Mapping, Sequence

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.runtime.data.batches import shown
from mrflow.runtime.operators.rowwise import columns_text, named


def plan_text(nodes: Sequence[Node], consumers: Mapping[Node, Sequence[Node]]) -> str:
    """Chains of nodes, each chain under a number by which later ones refer to it."""
    chains: list[list[Node]] = []
    chain_of: dict[Node, int] = {}
    for node in nodes:
        if len(node.inputs) == 1 and len(consumers[node.inputs[0]]) == 1:
            chain_of[node] = chain_of[node.inputs[0]]
            chains[chain_of[node]].append(node)
        else:
            chain_of[node] = len(chains)
            chains.append([node])
    lines = []
    for number, chain in enumerate(chains, 1):
        sources = ", ".join(f"[{chain_of[source] + 1}]" for source in chain[0].inputs)
        head = f"[{number}] " if len(chains) > 1 else ""
        for node in chain:
            first = f"{head}{sources} -> " if sources else head
            lines.append((first if node is chain[0] else " " * len(head) + "-> ") + describe(node))
            lines += [f"{' ' * len(head)}     # {note}" for note in node.notes]
    return "\n".join(lines)


def describe(node: Node) -> str:
    return f"{type(node).__name__}({_details(node)})".removesuffix("()")


def _details(node: Node) -> str:
    match node:
        case n.Load():
            return _list(
                f"{node.source}: {_names(node.schema.names)}" if node.pruned else node.source,
                node.sorted_by and f"sorted by {_names(node.sorted_by)}",
                node.predicate and f"skipping by {node.predicate}",
            )
        case n.Project():
            return columns_text(node.columns)
        case n.Filter():
            return str(node.predicate)
        case n.Flatten():
            return shown(node.bag)
        case n.WithScalar():
            return _names(node.scalar.schema.names)
        case n.Apply():
            return str(node.step)
        case n.Group():
            return _list(
                _names(node.keys) or "ALL",
                ", ".join(named(str(m), m.name) for m in node.measures),
                node.order and f"in order of {', '.join(map(str, node.order))}",
                _placement(node.placement),
            )
        case n.Join():
            pairs = zip(node.left_keys, node.right_keys, strict=True)
            return _list(
                node.how if node.left_keys or node.condition else "cross",
                ", ".join(f"{shown(left)} == {shown(right)}" for left, right in pairs),
                node.condition and f"{'nearest' if node.nearest else 'on'} {node.condition}",
                _placement(node.placement),
            )
        case n.Sort():
            return _list(
                ", ".join(map(str, node.keys)),
                node.within_parts and "within parts",
                node.limit is not None and f"first {node.limit}",
                node.parallel and f"parallel {node.parallel}",
            )
        case n.Limit():
            return str(node.count)
        case n.Rank():
            return _list(shown(node.name), _names(node.ties), node.dense and "dense")
        case n.Window():
            return _list(
                _names(node.keys) or "ALL",
                node.order and f"in order of {', '.join(map(str, node.order))}",
                ", ".join(map(str, node.calls)),
                node.limit is not None and f"first {node.limit}",
            )
        case n.Carried():
            return _names(node.schema.names)
        case n.Repeat():
            return _list(f"{node.limit} rounds", node.until and "until done")
        case n.AfterLoop():
            return node.alias or str(node.index)
        case n.Store():
            return str(node.output)
    return ""


def _placement(placement: n.Placement) -> str:
    return _list(
        placement.parallel and f"parallel {placement.parallel}",
        placement.chooser and f"partition by {placement.chooser}",
        placement.keys and f"partition by {_names(placement.keys)}",
    )


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(shown, names))


def _list(*parts: object) -> str:
    return "; ".join(str(part) for part in parts if part)
