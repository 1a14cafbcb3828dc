"""A schema in, the two hidden files in which Pig records it out."""

import json
from typing import Any

from mrflow.runtime.core.types import (
    DATETIME,
    STRING,
    UNTYPED,
    ZONED,
    Bag,
    Decimal,
    Field,
    Map,
    OpenTuple,
    Schema,
    Tuple,
)
from mrflow.runtime.io.pig.schema import BAG, MAP, SCALARS, SCHEMA_FILE, TUPLE

_CODES = {type_: code for code, type_ in SCALARS.items()}
_CODES[ZONED] = _CODES[DATETIME]
_BIGDECIMAL = next(code for type_, code in _CODES.items() if isinstance(type_, Decimal))


def schema_files(schema: Schema, delimiter: str) -> dict[str, bytes]:
    header = delimiter.join(schema.names) + "\n"
    return {SCHEMA_FILE: json.dumps(_schema(*schema)).encode(), ".pig_header": header.encode()}


def _schema(*fields: Field) -> dict[str, Any]:
    return {"fields": list(map(_field, fields)), "version": 0, "sortKeys": [], "sortKeyOrders": []}


def _field(field: Field) -> dict[str, Any]:
    inside = None
    match type_ := field.type:
        case Tuple():
            code, inside = TUPLE, _schema(*type_)
        case OpenTuple():
            code = TUPLE
        case Bag():
            known = not isinstance(type_.element, OpenTuple)
            code, inside = (
                BAG,
                _schema(Field(type_.row_name or "$0", type_.row)) if known else None,
            )
        case Map():
            code, inside = (
                MAP,
                None if type_.value == UNTYPED else _schema(Field("$0", type_.value)),
            )
        case Decimal():
            code = _BIGDECIMAL
        case _:
            code = _CODES.get(type_, _CODES[STRING])
    name = None if field.name.startswith("$") else field.name
    return {"name": name, "type": code, "description": None, "schema": inside}
