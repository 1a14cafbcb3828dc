"""Help on a function, a statement or a format, from its own declaration."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from mrflow.errors import UsageError
from mrflow.grammar.diagnostics import suggestion
from mrflow.planner.lowering import plugins
from mrflow.runtime.functions.catalog import everything
from mrflow.runtime.io.loaders import LOADERS
from mrflow.runtime.io.options import Format, Registry
from mrflow.runtime.io.storers import STORERS
from mrflow.tools.statements import ALSO, STATEMENTS

_WIDTH = 100


class Topic(NamedTuple):
    names: tuple[str, ...]
    kind: str
    form: str
    text: str

    def __str__(self) -> str:
        return f"{self.form}\n\n{self.text}".rstrip()

    @property
    def summary(self) -> str:
        first = re.split(r"(?<=\.)\s|\n\n", self.text)[0]
        return textwrap.shorten(f"{self.names[0]} ({self.kind}): {first}", _WIDTH, placeholder="..")


def named(name: str) -> list[Topic]:
    wanted = name.upper().removesuffix("()")
    found = [topic for topic in _of_language() if wanted in map(str.upper, topic.names)]
    for registry in (LOADERS, STORERS):
        found += [_format(registry, f) for f in registry.formats if f.name.upper() == wanted]
    return found


def help_on(words: str) -> str:
    """The topics of that name, or else a line for each that has all of the words."""
    if not words:
        return _index()
    if found := named(words):
        return "\n\n".join(map(str, found))
    topics, parts = list(_all()), words.lower().split()
    found = [t for t in topics if all(part in f"{t.names} {t}".lower() for part in parts)]
    if not found:
        hint = suggestion(words, (name for topic in topics for name in topic.names))
        raise UsageError(f"there is no help on `{words}`", hint or "`mrflow help` lists the topics")
    found.sort(key=lambda topic: not any(parts[0] in name.lower() for name in topic.names))
    return "\n".join(dict.fromkeys(topic.summary for topic in found))


def _index() -> str:
    kinds: dict[str, dict[str, None]] = {}
    for topic in _all():
        kinds.setdefault(topic.kind, {})[topic.names[0]] = None
    lists = (
        f"{kind.capitalize()}s:\n{_filled(' '.join(sorted(names)), '  ')}"
        for kind, names in kinds.items()
    )
    return "\n\n".join([*lists, "`help NAME` shows one of them, and `help WORDS` searches."])


def _all() -> Iterator[Topic]:
    yield from _of_language()
    for registry in (LOADERS, STORERS):
        yield from (_format(registry, each) for each in registry.formats)


@cache
def _of_language() -> list[Topic]:
    found = []
    for name, (form, text, example) in STATEMENTS.items():
        names = (name, *(other for other, meant in ALSO.items() if meant == name))
        found.append(Topic(names, "statement", form, _with_example(_filled(text), example)))
    for each in everything():
        only = {None: "", "mrf": "    (in .mrf)", "pig": "    (in Pig)"}[each.dialect]
        found.append(Topic(each.names, "function", each.signature + only, _doc(each.source)))
    for kind in ("function", "loader", "storer"):
        for name, (offer, *_) in plugins.offered(kind).items():
            found.append(Topic((name,), kind, f"{name}(..)", f"The plug-in `{offer.value}`."))
    return found


def _format(registry: Registry[Any], format: Format) -> Topic:
    function = registry.function(format)
    options = [
        each.name if each.default is each.empty else f"{each.name}={_spelled(each.default)}"
        for each in list(inspect.signature(function).parameters.values())[1:]
    ]
    needed = ", ".join(option for option in options if "=" not in option)
    path = f"'data{format.extensions[0] if format.extensions else ''}'"
    statement = f"a = LOAD {path}" if registry is LOADERS else f"STORE a INTO {path}"
    form = _filled(f"{format.name}({', '.join([*options, *registry.common])})", after="    ")
    text = _doc(function) or f"A {registry.kind}."
    if format.extensions:
        text += f"\nIt is the {registry.kind} of {', '.join(format.extensions)} files."
    example = f"{statement} USING {format.name}({needed});"
    return Topic((format.name,), registry.kind, form, _with_example(text, example))


def _spelled(value: object) -> str:
    return {"None": "null", "True": "true", "False": "false"}.get(repr(value), repr(value))


def _doc(thing: object) -> str:
    return inspect.getdoc(thing) or ""


def _with_example(text: str, example: str) -> str:
    return f"{text}\n\n{textwrap.indent(example, '    ')}"


def _filled(text: str, indent: str = "", after: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent + after)
