"""An annotation in; a `Shape`, which says what Python value it asks for, and its type, out."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import typing
from collections import abc
from dataclasses import replace
from types import NoneType, UnionType
from typing import Any

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Map, Tuple, Type

SCALARS: dict[Any, Type | None] = {
    bool: types.BOOLEAN,
    int: types.LONG,
    float: types.DOUBLE,
    str: types.STRING,
    bytes: types.BYTES,
    datetime.date: types.DATE,
    datetime.datetime: types.DATETIME,
    decimal.Decimal: None,  # The annotation does not give the digits.
}


class OnePass:
    """A stream for code that asks for an `Iterable`, and so may think that it can start again."""

    def __init__(self, values: abc.Iterable[Any]) -> None:
        self._values: abc.Iterable[Any] | None = values

    def __iter__(self) -> abc.Iterator[Any]:
        values, self._values = self._values, None
        if values is None:
            raise TypeError(
                "a streamed bag can be read only once; annotate the parameter as a list"
            )
        return iter(values)


# What each annotation of a bag is given. `iter` and `OnePass` stand for a stream.
_BAGS: dict[Any, Any] = {
    **dict.fromkeys((abc.Iterator, abc.Generator), iter),
    abc.Iterable: OnePass,
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
}


@frozen
class Shape:
    kind: str = "any"  # Or "scalar", "tuple", "bag" or "map". "pig" is any, in Pig's forms.
    python: Any = None  # The class of the value.
    parts: tuple[Shape, ...] = ()  # Of the fields, or of the element. Empty if not stated.
    names: tuple[str, ...] = ()  # Of the fields, if the class names them.
    nullable: bool = False

    def part(self, index: int = 0) -> Shape:
        if self.parts:
            return self.parts[index]
        return self if self.kind == "pig" else ANY_OR_NONE

    @property
    def streams(self) -> bool:
        return self.python in (iter, OnePass)

    @property
    def field_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"${n}" for n in range(len(self.parts)))

    @property
    def type(self) -> Type | None:
        """None unless the annotation settles all of it."""
        if self.kind == "scalar":
            return SCALARS[self.python]
        parts = [type_ for part in self.parts if (type_ := part.type) is not None]
        if not parts or len(parts) < len(self.parts):
            return None
        if self.kind == "tuple":
            return Tuple.of(zip(self.field_names, parts, strict=True))
        return Bag(parts[0]) if self.kind == "bag" else Map(parts[0])


ANY = Shape()
ANY_OR_NONE = Shape(nullable=True)
PIG = Shape("pig", nullable=True)


def shape_of(annotation: Any, inside: tuple[type, ...] = ()) -> Shape:
    """`inside` holds the classes whose fields led here."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Any or origin is object:
        return ANY
    if getattr(origin, "__name__", None) in ("ndarray", "NDArray"):
        return Shape("any", "ndarray")
    if isinstance(annotation, typing.NewType):
        return shape_of(annotation.__supertype__, inside)
    if type(annotation).__name__ == "TypeAliasType":
        return shape_of(annotation.__value__, inside)
    if origin is typing.Literal:
        return _union([type(value) for value in arguments], inside)
    if origin in (typing.Union, UnionType):
        return _union(arguments, inside)
    if not isinstance(origin, type):
        return ANY
    if origin in SCALARS:
        return Shape("scalar", origin)
    if origin in _BAGS or (origin is tuple and arguments[1:] == (...,)):
        element = tuple(shape_of(argument, inside) for argument in arguments[:1])
        return Shape("bag", _BAGS.get(origin, tuple), element)
    if origin is tuple:
        return Shape("tuple", tuple, tuple(shape_of(argument, inside) for argument in arguments))
    names = tuple(origin.__annotations__) if typing.is_typeddict(origin) else record_fields(origin)
    if names:
        return _record(origin, names, inside)
    if issubclass(origin, abc.Mapping) and arguments[:1] in ((), (str,)):
        return Shape("map", dict, tuple(shape_of(argument, inside) for argument in arguments[1:]))
    return ANY


def _union(members: abc.Sequence[Any], inside: tuple[type, ...]) -> Shape:
    shapes = {shape_of(member, inside) for member in members if member is not NoneType}
    if shapes == {shape_of(int), shape_of(float)}:
        shapes = {shape_of(float)}
    return replace(shapes.pop() if len(shapes) == 1 else ANY, nullable=NoneType in members)


def record_fields(cls: type) -> tuple[str, ...]:
    """The names in a dataclass or a named tuple, and none for any other class."""
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    return tuple(getattr(cls, "_fields", ())) if issubclass(cls, tuple) else ()


def _record(cls: type, names: tuple[str, ...], inside: tuple[type, ...]) -> Shape:
    if cls in inside:
        raise BindError(f"the class {cls.__name__} contains itself, which no tuple can")
    try:
        hints = typing.get_type_hints(cls)
    except Exception as error:
        raise BindError(f"the annotations of {cls.__name__} cannot be read: {error}") from error
    parts = tuple(shape_of(hints.get(name, Any), (*inside, cls)) for name in names)
    return Shape("tuple", dict if typing.is_typeddict(cls) else cls, parts, names)
