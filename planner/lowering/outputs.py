"""Statements that give rows to the user: STORE, DUMP, DESCRIBE, EXPLAIN and ILLUSTRATE."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import or_

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import actions, formats, names
from mrflow.planner.lowering.context import Context, Relation, located
from mrflow.planner.lowering.schedule import Written, upstream
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.lowering.spelling import describe
from mrflow.planner.nodes import Keep, Limit, Load, Node, Store, passing
from mrflow.runtime.core.types import LONG, OpenTuple, Schema
from mrflow.runtime.expressions.tree import Literal
from mrflow.runtime.functions import Env
from mrflow.runtime.functions.casts import exported
from mrflow.runtime.io.base import NO_GAPS, Gaps, Output
from mrflow.runtime.io.load import OPEN_ROW
from mrflow.runtime.io.options import short_name
from mrflow.runtime.io.outputs.storer import Storer, StreamStorer
from mrflow.runtime.io.storers import Target, is_storer, open_output, with_mode

_ILLUSTRATED_ROWS = 5
_PIG_TEXT = ("pigstorage", "csvexcelstorage", "jsonstorage")
_CODECS = {"GzipCodec": "gzip", "BZip2Codec": "bzip2", "ZStandardCodec": "zstd"}


def store(context: Context, written: syntax.Store, relation: Relation) -> None:
    pig = context.pig
    target = context.schedule.resolve(formats.path_of(written.path))
    chosen = formats.chosen(context, written.using, "storer", is_storer)
    inner = relation.node.schema
    folders = formats.listed_columns(context, inner, written.partitioned_by, "PARTITIONED BY")
    as_text = chosen.python is None and short_name(chosen.name or "PigStorage") in _PIG_TEXT
    node = _for_output(context, relation.node, as_text)
    schema = node.schema
    folders = tuple(schema.names[inner.names.index(name)] for name in folders)
    given = chosen.arguments, chosen.options
    output: Output
    with located((written.using or written.path).span):
        if chosen.name and chosen.python is not None:
            from mrflow.runtime.udf.binding import open_storer

            output = open_storer(
                chosen.name, chosen.python, target, schema, *given, pig=pig, partitioned_by=folders
            )
        else:
            output = open_output(
                target,
                schema,
                chosen.name,
                *given,
                pig=pig,
                partitioned_by=folders,
                zone=context.zone,
                gaps=NO_GAPS if pig else _gaps(node),
            )
    if pig and isinstance(output, Target):
        plain = chosen.python is None and short_name(chosen.name or "PigStorage") == "pigstorage"
        storer = _compressed(context, written, output.storer) if plain else output.storer
        output = replace(output, storer=storer, reduced=relation.node in context.reduced)
        if not _names_fields(storer):
            schema = Schema.of([(OPEN_ROW, OpenTuple())])
    if written.mode is not None:
        with located(written.path.span):
            output = with_mode(output, written.mode)
    if context.unstored is not None:
        context.unstored[target.rstrip("/")] = relation.node
        return
    stored = Store(node, output, site=context.here, alias=relation.alias)
    context.schedule.store(stored, target, Written(written, schema, folders, target))


def _gaps(node: Node) -> Gaps:
    loads = (each for each in upstream([node], into_loops=True) if isinstance(each, Load))
    return reduce(or_, (load.source.gaps for load in loads), NO_GAPS)


def _compressed(context: Context, written: syntax.Store, storer: Storer) -> Storer:
    """PigStorage obeys two properties, which go before the extension of the target."""
    if context.properties.get("output.compression.enabled") != "true":
        return storer
    codec = context.properties.get("output.compression.codec", "").rpartition(".")[2]
    if codec not in _CODECS:
        message = "output.compression.enabled is set, but not to a codec that mrflow has"
        hint = "SET output.compression.codec org.apache.hadoop.io.compress.GzipCodec"
        raise reject("bad-setting", message, written.span, hint)
    assert isinstance(storer, StreamStorer)
    return replace(storer, compression=_CODECS[codec])


def _names_fields(storer: Storer) -> bool:
    """Whether a later LOAD can learn the schema from the files."""
    return storer.names_columns or bool(storer.companions())


def keep(context: Context, relation: Relation, as_text: bool = False) -> Keep:
    node = _for_output(context, relation.node, as_text)
    return Keep(node, f"kept{context.number()}", site=context.here, alias=relation.alias)


def step_for(context: Context, relation: Relation) -> actions.Compute:
    return actions.Compute((keep(context, relation),))


def dump(context: Context, relation: Relation) -> None:
    kept = keep(context, relation, as_text=True)
    _show(context, [kept], actions.Dump(kept, context.zone))


def inspect(context: Context, verb: str, relation: Relation, history: Iterable[Relation]) -> None:
    """`history` is every relation that has been assigned, in order."""
    alias = relation.alias if relation.alias and not relation.inline else "@"
    if verb == "describe":
        text = describe(alias, relation.node.schema, context.pig)
        context.schedule.show(actions.Describe(text))
    elif verb == "explain":
        context.schedule.show(actions.Explain((step_for(context, relation),), context.here))
    else:
        needed = upstream([relation.node], into_loops=False) - {relation.node}
        steps = {each.node: each for each in history if each.node in needed}
        count = Literal(_ILLUSTRATED_ROWS, LONG)
        samples = tuple(
            keep(context, Relation(Limit(each.node, count, site=context.here), each.alias))
            for each in (*steps.values(), Relation(relation.node, alias))
        )
        _show(context, samples, actions.Illustrate(samples))


def _show(context: Context, keeps: Iterable[Keep], action: actions.Action) -> None:
    """Pig runs each DUMP alone. Otherwise it waits, to share its scans with later outputs."""
    if context.pig:
        context.schedule.flush()
    for kept in keeps:
        context.schedule.keep(kept)
    context.schedule.show(action)
    if context.pig:
        context.schedule.flush()


def _for_output(context: Context, node: Node, as_text: bool) -> Node:
    """`as_text` says that, in a Pig script, it is written as Pig's text."""
    if context.pig and as_text:
        return node
    if context.pig:
        env = Env(pig=True, zone=context.zone)
        return Scope.over(context, node).project((n, exported(e, env)) for n, e in passing(node))
    values = [value for _, value in passing(node)]
    short = names.shortest(node.schema.names)
    return Scope.over(context, node).project(zip(short, values, strict=True))
