"""The nodes of a plan in; out, the script's own words for the columns that we made up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from string import digits

from mrflow.planner import nodes as n
from mrflow.runtime.data.batches import is_hidden, shown, spelling
from mrflow.runtime.expressions.bags import EachElement
from mrflow.runtime.expressions.tree import Column, walk

_LONGEST = 48


def spellings(nodes: Sequence[n.Node]) -> dict[str, str]:
    """A column goes by the name that the script later gives it, or else by what computes it."""
    made = list(dict.fromkeys(each for node in nodes for each in _made(node)))
    times = Counter(name for name, _ in made)
    words: dict[str, str] = {}
    for name, value in reversed(made):
        later = words.get(name) if is_hidden(name) else name
        if not isinstance(value, Column) or later is None or later == "group":
            continue
        if is_hidden(value.name) and times[value.name] == 1:
            words[value.name] = later
    with spelling(words):
        for name, value in made:
            if is_hidden(name) and name not in words:
                text = str(value)
                words[name] = text if times[name] == 1 and len(text) <= _LONGEST else _stem(name)
    return words


def _stem(name: str) -> str:
    return shown(name).lstrip("#").rstrip(digits)


def _made(node: n.Node) -> Iterator[tuple[str, object]]:
    for expr in walk(*node.expressions):
        if isinstance(expr, EachElement):
            inner = any(isinstance(each, EachElement) for each in walk(*expr.children[1:]))
            yield expr.variable, "outer" if inner else "row"
    match node:
        case n.Load():
            yield from ((name, "row") for name in node.schema.names)
        case n.Project():
            yield from ((name, e) for name, e in node.columns if e != Column(name, e.type))
        case n.Group():
            yield from ((measure.name, measure) for measure in node.measures)
        case n.Window():
            yield from ((call.name, call.function) for call in node.calls)
        case n.Rank():
            yield node.name, "rank"
