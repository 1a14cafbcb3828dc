"""The types of values, and the Polars type that holds each. Every type admits null."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from functools import cached_property

import polars as pl

from mrflow.runtime.core.frozen import frozen


class Type:
    """An immutable value that prints as a script would spell it."""

    @property
    def dtype(self) -> pl.DataType:
        raise NotImplementedError


@frozen
class Scalar(Type):
    name: str
    physical: pl.DataType = field(compare=False, repr=False)

    @property
    def dtype(self) -> pl.DataType:
        return self.physical

    def __str__(self) -> str:
        return self.name


NULL = Scalar("null", pl.Null())  # A bare `null`, until it meets another type.
BOOLEAN = Scalar("boolean", pl.Boolean())
INT32 = Scalar("int32", pl.Int32())  # Pig's `int`.
LONG = Scalar("long", pl.Int64())
BIGINTEGER = Scalar("biginteger", pl.Int128())
FLOAT32 = Scalar("float32", pl.Float32())  # Pig's `float`.
DOUBLE = Scalar("double", pl.Float64())
STRING = Scalar("string", pl.String())
BYTES = Scalar("bytes", pl.Binary())
DATE = Scalar("date", pl.Date())
DATETIME = Scalar("datetime", pl.Datetime("us", "UTC"))
JSON = Scalar("json", pl.String())  # The text of one JSON value.
UNTYPED = Scalar("bytearray", pl.String())  # Pig's text of unknown type.


class _WithOffset(Scalar):
    """Another type than the one of the same name."""


ZONED = _WithOffset("datetime", pl.Int64())  # Pig's, as `functions/codecs/zoned.py` packs it.

INTEGERS = (INT32, LONG, BIGINTEGER)
FLOATS = (FLOAT32, DOUBLE)


@frozen
class Decimal(Type):
    precision: int
    scale: int

    @property
    def dtype(self) -> pl.DataType:
        return pl.Decimal(self.precision, self.scale)

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@frozen
class Field:
    """A named slot of a row or tuple. One that the script left unnamed is `$` and its position."""

    name: str
    type: Type

    def __str__(self) -> str:
        return f"{self.name}: {self.type}"


@frozen
class Tuple(Type):
    """Fields with distinct names. The schema of a relation is the type of its rows."""

    fields: tuple[Field, ...]
    # The script wrote `(a, b)`: the names are those of its values, and the order is what it means.
    borrowed: bool = field(default=False, compare=False, repr=False)

    @staticmethod
    def of(pairs: Iterable[tuple[str, Type]]) -> Tuple:
        return Tuple(tuple(Field(name, type_) for name, type_ in pairs))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([f.name for f in self.fields])

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        return {f.name: f.type.dtype for f in self.fields}

    @property
    def dtype(self) -> pl.DataType:
        return pl.Struct(self.dtypes)

    def select(self, names: Iterable[str]) -> Tuple:
        by_name = {f.name: f for f in self.fields}
        return Tuple(tuple(by_name[name] for name in names))

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.dtypes)

    def __getitem__(self, name: str) -> Type:
        try:
            return self.fields[self.names.index(name)].type
        except ValueError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.fields))})"


Schema = Tuple


@frozen
class Bag(Type):
    """Rows, held as a list.

    An element that is a tuple is a row. Any other element is a row of the one field `name`, held
    bare: that is what `WORDS`, `bag.field` and a JSON array of numbers give.
    """

    element: Type
    name: str = "value"
    row_name: str | None = field(default=None, compare=False)  # Only Pig's DESCRIBE shows it.

    @property
    def row(self) -> Tuple:
        if isinstance(self.element, Tuple):
            return self.element
        return Tuple((Field(self.name, self.element),))

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(self.element.dtype)

    def __str__(self) -> str:
        return f"{{{self.row}}}"


@frozen
class Vector(Bag):
    """A bag of exactly `length` floats of 32 bits."""

    element: Type = FLOAT32
    length: int = field(default=1, kw_only=True)

    def __str__(self) -> str:
        return f"vector({self.length})"


def any_length(type_: Type) -> Type:
    """The type of a bag once its rows have been added to, dropped or moved."""
    return Bag(FLOAT32) if isinstance(type_, Vector) else type_


@frozen
class OpenTuple(Type):
    """A tuple whose width is known only row by row, as in a Pig load without a schema."""

    element: Type = UNTYPED

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(self.element.dtype)

    def __str__(self) -> str:
        return "()"


@frozen
class Map(Type):
    """Values by string key."""

    value: Type

    @property
    def dtype(self) -> pl.DataType:
        return pl.Map(pl.String(), self.value.dtype)

    def __str__(self) -> str:
        return f"map[{self.value}]"


def is_number(type_: Type) -> bool:
    return type_ in INTEGERS or type_ in FLOATS or isinstance(type_, Decimal)


def exposed(type_: Type) -> pl.DataType:
    """As other libraries are given it: a vector is an array of a fixed length."""
    match type_:
        case Vector():
            return pl.Array(pl.Float32, type_.length)
        case Tuple():
            return pl.Struct({f.name: exposed(f.type) for f in type_})
        case Bag():
            return pl.List(exposed(type_.element))
    return type_.dtype


def holds_vector(type_: Type) -> bool:
    return FLOAT32 in leaves(type_) and exposed(type_) != type_.dtype


def with_arrays(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The frame with its vectors `exposed`."""
    pairs = zip(frame, schema, strict=False)
    return frame.with_columns(c.cast(exposed(f.type)) for c, f in pairs if holds_vector(f.type))


def leaves(type_: Type) -> Iterator[Type]:
    """Its scalars depth first, with a map's key before its value."""
    match type_:
        case Tuple():
            for each in type_:
                yield from leaves(each.type)
        case Bag() | OpenTuple():
            yield from leaves(type_.element)
        case Map():
            yield STRING
            yield from leaves(type_.value)
        case _:
            yield type_


def with_leaves(type_: Type, change: Callable[[Type], Type]) -> Type:
    """`change` is called in the order of `leaves`, and cannot change a map's key."""
    match type_:
        case Tuple():
            return Tuple.of([(f.name, with_leaves(f.type, change)) for f in type_])
        case Vector():
            element = change(FLOAT32)
            return type_ if element == FLOAT32 else Bag(element)
        case Bag():
            return Bag(with_leaves(type_.element, change), type_.name)
        case OpenTuple():
            return OpenTuple(with_leaves(type_.element, change))
        case Map():
            change(STRING)
            return Map(with_leaves(type_.value, change))
    return change(type_)
