"""Relations that start from nothing: LOAD, and rows that the script spells out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.grammar.source import Span
from mrflow.planner.lowering import expressions, formats
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.review import not_known
from mrflow.planner.lowering.schedule import Written
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.lowering.types import field_names, resolve_type
from mrflow.planner.nodes import Load, Node, passing
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BOOLEAN,
    DOUBLE,
    FLOAT32,
    NULL,
    UNTYPED,
    Schema,
    Type,
    holds_vector,
    with_leaves,
)
from mrflow.runtime.expressions.tree import Column, Expr
from mrflow.runtime.fs.listing import NoSuchInput, is_pipe
from mrflow.runtime.io import databases
from mrflow.runtime.io.base import Input
from mrflow.runtime.io.load import Declared
from mrflow.runtime.io.loaders import is_format, open_input
from mrflow.runtime.io.storers import WRITING_OPTIONS

_NOT_YET = "if a command above makes it, state its fields and their types with AS"
_NOT_STORED_YET = (
    "a database is asked for its columns before the STORE above has run: "
    "go on from the relation that is stored, or load it in a second script"
)


def load(context: Context, written: syntax.Load) -> Node:
    path = context.schedule.resolve_list(formats.path_of(written.path))
    if (unstored := (context.unstored or {}).get(path.rstrip("/"))) is not None:
        return in_place_of(context, written, unstored)
    earlier = context.schedule.before_load(path)
    using = written.using or (earlier.statement.using if earlier and not context.pig else None)
    chosen = formats.chosen(context, using, "loader", is_format)
    if not written.using and chosen.python is None:
        kept = {name: each for name, each in chosen.options.items() if name not in WRITING_OPTIONS}
        chosen = replace(chosen, options=kept)
    try:
        declared = chosen.fields(written.schema, context.pig)
        if context.inert and not _is_local(path, chosen):
            return _as_declared(context, written, declared)
        vectors = {name: t for name, t in declared or () if t and holds_vector(t)}
        if declared and vectors:  # They are read as bags of doubles, and then checked by a cast.
            declared = tuple((n, _of_doubles(t) if t and n in vectors else t) for n, t in declared)
        open_ = partial(_open, context, path, chosen, declared, earlier)
        spelling = None if context.pig else (written, path, context.zone)
        source = open_() if earlier else context.guesses.input(open_, spelling)
    except BindError as error:
        missing = isinstance(error.__cause__, NoSuchInput)
        hint = _NOT_YET if missing and context.schedule.has_commands else error.hint
        if earlier and databases.kind_of(path, chosen.name):
            hint = "; ".join(filter(None, [hint, _NOT_STORED_YET]))
        span = written.using.span if written.using and not missing else written.path.span
        raise reject("unsuitable", error.message, span, hint) from None
    if source.has_own_schema and written.schema:
        return in_place_of(context, written, Load(source, site=context.here, alias=str(source)))
    sorted_by = formats.listed_columns(context, source.schema, written.sorted_by, "SORTED BY")
    node = Load(source, sorted_by, site=context.here)
    if not vectors:
        return node
    env = context.env(written.span)
    columns = ((n, builtins.cast(c, vectors.get(n, c.type), env)) for n, c in passing(node))
    return Scope.over(context, node).project(columns)


def _of_doubles(type_: Type) -> Type:
    return with_leaves(type_, lambda leaf: DOUBLE if leaf == FLOAT32 else leaf)


def _is_local(path: str, chosen: formats.Chosen) -> bool:
    """A `$` is left of a parameter that has no value yet."""
    plain = chosen.python is None and not databases.kind_of(path, chosen.name)
    return plain and "://" not in path and "$" not in path and not is_pipe(path)


def _as_declared(context: Context, written: syntax.Load, declared: Declared | None) -> Node:
    fields = [(name, type_ or (UNTYPED if context.pig else None)) for name, type_ in declared or ()]
    schema = Schema.of((name, type_) for name, type_ in fields if type_ is not None)
    if not fields or len(schema.fields) < len(fields) or "with_path" in written.span.text:
        raise not_known(written.span)
    return _in_memory(context, schema.empty(), schema)


def in_place_of(context: Context, written: syntax.Load, given: Node) -> Node:
    """The rows of the caller or of a database, with the columns and types that the LOAD lists."""
    if not written.schema:
        return replace(given)
    scope, names = Scope.over(context, given), field_names(written.schema)
    have = given.schema.names
    by_position = set(have).isdisjoint(names) and len(have) == len(names)
    columns = []
    for place, (name, declared) in enumerate(zip(names, written.schema, strict=True)):
        if not by_position and name not in have:
            message = f"the input `{given.alias}` has no column `{name}`"
            raise reject("unknown-field", message, declared.span, f"it has {', '.join(have)}")
        value: Expr = given.column(have[place] if by_position else name)
        if declared.type is not None:
            with located(declared.span):
                type_ = resolve_type(declared.type, context.pig, value.type)
                value = builtins.cast(value, type_, context.env(declared.span))
        columns.append((name, value))
    return replace(scope.project(columns))


def _open(
    context: Context,
    path: str,
    chosen: formats.Chosen,
    declared: Declared | None,
    earlier: Written | None,
) -> Input:
    given = chosen.arguments, chosen.options, declared
    if chosen.name and chosen.python is not None:
        from mrflow.runtime.udf.binding import open_loader

        return open_loader(chosen.name, chosen.python, path, *given, pig=context.pig)
    return open_input(
        path,
        chosen.name,
        *given,
        pig=context.pig,
        zone=context.zone,
        pending=earlier.schema if earlier else None,
        partitioned_by=earlier.partitioned_by if earlier else (),
        pending_at=earlier.target if earlier else None,
    )


def values(context: Context, written: syntax.Values) -> Node:
    scope = Scope.apart(context, expressions.NO_FIELDS)
    cells = list(zip(*written.rows, strict=True))
    schema = written.schema or [syntax.FieldDef(None, None, span=written.span)] * len(cells)
    if len(schema) != len(cells):
        message = f"AS lists {len(schema)} field(s), but each row has {len(cells)}"
        raise reject("wrong-width", message, schema[0].span)
    columns, fields = [], []
    for name, declared, own in zip(field_names(tuple(schema)), schema, cells, strict=True):
        found = [expressions.value(scope, cell) for cell in own]
        types = list(dict.fromkeys(value.type for value in found))
        if declared.type is not None:
            type_ = resolve_type(declared.type, context.pig, types[0])
        else:
            with located(own[-1].span):
                type_ = builtins.common_type(types, context.pig)
            type_ = UNTYPED if context.pig and type_ == NULL else type_
        columns.append(_column(context, found, [cell.span for cell in own], type_).alias(name))
        fields.append((name, type_))
    return _in_memory(context, pl.DataFrame(columns), Schema.of(fields))


def one_row(context: Context) -> Node:
    """Something for scalars to be appended to."""
    name = context.fresh("row")
    return _in_memory(context, pl.DataFrame({name: [True]}), Schema.of([(name, BOOLEAN)]))


def _in_memory(context: Context, frame: pl.DataFrame, schema: Schema) -> Node:
    from mrflow.runtime.io.frames import FrameInput

    return Load(FrameInput("VALUES", frame, schema), site=context.here)


def _column(context: Context, cells: Sequence[Expr], spans: Sequence[Span], to: Type) -> pl.Series:
    """Converts all the cells of one type at once, since each call into Polars has a fixed cost."""
    by_type: dict[Type, list[int]] = {}
    for row, cell in enumerate(cells):
        by_type.setdefault(cell.type, []).append(row)
    pieces = []
    for type_, rows in by_type.items():
        own = [spans[row] for row in rows]
        held = [expressions.evaluated(cells[row], spans[row]) for row in rows]
        piece = pl.Series("cell", held, dtype=type_.dtype)
        if type_ != to:
            with located(own[0]):
                converted = builtins.cast(Column("cell", type_), to, context.env(own[0]))
            piece = expressions.computed(piece.to_frame(), converted, own)
        pieces.append(piece.alias("cell"))
    order = pl.Series([row for rows in by_type.values() for row in rows]).arg_sort()
    return pl.concat(pieces).gather(order)
