"""A type in, its text in one dialect out: for DESCRIBE and for messages."""

from __future__ import annotations

from mrflow.planner.lowering import names
from mrflow.planner.lowering.types import is_open
from mrflow.runtime.core import types
from mrflow.runtime.core.types import (
    STRING,
    UNTYPED,
    Bag,
    Decimal,
    Map,
    OpenTuple,
    Schema,
    Tuple,
    Type,
    Vector,
)

_PIG_NAMES: dict[Type, str] = {
    types.INT32: "int",
    types.FLOAT32: "float",
    STRING: "chararray",
    types.BYTES: "bytearray",
    types.NULL: "bytearray",
}


def describe(alias: str, schema: Schema, pig: bool) -> str:
    if not pig:
        return f"{alias}: {schema}"
    if is_open(schema):
        return f"Schema for {alias} unknown."
    return f"{alias}: {{{_pig_fields(schema)}}}"


def spelled(type_: Type, pig: bool) -> str:
    """A type in the words of a dialect."""
    if not pig:
        return str(type_)
    match type_:
        case Tuple():
            return f"({_pig_fields(type_)})"
        case Vector():
            return str(type_)
        case Bag(OpenTuple()):
            return "{()}"
        case Bag():
            name = f"{type_.row_name}: " if type_.row_name else ""
            return f"{{{name}{spelled(type_.row, pig)}}}"
        case Map(value):
            return "map[]" if value == UNTYPED else f"map[{spelled(value, pig)}]"
        case Decimal():
            return "bigdecimal"
    return _PIG_NAMES.get(type_, str(type_))


def _pig_fields(row: Tuple) -> str:
    return ",".join(
        (f"{f.name}: " if names.given(f.name) else "") + spelled(f.type, True) for f in row
    )
