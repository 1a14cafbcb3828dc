"""`protobuf()`: frames in, a message for each row out, after its length."""

from collections.abc import Callable
from typing import Any, BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Map, Tuple, Type, is_number
from mrflow.runtime.io.options import suggest
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer
from mrflow.runtime.io.protobuf.messages import Definition, is_map, is_timestamp
from mrflow.runtime.io.varints import varint

Convert = Callable[[Any], Any]  # From a value that is not null to what a message's class takes.


def protobuf(stored: Stored, proto: str, message: str, *, compression: str | None = None) -> Storer:
    """Each column fills the field of its name. Null leaves the field unset."""
    definition = Definition.compile(proto, message)
    _message(stored.schema, definition.message.DESCRIPTOR)
    return Protobuf(stored.schema, definition, compression=stored.codec(compression))


@frozen
class Protobuf(StreamStorer):
    definition: Definition
    extension: ClassVar[str] = ".pb"

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        from google.protobuf.message import Error

        message = self.definition.message
        fields = _message(self.schema, message.DESCRIPTOR)
        for row in frame.iter_rows(named=True):
            try:
                data = message(**fields(row)).SerializeToString()
            except (TypeError, ValueError, OverflowError, Error) as error:
                raise RunError(f"a row does not fit {self.definition.name}: {error}") from None
            file.write(varint(len(data)) + data)


def _message(type_: Tuple, message: Any) -> Convert:
    known = message.fields_by_name
    for name in type_.names:
        if name not in known:
            raise BindError(f"{message.name} has no field `{name}`", suggest(name, list(known)))
    for field in message.fields:
        if field.is_required and field.name not in type_.names:
            raise BindError(f"{message.name} requires `{field.name}`, and there is no such column")
    fields = {field.name: _field(field.type, known[field.name]) for field in type_}
    rivals = [[field.name for field in oneof.fields] for oneof in message.oneofs]

    def convert(row: dict[str, Any]) -> dict[str, Any]:
        given = {name: fields[name](value) for name, value in row.items() if value is not None}
        for names in rivals:
            if len(clash := [name for name in names if name in given]) > 1:
                raise ValueError(f"only one of {' and '.join(clash)} may be set")
        return given

    return convert


def _field(type_: Type, field: Any) -> Convert:
    if type_ == types.NULL or not field.is_repeated:
        return _value(type_, field)
    if is_map(field) and isinstance(type_, Map):
        keys, values = field.message_type.fields
        key, value = _value(types.STRING, keys), _value(type_.value, values)
        return lambda entries: {key(k): value(_present(v, field)) for k, v in entries.items()}
    if not isinstance(type_, Bag):
        raise BindError(f"`{field.name}` is {type_}, and a repeated field takes a bag")
    if isinstance(type_.element, Tuple) and len(type_.row.names) == 1 and not field.message_type:
        (only,) = type_.row
        item = _value(only.type, field)
        return lambda rows: [item(_present(row and row[only.name], field)) for row in rows]
    if is_map(field) and sorted(type_.row.names) != ["key", "value"]:
        raise BindError(f"`{field.name}` is {type_}, and a map takes a bag of (key, value)")
    item = _value(type_.element, field)

    def items(elements: list[Any]) -> list[Any]:
        return [item(_present(element, field)) for element in elements]

    if is_map(field):
        return lambda rows: {entry.get("key"): entry.get("value") for entry in items(rows)}
    return items


def _value(type_: Type, field: Any) -> Convert:
    texts = (types.STRING, types.UNTYPED, types.JSON)
    if message := field.message_type:
        if isinstance(type_, Tuple):
            return _message(type_, message)
        if type_ == types.BYTES:
            from google.protobuf.message_factory import GetMessageClass

            parse: Convert = GetMessageClass(message).FromString
            return parse
        suits = type_ == types.DATETIME and is_timestamp(field)
    elif field.enum_type:
        if type_ in texts:  # A number that the enum does not name was read as its digits.
            return lambda name: int(name) if name.lstrip("-").isdigit() else name
        suits = type_ in types.INTEGERS
    elif field.cpp_type in (field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE) and is_number(type_):
        return float
    elif field.cpp_type == field.CPPTYPE_STRING:
        suits = type_ == types.BYTES if field.type == field.TYPE_BYTES else type_ in texts
    else:
        suits = (
            type_ == types.BOOLEAN
            if field.cpp_type == field.CPPTYPE_BOOL
            else type_ in types.INTEGERS
        )
    if not suits and type_ != types.NULL:
        raise BindError(f"{field.full_name} cannot hold a {type_}", "cast the column")
    return lambda value: value


def _present(value: Any, field: Any) -> Any:
    if value is None:
        raise ValueError(f"`{field.name}` holds a null, which a repeated field cannot")
    return value
