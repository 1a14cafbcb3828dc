"""What may come next at a position in a script: paths, fields, aliases, functions and keywords."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from mrflow.runtime import functions
from mrflow.runtime.core.types import Bag, Schema, Tuple
from mrflow.runtime.io.loaders import LOADERS
from mrflow.runtime.io.storers import STORERS
from mrflow.tools.highlighting import keywords

_CLOSED = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^'\\\n]|\\.)*'", re.DOTALL)
_AFTER_AN_OPERATOR = re.compile(
    r"\b(FILTER|FOREACH|GROUP|COGROUP|JOIN|CROSS|UNION|ORDER|LIMIT|SAMPLE|DISTINCT|RANK|DUMP"
    r"|DESCRIBE|EXPLAIN|ILLUSTRATE|STORE|SPLIT|ASSERT|STREAM|CUBE|PIVOT|UNPIVOT)\s+$",
    re.IGNORECASE,
)
_MOST_PATHS = 500


class Completion(NamedTuple):
    text: str
    kind: str  # "path", "field", "alias", "function", "format" or "keyword".
    detail: str = ""
    typed: int = 0  # How many characters before the cursor it replaces.


def completions(
    before: str,
    aliases: Iterable[str],
    schema_of: Callable[[str], Schema | None],
    others: Iterable[str] = (),
    pig: bool = False,
) -> list[Completion]:
    """`before` is the text up to the cursor, and `others` are the script's own functions."""
    plain = _CLOSED.sub(lambda found: "''" if found[0][0] == "'" else " ", before)
    if (line := plain.rpartition("\n")[2].replace("''", "")).count("'"):
        return list(_paths(line.rpartition("'")[2]))
    word = re.findall(r"[\w:]*$", plain[-200:])[0].lstrip(":")
    head = plain[: len(plain) - len(word)]
    found = _candidates(_statement(head), list(aliases), schema_of, others, pig)
    unique = {each.text: each for each in reversed(list(found))}
    wanted = (
        e for e in reversed(unique.values()) if e.text.strip('"').lower().startswith(word.lower())
    )
    return [each._replace(typed=len(word)) for each in wanted]


def _statement(text: str) -> str:
    """The last one, with the blocks that are still open."""
    depth = start = 0
    for mark in re.finditer(r"[;{}]", text):
        depth = max(0, depth + {"{": 1, "}": -1, ";": 0}[mark[0]])
        start = mark.end() if not depth and mark[0] == ";" else start
    return text[start:]


def _candidates(
    statement: str,
    aliases: list[str],
    schema_of: Callable[[str], Schema | None],
    others: Iterable[str],
    pig: bool,
) -> Iterator[Completion]:
    if re.search(r"\bUSING\s+$", statement, re.IGNORECASE):
        registry = STORERS if re.match(r"\s*STORE\b", statement, re.IGNORECASE) else LOADERS
        yield from (Completion(each.name, "format") for each in registry.formats)
        return
    if not _AFTER_AN_OPERATOR.search(statement):
        words = dict.fromkeys(re.findall(r"\w+", re.sub(r"^\s*\w+\s*=", "", statement)))
        schemas = {word: found for word in words if word in aliases and (found := schema_of(word))}
        if owner := re.search(r"(\w+)\.$", statement[-200:]):
            yield from _fields(_inside(owner[1], schemas))
            return
        for schema in schemas.values():
            yield from _fields(schema)
    yield from (Completion(alias, "alias") for alias in aliases)
    if not _AFTER_AN_OPERATOR.search(statement):
        yield from (Completion(name, "function") for name in (*others, *functions.names(pig)))
        yield from (Completion(word, "keyword") for word in keywords())


def _inside(owner: str, schemas: dict[str, Schema]) -> Schema:
    for field in (field for schema in schemas.values() for field in schema):
        if field.name.rpartition("::")[2] == owner and isinstance(field.type, Bag | Tuple):
            return Schema((field.type.row if isinstance(field.type, Bag) else field.type).fields)
    return schemas.get(owner) or Schema(())


def _fields(schema: Schema) -> Iterator[Completion]:
    short = [field.name.rpartition("::")[2] for field in schema]
    for field, own in zip(schema, short, strict=True):
        name = own if short.count(own) == 1 else field.name
        plain = re.fullmatch(r"(?!\d)\w+(::\w+)*|\$\d+", name)
        quoted = '"{}"'.format(name.replace('"', '""').replace("$", r"\$"))
        yield Completion(name if plain else quoted, "field", str(field.type))


def _paths(typed: str) -> Iterator[Completion]:
    folder, start = os.path.split(typed)
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        found = [e for e in entries if e.name.startswith(start) and (start or e.name[0] != ".")]
        for entry in sorted(found, key=lambda each: each.name)[:_MOST_PATHS]:
            name = re.sub(r"['\\$]", r"\\\g<0>", entry.name)
            yield Completion(name + "/" * entry.is_dir(), "path", "", len(start))
