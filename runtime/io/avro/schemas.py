"""Avro's schemas to our types, and ours to Avro's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import Bag, Decimal, Map, OpenTuple, Schema, Tuple, Type
from mrflow.runtime.io.dtypes import WIDER, storable

_PRIMITIVES: dict[str, Type] = {
    "null": types.NULL,
    "boolean": types.BOOLEAN,
    "int": types.INT32,
    "long": types.LONG,
    "float": types.FLOAT32,
    "double": types.DOUBLE,
    "bytes": types.BYTES,
    "string": types.STRING,
}
_LOGICAL: dict[tuple[str, str], Type] = {
    ("int", "date"): types.DATE,
    ("long", "timestamp-micros"): types.DATETIME,
    ("long", "timestamp-millis"): types.DATETIME,
    ("long", "local-timestamp-micros"): types.DATETIME,
    ("long", "local-timestamp-millis"): types.DATETIME,
}
_WRITTEN: dict[Type, Any] = {
    **{type_: name for name, type_ in _PRIMITIVES.items()},
    types.UNTYPED: "string",
    types.JSON: {"type": "string", "logicalType": "json"},
    types.DATE: {"type": "int", "logicalType": "date"},
    types.DATETIME: {"type": "long", "logicalType": "timestamp-micros"},
}
_MOST_NODES = 100_000  # Named types can make a short schema spell an enormous one.


class Translated(NamedTuple):
    type: Type
    decoded: Type  # Of the values that a decoder gives, in which the text of JSON is a string.


class Translator:
    """Reads one schema, and takes from it the logical types that we read as their plain ones."""

    def __init__(self, pig: bool) -> None:
        self._wider = {} if pig else WIDER
        self._named: dict[str, Any] = {}
        self._open: list[str] = []
        self._nodes = count()

    def translate(self, schema: Any, space: str = "") -> Translated:
        if next(self._nodes) > _MOST_NODES:
            raise ValueError("its schema is too large")
        if isinstance(schema, list):
            return self._union([self.translate(branch, space) for branch in schema])
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return self._same(_PRIMITIVES[schema])
            name = next(each for each in (f"{space}.{schema}", schema) if each in self._named)
            # A type that holds itself has no fixed depth.
            inner = self._named[name], name.rpartition(".")[0]
            return self._same(types.JSON) if name in self._open else self.translate(*inner)
        kind = schema["type"]
        if kind in ("record", "error", "enum", "fixed"):
            name = schema["name"]
            name = name if "." in name else f"{schema.get('namespace', space) or ''}.{name}"
            self._named[name := name.lstrip(".")] = schema
            if "fields" in schema:
                return self._record(schema, name)
        if kind == "array":
            return Translated(*map(Bag, self.translate(schema["items"], space)))
        if kind == "map":
            return Translated(*map(Map, self.translate(schema["values"], space)))
        return self._scalar(schema, kind) if isinstance(kind, str) else self.translate(kind, space)

    def _record(self, schema: Any, name: str) -> Translated:
        self._open.append(name)
        space = name.rpartition(".")[0]
        fields = {each["name"]: self.translate(each["type"], space) for each in schema["fields"]}
        self._open.pop()
        return Translated(*(Tuple.of((n, both[i]) for n, both in fields.items()) for i in (0, 1)))

    def _scalar(self, schema: Any, kind: str) -> Translated:
        logical = schema.get("logicalType", "")
        if (kind, logical) in _LOGICAL:
            return self._same(_LOGICAL[kind, logical])
        if logical == "decimal" and 0 <= schema.get("scale", 0) <= schema["precision"] <= 38:
            return self._same(Decimal(schema["precision"], schema.get("scale", 0)))
        if (kind, logical) == ("string", "json"):
            return Translated(types.JSON, types.STRING)
        schema.pop("logicalType", None)
        return self.translate({"enum": "string", "fixed": "bytes"}.get(kind, kind))

    def _union(self, branches: list[Translated]) -> Translated:
        kinds = {branch for branch in branches if branch.type != types.NULL}
        if len(kinds) <= 1:
            return kinds.pop() if kinds else self._same(types.NULL)
        found = {branch.type for branch in kinds}
        widest = (wide for narrow, wide in WIDER.items() if found == {narrow, wide})
        return self._same(next(widest, types.JSON))

    def _same(self, type_: Type) -> Translated:
        type_ = self._wider.get(type_, type_)
        return Translated(type_, type_)


def is_flat(schema: Any) -> bool:
    """Whether Polars reads and writes it: a record of plain values, each of which may be null."""

    def is_plain(field: Any) -> bool:
        if isinstance(field, list):
            return len(field) == 2 and "null" in field and is_plain(field[field[0] == "null"])
        if isinstance(field, dict):
            logical = field.get("logicalType")
            return is_plain(field["type"]) and (not logical or (field["type"], logical) in _LOGICAL)
        return field in _PRIMITIVES and field != "null"

    fields = schema.get("fields") if isinstance(schema, dict) else None
    return bool(fields and all(is_plain(field["type"]) for field in fields))


def avro_schema(schema: Schema) -> Any:
    """In which every value may be null."""
    return _written(storable(schema), (f"Row{n or ''}" for n in count()))


def _written(type_: Type, names: Iterator[str]) -> Any:
    def nullable(inner: Type) -> Any:
        return "null" if inner == types.NULL else ["null", _written(inner, names)]

    match type_:
        case Tuple():
            name = next(names)
            fields = [
                {"name": _name(f.name), "type": nullable(f.type), "default": None} for f in type_
            ]
            return {"type": "record", "name": name, "fields": fields}
        case Bag() | OpenTuple():
            return {"type": "array", "items": nullable(type_.element)}
        case Map():
            return {"type": "map", "values": nullable(type_.value)}
        case Decimal(precision, scale):
            return {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": precision,
                "scale": scale,
            }
    return _WRITTEN[type_]


def avro_name(name: str) -> str:
    """Pig's `a::x` and `$0` have no other spelling."""
    return re.sub(r"^\$(?=[0-9]+$)", "pig_", name.replace("::", "__"))


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", avro_name(name)):
        hint = "its names have only ASCII letters, digits and `_`; rename it with AS"
        raise BindError(f"Avro cannot name a field `{name}`", hint)
    return avro_name(name)
