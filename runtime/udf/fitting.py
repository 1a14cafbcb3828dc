"""An argument and the shape of its parameter in; an expression that suits the shape out."""

from __future__ import annotations

import decimal
from collections.abc import Callable

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Decimal, Map, OpenTuple, Tuple, Type
from mrflow.runtime.expressions.bags import BagMap
from mrflow.runtime.expressions.tree import (
    Column,
    Expr,
    MakeTuple,
    get_field,
)
from mrflow.runtime.functions import Env, cast
from mrflow.runtime.functions.shapes import null_with
from mrflow.runtime.functions.values.shapes import Shape

_AS_THEY_ARE: dict[type, tuple[Type, ...]] = {
    int: types.INTEGERS,
    float: types.FLOATS,
    str: (types.STRING, types.JSON, types.UNTYPED),
}


@frozen
class Fitter:
    env: Env
    fresh: Callable[[str], str]  # Names the variable of a bag's element.
    what: str  # Such as "`u.host` takes `url`".

    def fit(self, value: Expr, shape: Shape) -> Expr:
        """Widens a number, converts untyped text and picks fields. Anything else is refused."""
        type_ = value.type
        if shape.kind in ("any", "pig") or type_ == types.NULL:
            return value
        if type_ == types.JSON and shape.kind in ("bag", "map") and not shape.part().type:
            return value
        if shape.kind == "tuple":
            return self._tuple(value, shape)
        if isinstance(type_, Tuple) and shape.kind == "map":
            return self._fields(value, type_.names, type_.names, [shape.part()] * len(type_.names))
        if isinstance(type_, Tuple) and len(type_.fields) == 1:
            return self.fit(get_field(value, type_.names[0]), shape)
        if shape.kind == "scalar":
            return self._scalar(value, shape)
        if shape.kind == "bag" and isinstance(type_, Bag):
            element = Column(self.fresh("element"), type_.element)
            body = self.fit(element, shape.part())
            return value if body is element else BagMap(value, element.name, body)
        if shape.kind == "bag" and isinstance(type_, OpenTuple):
            return self._cast(value, OpenTuple(self._fitted(type_.element, shape.part())))
        if shape.kind == "map" and isinstance(type_, Map):
            return self._cast(value, Map(self._fitted(type_.value, shape.part())))
        return self._converted(value, shape)

    def _fitted(self, type_: Type, shape: Shape) -> Type:
        return self.fit(Column("", type_), shape).type

    def _cast(self, value: Expr, type_: Type) -> Expr:
        return value if value.type == type_ else cast(value, type_, self.env)

    def _converted(self, value: Expr, shape: Shape) -> Expr:
        """Only a value whose type is not known until it is read takes the type asked for."""
        vague = value.type in (types.UNTYPED, types.JSON) or isinstance(value.type, OpenTuple)
        if vague and shape.type is not None:
            return cast(value, shape.type, self.env)
        wanted = shape.type or ("a decimal" if shape.kind == "scalar" else f"a {shape.kind}")
        raise BindError(
            f"{self.what} as {wanted}, but is given {value.type}",
            "cast the argument, or change the annotation",
        )

    def _scalar(self, value: Expr, shape: Shape) -> Expr:
        type_ = value.type
        if type_ == shape.type or type_ in _AS_THEY_ARE.get(shape.python, ()):
            return value
        if shape.python is float and types.is_number(type_):
            return cast(value, types.DOUBLE, self.env)
        if shape.python is decimal.Decimal and isinstance(type_, Decimal):
            return value
        if shape.python is decimal.Decimal and type_ in types.INTEGERS:
            return cast(value, Decimal(38, 0), self.env)
        return self._converted(value, shape)

    def _tuple(self, value: Expr, shape: Shape) -> Expr:
        type_ = value.type
        if not shape.parts and isinstance(type_, Tuple | OpenTuple):
            return value
        if isinstance(type_, Tuple) and (chosen := _chosen(type_.names, shape)):
            return self._fields(value, chosen, shape.field_names, list(shape.parts))
        if len(shape.parts) <= 1 and not isinstance(type_, Tuple | OpenTuple):
            return MakeTuple(shape.field_names or ("$0",), (self.fit(value, shape.part()),))
        return self._converted(value, shape)

    def _fields(
        self, value: Expr, chosen: tuple[str, ...], names: tuple[str, ...], parts: list[Shape]
    ) -> Expr:
        fields = [get_field(value, name) for name in chosen]
        made = MakeTuple(names, tuple(map(self.fit, fields, parts)))
        if chosen == names and made.type == value.type:
            return value
        if isinstance(value, MakeTuple):
            return made
        return null_with(value, made)


def _chosen(given: tuple[str, ...], shape: Shape) -> tuple[str, ...] | None:
    """The fields for a class: by name if it finds them all, or else by position."""
    found = [
        [name] if name in given else [each for each in given if each.endswith(f"::{name}")]
        for name in shape.names
    ]
    if found and all(len(matches) == 1 for matches in found):
        return tuple(matches[0] for matches in found)
    if len(given) != len(shape.parts):
        return None
    misplaced = any(matches and given[n] not in matches for n, matches in enumerate(found))
    return None if misplaced else given
