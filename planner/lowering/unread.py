"""What a registered Python file offers, as far as that shows without running it."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import NamedTuple

from mrflow.grammar.source import Source, Span
from mrflow.runtime.core.errors import BindError

_TYPES = {
    "int": "long",
    "float": "double",
    "str": "string",
    "bool": "boolean",
    **{name: name for name in ("bytes", "date", "datetime")},
}


class Unread(NamedTuple):
    """A function or a class."""

    returns: str | None  # As a script spells it, if it is a plain function whose type shows.
    place: Span


def outline(path: Path) -> dict[str, Unread]:
    try:
        source = Source.read(path)
        module = ast.parse(source.text, str(path))
    except (OSError, ValueError, SyntaxError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BindError(f"cannot read '{path.name}': {cause}") from None
    lines, found = source.text.split("\n"), {}
    for each in module.body:
        at = sum(len(line) + 1 for line in lines[: each.lineno - 1])
        match each:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                found[name] = Unread(_returns(each), Span(source, at, at))
            case ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                found[name] = Unread(None, Span(source, at, at))
            case ast.ImportFrom(names=names):
                found |= {n.asname or n.name: Unread(None, Span(source, at, at)) for n in names}
    return {name: each for name, each in found.items() if not name.startswith("_")}


def _returns(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str | None:
    for decorator in function.decorator_list:
        for keyword in decorator.keywords if isinstance(decorator, ast.Call) else ():
            if keyword.arg == "returns":
                stated = keyword.value.value if isinstance(keyword.value, ast.Constant) else None
                return stated if isinstance(stated, str) else None
        if "udf" not in ast.unparse(decorator):
            return None
    written = ast.unparse(function.returns) if function.returns else ""
    return _TYPES.get(written.removesuffix(" | None"))
