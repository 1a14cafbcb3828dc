"""Writes the function reference from the declarations of the builtins.

`python -m mrflow.runtime.functions.reference > docs/functions.md` brings the page up to date.
"""

import inspect
import re
import sys
from itertools import groupby

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.functions.catalog import MODULES, everything
from mrflow.runtime.functions.declare import Builtin

_EXAMPLE = re.compile(r"^(mrf|pig)> (.*)\n(.*)\n?", re.MULTILINE)
_OPENING = """\
# Functions

<!-- Generated from the declarations: python -m mrflow.runtime.functions.reference -->

Names take any case, and every function serves both dialects unless it says otherwise. A null
argument gives null unless the function says otherwise. Numbers widen to the type that a function
needs, but never turn into strings without a cast. Each example shows an expression in one dialect,
then its value. [Operators and casts](operators.md) have a page of their own.
"""


@frozen
class Example:
    pig: bool
    expression: str
    value: str


def examples(declared: Builtin) -> list[Example]:
    found = _EXAMPLE.findall(f"{inspect.getdoc(declared.source)}\n")
    return [Example(dialect == "pig", expression, value) for dialect, expression, value in found]


def page() -> str:
    def module_of(declared: Builtin) -> int:
        return MODULES.index(declared.source.__module__.removeprefix(f"{__package__}."))

    index, body = ["| Section | Functions |", "|---|---|"], []
    for number, group in groupby(sorted(everything(), key=module_of), module_of):
        members = list(group)
        about = inspect.getdoc(sys.modules[f"{__package__}.{MODULES[number]}"]) or ""
        title, _, introduction = about.partition("\n\n")
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        listed = dict.fromkeys(name for member in members for name in member.names)
        index.append(f"| [{title}](#{anchor}) | {' '.join(f'`{name}`' for name in listed)} |")
        body += [f"## {title}", introduction, *map(_entry, members)]
    return "\n\n".join(filter(None, [_OPENING.strip(), "\n".join(index), *body])) + "\n"


def _entry(declared: Builtin) -> str:
    text = _EXAMPLE.sub("", f"{inspect.getdoc(declared.source)}\n").strip()
    if others := declared.names[1:]:
        text += f"\nAlso called {' or '.join(f'`{name}`' for name in others)}."
    only = {None: "", "mrf": " in .mrf", "pig": " in Pig"}[declared.dialect]
    shown = "".join(
        f"{'pig' if example.pig else 'mrf'}> {example.expression}\n{example.value}\n"
        for example in examples(declared)
    )
    return f"### `{declared.signature}`{only}\n\n{text}\n\n```text\n{shown}```"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
