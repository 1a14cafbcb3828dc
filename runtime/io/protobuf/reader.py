"""`protobuf()`: messages that each follow their length in, a row for each out."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import Bag, Map, Schema, Tuple, Type
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.protobuf.messages import Definition, is_map, is_timestamp
from mrflow.runtime.io.typed import TypedReader, convert, from_objects
from mrflow.runtime.io.varints import read_varint

_OVERHEAD = 200  # Bytes of memory for each message, however short.
_MOST_FIELDS = 10_000  # Messages that hold each other can spell an enormous type.


def protobuf(load: Load, proto: str, message: str, *, defaults: bool = True) -> Reader:
    """With `defaults=false`, a field that a message says is not set is null."""
    definition = Definition.compile(proto, message)
    own = _schema(_columns(definition, defaults))
    described = Load(load.path, load.files, load.declared, own, load.pig)
    return Protobuf.of(described, definition=definition, defaults=defaults)


class _Column(NamedTuple):
    type: Type
    get: Callable[[Any], Any]  # From a message, or from one value of a field, to plain Python.


def _schema(columns: dict[str, _Column]) -> Schema:
    return Schema.of((name, column.type) for name, column in columns.items())


@lru_cache(maxsize=16)
def _columns(definition: Definition, defaults: bool) -> dict[str, _Column]:
    return _Translator(defaults).fields(definition.message.DESCRIPTOR, ())


class _Translator:
    def __init__(self, defaults: bool) -> None:
        self._defaults, self._count = defaults, count()

    def fields(self, message: Any, inside: tuple[str, ...]) -> dict[str, _Column]:
        inside = (*inside, message.full_name)
        return {field.name: self._field(field, inside) for field in message.fields}

    def _field(self, field: Any, inside: tuple[str, ...]) -> _Column:
        if next(self._count) > _MOST_FIELDS:
            raise BindError(f"`{inside[0]}` has more than {_MOST_FIELDS:,} fields, all told")
        get, name = attrgetter(field.name), field.name
        if is_map(field):
            key, (type_, plain) = (self._value(each, inside) for each in field.message_type.fields)
            if key.type == types.STRING:
                return _Column(
                    Map(type_), lambda m: {k: plain(v) for k, v in sorted(get(m).items())}
                )
            entry = Bag(Tuple.of([("key", key.type), ("value", type_)]))
            return _Column(entry, lambda m: [(k, plain(v)) for k, v in sorted(get(m).items())])
        type_, plain = self._value(field, inside)
        if field.is_repeated:
            return _Column(Bag(type_, name), lambda m: list(map(plain, get(m))))
        # A default would not tell which member of a `oneof` is set.
        if field.has_presence and (
            field.message_type or field.containing_oneof or not self._defaults
        ):
            return _Column(type_, lambda m: plain(get(m)) if m.HasField(name) else None)
        return _Column(type_, get if plain is _same else lambda m: plain(get(m)))

    def _value(self, field: Any, inside: tuple[str, ...]) -> _Column:
        if is_timestamp(field):
            return _Column(types.DATETIME, _instant)
        if message := field.message_type:
            if message.full_name in inside or not message.fields:  # It has no tuple type.
                return _Column(types.BYTES, lambda value: value.SerializePartialToString())
            columns = self.fields(message, inside)
            getters = [column.get for column in columns.values()]
            return _Column(_schema(columns), lambda value: tuple([get(value) for get in getters]))
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return _Column(types.STRING, lambda number: names.get(number) or str(number))
        found = {
            field.CPPTYPE_BOOL: types.BOOLEAN,
            field.CPPTYPE_UINT64: types.BIGINTEGER,
            field.CPPTYPE_FLOAT: types.DOUBLE,
            field.CPPTYPE_DOUBLE: types.DOUBLE,
            field.CPPTYPE_STRING: types.BYTES if field.type == field.TYPE_BYTES else types.STRING,
        }
        return _Column(found.get(field.cpp_type, types.LONG), _same)


def _same(value: Any) -> Any:
    return value


def _instant(stamp: Any) -> Any:
    try:
        return stamp.ToDatetime(datetime.UTC)
    except (ValueError, OverflowError):
        return f"{stamp.seconds} seconds"  # Which is no datetime, and so makes a bad record.


@frozen
class Protobuf(TypedReader):
    """A file cannot be divided, since nothing marks where a message begins."""

    definition: Definition
    defaults: bool

    def schema_of(self, file: File) -> Schema:
        return _schema(_columns(self.definition, self.defaults))

    def can_reject(self, request: Request) -> bool:
        return True

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        columns = _columns(self.definition, self.defaults)
        own = _schema(columns)
        for file in (piece.file for piece in pieces):
            conversions = self.conversions(file, own, request.columns)
            names = {name for value in conversions.values() for name in value.columns}
            for numbers, messages in self._batches(file, bad):
                values = {name: list(map(columns[name].get, messages)) for name in sorted(names)}
                locate = partial(_place, file, numbers)
                rows = from_objects(values, len(messages), own, file, locate, bad)
                yield convert(rows, conversions, bad)

    def _batches(self, file: File, bad: BadRecords) -> Iterator[tuple[list[int], list[Any]]]:
        from google.protobuf.message import DecodeError

        parse, name = self.definition.message.FromString, self.definition.name
        numbers, messages, size = [], [], 0
        for number, data in enumerate(_records(file), 1):
            try:
                message = parse(data)
                if not message.IsInitialized():
                    raise DecodeError(f"it lacks {', '.join(message.FindInitializationErrors())}")
            except (DecodeError, UnicodeError) as error:
                place = Place(file.name, number, "message")
                bad.add([BadRecord(f"the message is not a {name}", place, str(error))])
                continue
            numbers.append(number)
            messages.append(message)
            if (size := size + len(data) + _OVERHEAD) >= BLOCK_SIZE:
                yield numbers, messages
                numbers, messages, size = [], [], 0
        yield numbers, messages


def _place(file: File, numbers: list[int], row: int) -> Place:
    return Place(file.name, numbers[row], "message")


def _records(file: File) -> Iterator[bytes]:
    with file.open() as stream:
        for number in count(1):
            try:
                if (size := read_varint(stream)) is None:
                    return
                if size > thresholds.max_record:
                    raise ValueError(f"it is longer than {thresholds.max_record >> 20} MB")
                if len(data := stream.read(size)) < size:
                    raise ValueError("it ends too soon")
            except ValueError as error:
                hint = "each message must follow its length, written as a varint"
                raise RunError(f"{file.name}, message {number}: {error}", hint) from None
            yield data
