"""Builds relational operators, and the blocks of FOREACH."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn, cast

from mrflow.grammar import syntax
from mrflow.grammar.build.expressions import ExpressionBuilder, listed
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.lalr.trees import Token
from mrflow.grammar.source import Span
from mrflow.grammar.syntax import (
    Action,
    Call,
    Expr,
    Generated,
    Key,
    KeyedInput,
    Literal,
    Name,
    Relation,
    Schema,
    SortKey,
    Type,
)


def generating(block: Relation | syntax.EmitBlock) -> Relation:
    """Refuses a block that makes no rows where a relation is needed."""
    if isinstance(block, syntax.EmitBlock):
        hint = "a block that only emits to tables stands alone, without `name =`"
        raise reject("syntax", "this block needs a GENERATE at its end", block.span, hint)
    return block


class RelationBuilder(ExpressionBuilder):
    def latest(self, span: Span) -> Relation:
        return syntax.Latest(span=span)

    def inline(self, span: Span, relation: Relation | syntax.EmitBlock) -> Relation:
        return generating(relation)

    def operator(self, span: Span, operator: syntax.Operator, *clauses: Any) -> syntax.Operator:
        partition_by, parallel = (None, *clauses)[-2:]
        if partition_by is None and parallel is None:
            return operator
        return replace(operator, partition_by=partition_by, parallel=parallel)

    def load(
        self,
        span: Span,
        path: Literal,
        using: Call | None,
        schema: Schema | None,
        order: tuple[SortKey, ...] | None,
    ) -> Relation:
        for key in order or ():
            if key.descending or key.nulls_first is False:
                raise reject("syntax", "SORTED BY can state only an ascending order", key.span)
        sorted_by = listed(key.expression for key in order or ())
        return syntax.Load(path, using, schema, sorted_by, span=span)

    def row(self, span: Span, *items: Expr) -> syntax.TupleOf:
        return syntax.TupleOf(items, span=span)

    def values(self, span: Span, *parts: Any) -> Relation:
        *rows, schema = parts
        width = len(rows[0].items)
        for row in rows:
            if len(row.items) != width:
                message = f"this row has a width of {len(row.items)}, and the first of {width}"
                raise reject("syntax", message, row.span)
        return syntax.Values(tuple(row.items for row in rows), schema, span=span)

    def filter(self, span: Span, rows: Relation, condition: Expr) -> Relation:
        return syntax.Filter(rows, condition, span=span)

    def foreach(self, span: Span, rows: Relation, items: tuple[Generated, ...]) -> Relation:
        return syntax.Foreach(rows, items, span=span)

    def generated(self, span: Span, item: Expr, schema: Schema | None) -> Generated:
        return Generated(item, False, schema, span=span)

    def flattened(self, span: Span, item: Expr, schema: Schema | None) -> Generated:
        return Generated(item, True, schema, span=span)

    def union(self, span: Span, on_schema: Token | None, inputs: tuple[Relation, ...]) -> Relation:
        return syntax.Union(inputs, on_schema is not None, span=span)

    def cross(self, span: Span, inputs: tuple[Relation, ...]) -> Relation:
        return syntax.Cross(inputs, span=span)

    def distinct(
        self,
        span: Span,
        rows: Relation,
        keys: tuple[Expr, ...] | None = None,
        order: tuple[SortKey, ...] | None = None,
    ) -> Relation:
        if order and not keys:
            message = "this ORDER BY chooses among the rows of a key, but there is no key"
            raise reject("syntax", message, order[0].span, "write `DISTINCT a BY key ORDER BY ..`")
        return syntax.Distinct(rows, listed(keys or ()), order or (), span=span)

    def pivot(self, span: Span, rows: Relation, *parts: Any) -> Relation:
        subject, choices, measures, keys = parts
        return syntax.Pivot(rows, subject, choices, measures, listed(keys or ()), span=span)

    def unpivot(
        self, span: Span, rows: Relation, fields: tuple[Expr, ...], schema: Schema | None
    ) -> Relation:
        return syntax.Unpivot(rows, listed(fields), schema, span=span)

    def sort_key(
        self, span: Span, item: Expr, direction: Token | None, nulls_first: bool | None
    ) -> SortKey:
        descending = direction is not None and direction.terminal == "DESC"
        return SortKey(item, descending, nulls_first, span=span)

    def order(self, span: Span, rows: Relation, keys: tuple[SortKey, ...]) -> Relation:
        return syntax.Order(rows, keys, span=span)

    def limit(self, span: Span, rows: Relation, count: Expr) -> Relation:
        return syntax.Limit(rows, count, span=span)

    def sample(self, span: Span, rows: Relation, share: Expr, seed: int | None) -> Relation:
        return syntax.Sample(rows, share, seed, span=span)

    def rank(
        self, span: Span, rows: Relation, keys: tuple[SortKey, ...] | None, dense: Token | None
    ) -> Relation:
        return syntax.Rank(rows, keys or (), dense is not None, span=span)

    def cube_clause(self, span: Span, kind: Any, row: syntax.TupleOf) -> syntax.CubeClause:
        return syntax.CubeClause(kind, row.items, span=span)

    def cube(self, span: Span, rows: Relation, *clauses: syntax.CubeClause) -> Relation:
        return syntax.Cube(rows, clauses, span=span)

    def shell_text(self, span: Span, text: Token) -> syntax.ShellText:
        return syntax.ShellText(str(text), span=span)

    def stream(
        self, span: Span, rows: Relation, command: syntax.ShellText | Name, schema: Schema | None
    ) -> Relation:
        return syntax.Stream(rows, command, schema, span=span)

    def native(self, span: Span, *parts: object) -> NoReturn:
        hint = "STREAM sends rows through any command, and REGISTER adds Python functions"
        raise reject("unsupported", "mrflow cannot run a Java MapReduce job", span, hint)

    def key(self, span: Span, item: Expr, name: Name | None) -> Key:
        return Key(item, name, span=span)

    def keyed(self, span: Span, rows: Relation, key: Key) -> KeyedInput:
        keys = (key,) if key.name else _unnamed(listed([key.expression]))
        return KeyedInput(rows, keys, span=span)

    def keyed_with_names(self, span: Span, rows: Relation, *parts: Any) -> KeyedInput:
        *unnamed, item, name, more = parts
        named = Key(item, name, span=replace(item.span, end=name.span.end))
        return KeyedInput(rows, (*_unnamed(unnamed), named, *more), span=span)

    def ungrouped(self, span: Span, rows: Relation) -> KeyedInput:
        return KeyedInput(rows, (), span=span)

    def grouped(self, span: Span, keyed: KeyedInput, side: Token | None) -> KeyedInput:
        return replace(keyed, inner=side is not None and side.terminal == "INNER")

    def hint(self, span: Span, text: Token) -> Literal:
        return self.string(text.span, text)

    def group(self, span: Span, *parts: Any) -> Relation:
        return syntax.Group(parts[:-1], hint=parts[-1], span=span)

    def join(
        self, span: Span, first: KeyedInput, kind: syntax.JoinKind | None, *rest: Any
    ) -> Relation:
        *others, matching, hint = rest
        inputs, (word, condition) = (first, *others), matching or ("", None)
        for each in inputs:
            if not each.keys and (not matching or any(other.keys for other in inputs)):
                advice = "write `JOIN a BY k, b BY j`, or `JOIN a, b ON condition`"
                raise reject("syntax", "this input of the join has no BY", each.span, advice)
        if matching and len(inputs) > 2:
            message = f"a join with {word.upper()} has exactly two inputs"
            raise reject("syntax", message, inputs[2].span, "join two at a time")
        if kind not in (None, "inner") and len(inputs) > 2:
            message = f"a join that is {str(kind).upper()} has exactly two inputs"
            raise reject("syntax", message, inputs[2].span, "join two at a time")
        return syntax.Join(
            inputs, kind or "inner", condition, word.upper() == "ASOF", hint=hint, span=span
        )

    def foreach_block(
        self,
        span: Span,
        rows: Relation,
        actions: tuple[Action, ...],
        items: tuple[Generated, ...] | None,
    ) -> Relation | syntax.EmitBlock:
        if items is None:
            _refuse_operators(actions)
            return syntax.EmitBlock(rows, actions, span=span)
        names = []
        for action in actions:
            if not isinstance(action, syntax.Local):
                message = "EMIT, IF and FOR cannot stand in a block that ends in GENERATE"
                raise reject("syntax", message, action.span, "give them a FOREACH of their own")
            names.append(action)
        return syntax.Foreach(rows, items, tuple(names), span=span)

    def bag(self, span: Span, bag: Expr) -> Relation:
        if isinstance(bag, syntax.Nested):
            return cast(Relation, bag.operator)
        return bag if isinstance(bag, Name) else syntax.BagInput(bag, span=span)

    def local(self, span: Span, name: Name, type_: Type | None, value: Any) -> Action:
        if type_ is not None:
            if isinstance(value, syntax.Operator):
                raise reject("syntax", "only an expression can be given a type", type_.span)
            value = self.cast(value.span, value, type_)
        return syntax.Local(name, value, span=span)

    def emit(
        self,
        span: Span,
        table: Name,
        indices: tuple[Expr, ...] | None,
        value: Expr,
        weight: Expr | None,
    ) -> Action:
        return syntax.Emit(table, indices or (), value, weight, span=span)

    def if_else(self, span: Span, *parts: Any) -> Action:
        return syntax.If(parts[:-1], parts[-1] or (), span=span)

    def for_each(self, span: Span, variable: Name, bag: Expr, body: tuple[Action, ...]) -> Action:
        return syntax.For(variable, bag, body, span=span)


def _unnamed(items: Iterable[Expr]) -> tuple[Key, ...]:
    return tuple(Key(item, span=item.span) for item in items)


def _refuse_operators(actions: Iterable[Action]) -> None:
    for action in actions:
        match action:
            case syntax.Local(_, syntax.Operator() as operator):
                message = "this operator can stand only in a block that ends in GENERATE"
                raise reject("syntax", message, operator.span)
            case syntax.If(branches, otherwise):
                for body in (*(body for _, body in branches), otherwise):
                    _refuse_operators(body)
            case syntax.For(_, _, body):
                _refuse_operators(body)
