"""The `.pig_schema` file beside Pig's data in, the schema that it records out."""

import json
from typing import Any

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import Bag, Map, OpenTuple, Schema, Type
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.listing import NoSuchInput, is_pipe
from mrflow.runtime.functions.numeric import BIGDECIMAL
from mrflow.runtime.io.load import Load

SCHEMA_FILE = ".pig_schema"
SCALARS: dict[int, Type] = {
    5: types.BOOLEAN,
    10: types.INT32,
    15: types.LONG,
    20: types.FLOAT32,
    25: types.DOUBLE,
    30: types.DATETIME,
    50: types.UNTYPED,
    55: types.STRING,
    65: types.BIGINTEGER,
    70: BIGDECIMAL,
}
MAP, TUPLE, BAG = 100, 110, 120


def stored_schema(load: Load) -> Schema | None:
    """From the folder that is loaded or, failing that, the folder of its first file."""
    if is_pipe(load.path):
        return None
    try:
        folders = [load.path, *(storage.parent(file.path) for file in load.files()[:1])]
    except NoSuchInput:
        return None
    for path in (storage.join(folder, SCHEMA_FILE) for folder in folders):
        if storage.stat(path):
            try:
                return _schema(json.loads(storage.read_bytes(path)))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                hint = "the loader's option '-noschema' ignores it"
                raise RunError(f"{storage.redacted(path)} is not a Pig schema", hint) from error
    return None


def _schema(described: Any) -> Schema:
    fields = enumerate(described["fields"])
    schema = Schema.of((each.get("name") or f"${n}", _type(each)) for n, each in fields)
    if not 0 < len(set(schema.names)) == len(schema.names):
        raise ValueError("its fields need distinct names")
    return schema


def _type(field: Any) -> Type:
    code, inside = field["type"], field.get("schema")
    inner = _schema(inside) if inside and inside["fields"] else None
    if code == TUPLE:
        return inner or OpenTuple()
    if code == BAG:
        return Bag(inner.fields[0].type if inner else OpenTuple())
    if code == MAP:
        return Map(inner.fields[0].type if inner else types.UNTYPED)
    return SCALARS[code]
