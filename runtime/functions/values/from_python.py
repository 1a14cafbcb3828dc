"""What a function returned in; a column of the promised type, and the values that are not, out.

Polars would take `True` for 1 and round a decimal, so types are checked first: by one pass over a
whole column, and value by value only if that pass finds something unusual.
"""

from __future__ import annotations

import datetime
import decimal
import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import accumulate, chain
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.types import Bag, Decimal, Map, OpenTuple, Tuple, Type, Vector
from mrflow.runtime.core.user_errors import brief, user_errors, user_traceback
from mrflow.runtime.data.batches import spread
from mrflow.runtime.functions.numeric import BITS
from mrflow.runtime.functions.values.shapes import record_fields

Wrong = dict[int, str]  # What is the matter, by position.

_CLASSES: dict[Type, type] = {
    types.NULL: NoneType,
    types.BOOLEAN: bool,
    **dict.fromkeys(types.INTEGERS, int),
    **dict.fromkeys(types.FLOATS, float),
    **dict.fromkeys((types.STRING, types.UNTYPED), str),
    types.BYTES: bytes,
    types.DATE: datetime.date,
    types.DATETIME: datetime.datetime,
}
_ROWS = (tuple, list, Mapping)
_MOST_FLOAT32 = 3.4028235e38
_EXACT = decimal.Context(prec=80, traps=[decimal.Inexact, decimal.InvalidOperation])


class _Mismatch(Exception):
    def __init__(self, value: object, problem: str) -> None:
        super().__init__(f"{brief(value)} ({type(value).__name__}) {problem}")


def from_python(values: list[Any], type_: Type) -> tuple[pl.Series, Wrong]:
    """None is null. A wrong value leaves something arbitrary in its place."""
    classes = set(map(type, values)) - {NoneType}
    match type_:
        case Tuple():
            return _tuples(values, classes, type_)
        case Vector():
            values, wrong = _each(values, lambda value: _vector(value, type_))
            column, inner = _bags(values, {list}, type_.element, rows=False)
            return column, inner | wrong
        case Bag(element=element) | OpenTuple(element=element):
            return _bags(values, classes, element, rows=isinstance(type_, Bag))
        case Map():
            return _maps(values, type_)
    if classes <= {_CLASSES.get(type_)}:
        with suppress(TypeError, ValueError, OverflowError):  # Too big, or not Unicode.
            column = pl.Series("", values, type_.dtype)
            if type_ != types.FLOAT32 or not column.is_infinite().any():
                return column, {}
    values, wrong = _each(values, lambda value: _scalar(value, type_))
    return pl.Series("", values, type_.dtype), wrong


def _each(values: list[Any], convert: Callable[[Any], Any]) -> tuple[list[Any], Wrong]:
    converted: list[Any] = []
    wrong: Wrong = {}
    for n, value in enumerate(values):
        try:
            converted.append(None if value is None else convert(value))
        except user_errors() as error:  # A generator inside a result runs only now.
            wrong[n] = str(error) if isinstance(error, _Mismatch) else user_traceback(error)
            converted.append(None)
    return converted, wrong


def _scalar(value: Any, type_: Type) -> Any:
    if type(value).__module__ == "numpy" and value.ndim == 0:
        value = value.item()
    if type_ == types.JSON:
        return _json(value)
    if type_ == types.UNTYPED:
        value = _untyped(value)
    wanted = _CLASSES.get(type_, decimal.Decimal)
    is_int = isinstance(value, int) and not isinstance(value, bool)
    if wanted is int and is_int:
        if not -(1 << BITS[type_] - 1) <= value < 1 << BITS[type_] - 1:
            raise _Mismatch(value, f"does not fit in {type_}")
        return int(value)
    if wanted is float and (is_int or isinstance(value, float)):
        return _float(value, type_)
    if isinstance(type_, Decimal) and (is_int or isinstance(value, decimal.Decimal)):
        return _decimal(value, type_)
    if wanted is str and isinstance(value, str):
        try:
            return value.encode().decode()
        except UnicodeEncodeError:
            raise _Mismatch(value, "is not valid Unicode") from None
    if wanted is bytes and isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if wanted is datetime.datetime and isinstance(value, datetime.datetime):
        return value.astimezone(datetime.UTC) if value.tzinfo else value
    if type(value) is not wanted:
        raise _Mismatch(value, f"is not of type {type_}")
    return value


def _float(value: float, type_: Type) -> float:
    with suppress(OverflowError):
        too_big = type_ == types.FLOAT32 and _MOST_FLOAT32 < abs(value) < math.inf
        if not too_big and (isinstance(value, float) or float(value) == value):
            return float(value)
    raise _Mismatch(value, f"does not fit in {type_}")


def _decimal(value: int | decimal.Decimal, type_: Decimal) -> decimal.Decimal:
    with suppress(decimal.DecimalException):
        scaled = _EXACT.quantize(decimal.Decimal(value), decimal.Decimal(1).scaleb(-type_.scale))
        if scaled.is_finite() and len(scaled.as_tuple().digits) <= type_.precision:
            return scaled
    raise _Mismatch(value, f"does not fit in {type_}")


def _json(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return text.encode().decode()
    except (TypeError, ValueError) as error:
        raise _Mismatch(value, f"is not JSON: {error}") from None


def _untyped(value: Any) -> str:
    """Any value, as Pig would store it."""
    match value:
        case None:
            return ""
        case str():
            return value
        case bytes() | bytearray():
            return value.decode()
        case bool():
            return str(value).lower()
        case int() | float() | decimal.Decimal():
            return str(value)
        case datetime.date():
            return value.isoformat()
        case tuple():
            return f"({','.join(map(_untyped, value))})"
        case list():
            rows = (item if isinstance(item, tuple) else (item,) for item in value)
            return f"{{{','.join(map(_untyped, rows))}}}"
        case dict():
            return f"[{','.join(f'{key}#{_untyped(item)}' for key, item in value.items())}]"
    raise _Mismatch(value, "has no type in Pig")


def _tuples(values: list[Any], classes: set[type], type_: Tuple) -> tuple[pl.Series, Wrong]:
    names = type_.names
    wrong: Wrong = {}
    present = [value for value in values if value is not None]
    if not (getters := _getters(present, classes, names)):
        values, wrong = _each(values, lambda value: _fields(value, names))
        present = [value for value in values if value is not None]
        getters = [itemgetter(n) for n in range(len(names))]
    gaps = len(present) < len(values)
    rows = [n for n, v in enumerate(values) if v is not None] if gaps else range(len(values))
    columns = []
    for field, getter in zip(type_, getters, strict=True):
        column, inner = from_python(list(map(getter, present)), field.type)
        columns.append(column.alias(field.name))
        for n, problem in inner.items():
            wrong.setdefault(rows[n], f"field `{field.name}`: {problem}")
    tuples = (pl.DataFrame(columns) if columns else pl.DataFrame(height=len(present))).to_struct()
    if gaps:
        tuples = spread(tuples, pl.Series([value is not None for value in values]))
    return tuples, wrong


def _getters(values: list[Any], classes: set[type], names: tuple[str, ...]) -> list[Any]:
    """A way to read each field, if all the values are of one class that suits."""
    if len(classes) != 1:
        return []
    (cls,) = classes
    own = record_fields(cls)
    if own and (set(own) == set(names) or (len(own) == len(names) and not _clash(own, names))):
        return [attrgetter(name) for name in (names if set(own) == set(names) else own)]
    if cls is tuple and set(map(len, values)) == {len(names)}:
        return [itemgetter(n) for n in range(len(names))]
    return []


def _clash(own: tuple[str, ...], names: tuple[str, ...]) -> bool:
    """Whether going by position would put a field under another's name."""
    return any(a != b and a in names for a, b in zip(own, names, strict=True))


def _fields(value: Any, names: tuple[str, ...]) -> tuple[Any, ...]:
    if record_fields(type(value)):
        if getters := _getters([value], {type(value)}, names):
            return tuple(getter(value) for getter in getters)
    elif isinstance(value, tuple | list) and len(value) == len(names):
        return tuple(value)
    elif isinstance(value, Mapping) and value.keys() == set(names):
        return tuple(value[name] for name in names)
    raise _Mismatch(value, f"is not a tuple ({', '.join(names)})")


def _bags(
    values: list[Any], classes: set[type], element: Type, rows: bool
) -> tuple[pl.Series, Wrong]:
    wrong: Wrong = {}
    if not classes <= {list, tuple}:
        values, wrong = _each(values, _elements)
    flat = list(chain.from_iterable(filter(None, values)))
    column, inner = from_python(as_rows(flat, element) if rows else flat, element)
    lengths = [0 if value is None else len(value) for value in values]
    starts = [0, *accumulate(lengths)]
    for n, problem in inner.items():
        wrong.setdefault(bisect_right(starts, n) - 1, problem)
    # Polars builds a list column from lists thirty times slower than it cuts one up.
    cuts = pl.Series(starts[:-1], dtype=pl.Int64), pl.Series(lengths, dtype=pl.Int64)
    bags = pl.lit(column.implode()).first().list.slice(*map(pl.lit, cuts))
    dtype = pl.List(element.dtype)
    if not values:
        return pl.Series(dtype=dtype), wrong
    # The slices of a list of maps come out as lists of their entries.
    return _nulled(pl.select(bags).to_series().cast(dtype), values), wrong


def _nulled(column: pl.Series, values: list[Any]) -> pl.Series:
    rows = [None if value is None else n for n, value in enumerate(values)]
    return column.gather(pl.Series(rows, dtype=pl.Int64)) if None in rows else column


def _elements(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | bytearray | Mapping) or not isinstance(value, Iterable):
        raise _Mismatch(value, "is not a bag")
    return list(value)


def _vector(value: Any, type_: Vector) -> list[Any]:
    numbers = _elements(value.tolist() if hasattr(value, "tolist") else value)
    if len(numbers) != type_.length or None in numbers:
        raise _Mismatch(value, f"is not {type_.length} numbers")
    return numbers


def as_rows(items: list[Any], element: Type) -> list[Any]:
    """A row of one field may be given as that field, or as a tuple of it."""
    classes = set(map(type, items)) - {NoneType}
    if isinstance(element, OpenTuple) or (isinstance(element, Tuple) and len(element.fields) == 1):
        bare = {c for c in classes if not (issubclass(c, _ROWS) or record_fields(c))}
        return [(item,) if type(item) in bare else item for item in items] if bare else items
    if tuple in classes and not isinstance(element, Tuple | Bag):
        return [item[0] if type(item) is tuple and len(item) == 1 else item for item in items]
    return items


def _maps(values: list[Any], type_: Map) -> tuple[pl.Series, Wrong]:
    entries, wrong = _each(values, _entries)
    entry = Tuple.of([("key", types.STRING), ("value", type_.value)])
    column, inner = _bags(entries, {list}, entry, rows=False)
    if inner:  # A key may be null now, which no map can hold.
        entries = [None if n in inner else each for n, each in enumerate(entries)]
        column, _ = _bags(entries, {list}, entry, rows=False)
    return column.list.to_map().cast(type_.dtype), inner | wrong


def _entries(value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(value, Mapping) or None in value:
        raise _Mismatch(value, "is not a map with string keys")
    return list(value.items())
