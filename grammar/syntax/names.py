"""Which names a statement defines, and which it may refer to."""

from __future__ import annotations

from collections.abc import Iterator

from mrflow.grammar.syntax import statements as s
from mrflow.grammar.syntax.base import Name, Node
from mrflow.grammar.syntax.relations import Latest


def nodes_in(root: object) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        if isinstance(value := waiting.pop(), tuple):
            waiting += reversed(value)
        elif isinstance(value, Node):
            yield value
            waiting += reversed([each for each in vars(value).values() if each])


def defined(statement: object) -> Iterator[Name]:
    """An ASSERT or an EMIT changes what a name stands for, and so counts."""
    match statement:
        case s.Assign(Name() as name) | s.Table(name) | s.Assert(Name() as name):
            yield name
        case s.DefineFunction(name) | s.DefineCommand(name):
            yield name
        case s.Broken(names):
            yield from names
        case s.Split(_, branches):
            yield from (branch.alias for branch in branches)
        case s.EmitBlock(_, body):
            yield from (each.table for each in nodes_in(body) if isinstance(each, s.Emit))
        case s.Repeat(_, statements) | s.RunScript(_, statements, False):
            yield from (name for each in statements for name in defined(each))


def mentioned(statement: object) -> set[str]:
    """Too many, since it cannot tell a field from an alias. `@` stands for itself."""
    root = statement.relation if isinstance(statement, s.Assign) else statement
    found = set()
    for node in nodes_in(root):
        if isinstance(node, Name):
            found |= {node.text, *node.text.split("::")}
        elif isinstance(node, Latest):
            found.add("@")
        else:
            found |= {each for each in vars(node).values() if isinstance(each, str)} - {"@"}
    return found
