"""Describes each stage of a program, and digests all that its results depend on."""

import dataclasses
import sys
import types
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import polars as pl
from xxhash import xxh3_128_hexdigest

from mrflow.runtime.core.errors import Error
from mrflow.runtime.core.frozen import UNHASHED
from mrflow.runtime.data.batches import Site
from mrflow.runtime.fs import storage
from mrflow.runtime.io.base import Input
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Program, Stage, Step

_CODE = ("mrflow.runtime.udf.code", "Code")  # By name, since most runs never import it.
_PLAIN = (type(None), bool, int, float, str, bytes, range)
Digests = dict[int, tuple[object, str]]  # By id. The value is kept so that its id is.


def outline(program: Program) -> list[dict[str, Any]]:
    return [
        {
            "name": stage.name,
            "job": stage.job,
            "phase": stage.phase,
            "source": storage.redacted(str(stage.source)),
            "steps": [_step(step) for step in stage.pipeline.walk()],
            "reads": list(stage.reads),
            "writes": list(stage.writes),
            "loops": [loop.name for loop in loops],
            "limits": [loop.limit for loop in loops],
            **_place(stage.source.place),
        }
        for stage, loops in stages_in(program.parts)
    ]


def _step(step: Step) -> dict[str, Any]:
    return {"text": storage.redacted(str(step)), **_place(step.site)}


def _place(site: Site | None) -> dict[str, Any]:
    return {"script": site and site.script, "line": site and site.line}


def fingerprints(program: Program) -> dict[str, dict[str, Any]]:
    """For each stage's name: a digest of its plan, and one of each function and input in it."""
    found, known, plain = {}, dict[int, str](), Digests()
    for stage, loops in stages_in(program.parts):
        digester = Digester(plain)
        around = [(loop.name, loop.carries, loop.limit, loop.until) for loop in loops]
        plan = digester.digest((stage, around))
        inputs: dict[str, str] = {}
        for each in digester.inputs:
            if id(each) not in known:
                known[id(each)] = _contents(each)
            name = storage.redacted(str(each))
            inputs[name] = hashed(inputs.get(name, "") + known[id(each)])
        found[stage.name] = {"plan": plan, "code": digester.code, "inputs": inputs}
    return found


def codes_in(stage: Stage) -> list[Any]:
    """The `Code` of each of the user's functions in it."""
    if _CODE[0] not in sys.modules:
        return []
    digester = Digester()
    digester.digest(stage)
    return digester.codes


def is_code(value: object) -> bool:
    """Whether it is the `Code` of a user's function, found without importing that class."""
    return (type(value).__module__, type(value).__name__) == _CODE


def _contents(source: Input) -> str:
    with suppress(Error, OSError):  # It is reported when the input is read.
        return source.fingerprint()
    return "unreadable"


class Digester:
    """Equal plans digest alike in any process, which their pickles do not.

    A value that it cannot see through may digest differently each time. That only costs a resume
    the stage's earlier work.
    """

    def __init__(self, plain: Digests | None = None) -> None:
        """Digesters may share what they know of `plain` values, which hold no input or code."""
        self._plain = Digests() if plain is None else plain
        self._finds = 0  # Goes up with each visit to a value that is not plain.
        self.code: dict[str, str] = {}
        self.codes: list[Any] = []
        self.inputs: list[Input] = []
        self._seen = Digests()

    def digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return hex(value) if type(value) is int else repr(value)
        if seen := self._plain.get(id(value)):
            return seen[1]
        if seen := self._seen.get(id(value)):
            self._finds += 1
            return seen[1]
        self._seen[id(value)], before = (value, "cycle"), self._finds
        parts = [self.digest(part) for part in self._parts(value)]
        parts = sorted(parts) if isinstance(value, Set) else parts
        digest = hashed(repr((type(value).__name__, parts)))
        (self._plain if self._finds == before else self._seen)[id(value)] = (value, digest)
        return digest

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, tuple | list | Set):
            return list(value)
        if isinstance(value, Site):  # Moving a statement to another line changes no result.
            return []
        if isinstance(value, Input):
            self._finds += 1
            self.inputs.append(value)
            return [str(value), value.schema]
        if is_code(value):
            self.code[value.name] = hashed(self.code.get(value.name, "") + value.fingerprint)
            self._finds += 1
            self.codes.append(value)
            return [value.name]
        if isinstance(value, type | types.ModuleType):
            return [getattr(value, "__module__", None), value.__name__]
        if dataclasses.is_dataclass(value):
            counted = (f for f in dataclasses.fields(value) if f.metadata != UNHASHED)
            return [kind, *(getattr(value, f.name, None) for f in counted)]
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, types.FunctionType):
            where = (value.__module__, value.__qualname__, value.__code__.co_firstlineno)
            return [*where, value.__defaults__, value.__kwdefaults__, value.__closure__]
        if isinstance(value, types.CellType):
            with suppress(ValueError):
                return [value.cell_contents]
            return []
        if isinstance(value, pl.DataType):
            return [repr(value)]
        return _state(value)


def _state(value: Any) -> list[Any]:
    """What `pickle` would save of it."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return [repr(value)]
    if isinstance(reduced, str):
        return [reduced]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def hashed(text: str) -> str:
    return xxh3_128_hexdigest(text.encode(errors="backslashreplace"))
