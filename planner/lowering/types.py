"""Types as a script writes them in, the runtime's types out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected, reject, suggestion
from mrflow.grammar.parser import parse_schema
from mrflow.grammar.source import Span
from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    STRING,
    UNTYPED,
    Bag,
    Decimal,
    Field,
    Map,
    OpenTuple,
    Schema,
    Tuple,
    Type,
)
from mrflow.runtime.functions import BIGDECIMAL
from mrflow.runtime.io.load import OPEN_ROW, Declared

MOST_DIGITS = 38
_DEEPEST = 64
_MOST_FIELDS = 100_000
_LONGEST_VECTOR = 1_000_000

_SCALARS: dict[str, Type] = {
    "boolean": types.BOOLEAN,
    "int": types.LONG,
    "long": types.LONG,
    "float": types.DOUBLE,
    "double": types.DOUBLE,
    "biginteger": types.BIGINTEGER,
    "bigdecimal": BIGDECIMAL,
    "decimal": BIGDECIMAL,
    "date": types.DATE,
    "datetime": types.DATETIME,
    "chararray": STRING,
    "string": STRING,
    "bytearray": types.BYTES,
    "bytes": types.BYTES,
    "json": types.JSON,
}
_PIG_SCALARS = _SCALARS | {"int": types.INT32, "float": types.FLOAT32, "bytearray": UNTYPED}


def is_open(schema: Schema) -> bool:
    """Whether this is what Pig calls an unknown schema."""
    return len(schema.fields) == 1 and schema.fields[0].name == OPEN_ROW


_NESTED = (Tuple, Bag, OpenTuple, Map)


def check_size(type_: Type, span: Span) -> None:
    """Each statement can double a type, so a short script could make one that nothing can walk."""
    stack, count = [(type_, 0)], 0
    while stack:
        type_, level = stack.pop()
        if isinstance(type_, Tuple):
            count += len(type_.fields)
            stack += [(f.type, level + 1) for f in type_.fields if isinstance(f.type, _NESTED)]
            level += bool(type_.fields)
        elif isinstance(type_, Bag | OpenTuple):
            stack.append((type_.element, level + 1))
        elif isinstance(type_, Map):
            stack.append((type_.value, level + 1))
        if level > _DEEPEST:
            raise reject("too-deep", f"this has types more than {_DEEPEST} levels deep", span)
        if count > _MOST_FIELDS:
            raise reject("too-large", f"this has more than {_MOST_FIELDS:,} fields in all", span)


def scalar_type(name: str, pig: bool) -> Type:
    return (_PIG_SCALARS if pig else _SCALARS)[name]


def resolve_type(written: syntax.Type, pig: bool, like: Type | None = None) -> Type:
    """Whatever the script leaves unsaid is as it is in `like`, the type of the value at hand."""
    match written:
        case syntax.ScalarType("decimal", (precision, scale)):
            if not (1 <= precision <= MOST_DIGITS and scale <= precision):
                message = f"a decimal has 1 to {MOST_DIGITS} digits, and no more after the point"
                raise reject("bad-type", message, written.span)
            return Decimal(precision, scale)
        case syntax.ScalarType("vector", (length,)):
            if not 1 <= length <= _LONGEST_VECTOR:
                message = f"a vector has 1 to {_LONGEST_VECTOR:,} elements"
                raise reject("bad-type", message, written.span)
            return types.Vector(length=length)
        case syntax.ScalarType(name):
            return scalar_type(name, pig)
        case syntax.MapType(value):
            inner = like.value if isinstance(like, Map) else None
            if value is None:
                return Map(inner or (UNTYPED if pig else STRING))
            return Map(resolve_type(value, pig, inner))
        case syntax.TupleType(fields):
            return _row_type(fields, written.span, pig, like)
        case syntax.BagType(fields, row_name):
            if not fields and isinstance(like, Bag):
                return like
            bag = Bag(
                _row_type(fields, written.span, pig, like.row if isinstance(like, Bag) else None)
            )
            return replace(bag, row_name=row_name.text) if row_name else bag


def declared_fields(schema: syntax.Schema, pig: bool) -> Declared:
    """What AS says of the rows of an input. A type that it does not give is None."""
    pairs = zip(field_names(schema), schema, strict=True)
    return tuple((name, resolve_type(f.type, pig) if f.type else None) for name, f in pairs)


def field_names(schema: syntax.Schema) -> list[str]:
    found: dict[str, None] = {}
    for position, field in enumerate(schema):
        name = field.name.text if field.name else f"${position}"
        if name in found:
            raise reject("duplicate-field", f"there are two fields named `{name}`", field.span)
        found[name] = None
    return list(found)


def parse_fields(text: str, pig: bool) -> Declared:
    """A schema that is given as a string."""
    with _within(text):
        return declared_fields(parse_schema(text), pig)


def parse_field(text: str, pig: bool) -> Field:
    """The result that a Python function declares as text. Several fields are one tuple."""
    with _within(text):
        schema = parse_schema(text)
        if not pig and text.strip().isidentifier() and schema[0].type is None:
            hint = suggestion(text.strip(), _SCALARS) or "write one such as 'double'"
            raise BindError(f"there is no type '{text}'", hint)
        if len(schema) != 1:
            return Field("", _row_type(schema, schema[0].span, pig, None))
        name = schema[0].name.text if schema[0].name else ""
        return Field(name, _field_type(schema[0], pig, None))


@contextmanager
def _within(text: str) -> Iterator[None]:
    """A place inside the string would not lead to the line of the script."""
    try:
        yield
    except Rejected as error:
        problem = error.diagnostic
        raise BindError(f"'{text}' is not a schema: {problem.message}", problem.hint) from None


def _row_type(fields: syntax.Schema, span: Span, pig: bool, like: Type | None) -> Type:
    if not fields:
        if isinstance(like, Tuple | OpenTuple):
            return like
        if not pig:
            raise reject("bad-type", "this needs its fields", span, "list them, as in (x: long)")
        return OpenTuple()
    known: Sequence[Field | None] = [None] * len(fields)
    if isinstance(like, Tuple) and len(like.fields) == len(fields):
        known = like.fields
    return Tuple.of(
        (name, _field_type(field, pig, old.type if old else None))
        for name, field, old in zip(field_names(fields), fields, known, strict=True)
    )


def _field_type(field: syntax.FieldDef, pig: bool, like: Type | None) -> Type:
    if field.type is not None:
        return resolve_type(field.type, pig, like)
    if like is None and not pig:
        hint = f"write it as in `{field.span.text}: string`"
        raise reject("bad-type", "a field within a tuple or bag needs a type", field.span, hint)
    return like or UNTYPED
