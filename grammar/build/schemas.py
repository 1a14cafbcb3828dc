"""Builds types and schemas."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from mrflow.grammar.build.base import TreeBuilder
from mrflow.grammar.diagnostics import reject, suggestion
from mrflow.grammar.lalr.trees import Token
from mrflow.grammar.source import Span
from mrflow.grammar.syntax import (
    PIG_SCALAR_TYPES,
    SCALAR_TYPES,
    BagType,
    FieldDef,
    MapType,
    Name,
    ScalarType,
    Schema,
    TupleType,
    Type,
)

# What other languages call our types, and the types that need their brackets.
_MEANT = {
    "integer": "int",
    "bigint": "long",
    "real": "double",
    "number": "double",
    "numeric": "decimal",
    "bool": "boolean",
    "str": "string",
    "text": "string",
    "varchar": "string",
    "timestamp": "datetime",
    "tuple": "tuple()",
    "vector": "vector(n)",
    "bag": "bag{}",
    "map": "map[]",
}


def bare_word_as_type(field: FieldDef, types: Set[str] = SCALAR_TYPES) -> FieldDef:
    """Reads a field that is only the word `int`, say, as one of that type without a name."""
    if field.type is not None:
        return replace(field, type=with_bare_types(field.type, types))
    if field.name and field.name.text.lower() in types and not field.span.text.startswith('"'):
        return FieldDef(None, ScalarType(field.name.text.lower(), span=field.span), span=field.span)
    return field


def with_bare_types(type_: Type, types: Set[str] = SCALAR_TYPES) -> Type:
    match type_:
        case TupleType(fields) | BagType(fields):
            return replace(type_, fields=tuple(bare_word_as_type(f, types) for f in fields))
        case MapType(value) if value is not None:
            return replace(type_, value=with_bare_types(value, types))
    return type_


class SchemaBuilder(TreeBuilder):
    def schema(self, span: Span, *fields: FieldDef) -> Schema:
        if self._pig:  # Pig reserves the names of its types.
            return tuple(bare_word_as_type(field, PIG_SCALAR_TYPES) for field in fields)
        return fields

    def named_field(self, span: Span, name: Name, type_: Type | None) -> FieldDef:
        return FieldDef(name, type_, span=span)

    def unnamed_field(self, span: Span, type_: Type) -> FieldDef:
        return FieldDef(None, type_, span=span)

    def scalar_type(self, span: Span, word: Token) -> ScalarType:
        name = word.lower()
        if name in SCALAR_TYPES:
            return ScalarType(name, span=span)
        known = sorted(SCALAR_TYPES)
        hint = f"did you mean `{_MEANT[name]}`?" if name in _MEANT else suggestion(name, known)
        hint = hint or f"the types are {', '.join(known)}"
        raise reject("unknown-type", f"there is no type `{word}`", span, hint)

    def decimal_type(self, span: Span, precision: int, scale: int | None) -> ScalarType:
        return ScalarType("decimal", (precision, scale or 0), span=span)

    def vector_type(self, span: Span, length: int) -> ScalarType:
        return ScalarType("vector", (length,), span=span)

    def tuple_type(self, span: Span, *fields: FieldDef) -> TupleType:
        return TupleType(fields, span=span)

    def bag_type(self, span: Span, *fields: FieldDef) -> BagType:
        match fields:
            case [FieldDef(row_name, TupleType(inner))]:
                return BagType(inner, row_name, span=span)
        return BagType(fields, span=span)

    def map_type(self, span: Span, value: Type | None) -> MapType:
        return MapType(value, span=span)
