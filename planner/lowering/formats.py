"""What LOAD and STORE have in common: a path, the format after USING, and lists of columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field, replace

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject
from mrflow.planner.lowering import expressions, functions
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.scope import Row, Scope
from mrflow.planner.lowering.types import declared_fields, parse_fields
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.expressions.tree import Column
from mrflow.runtime.io.load import Declared
from mrflow.runtime.io.options import short_name

_TAKING_A_SCHEMA = ("jsonloader", "parquetloader")
_PIGGYBANK = "org.apache.pig.piggybank.storage"
_STAND_INS = {
    "com.twitter.elephantbird.pig.load.JsonLoader": "ElephantBirdJsonLoader",
    **{f"{_PIGGYBANK}.{name}": name for name in ("XMLLoader", "MyRegExLoader")},
    **{f"{_PIGGYBANK}.apachelog.{name}": name for name in ("CommonLogLoader", "CombinedLogLoader")},
}
_PACKAGES = (
    "",
    "org.apache.pig.builtin",
    f"{_PIGGYBANK}.avro",
    "parquet.pig",
    "org.apache.parquet.pig",
)


@frozen
class Chosen:
    """A format, with the values of its arguments. With no name, the path or the dialect decides."""

    name: str | None = None
    python: object | None = None
    arguments: tuple[object, ...] = ()
    options: dict[str, object] = field(default_factory=dict)
    declared: Declared | None = None  # The schema, for a loader that takes one as an argument.

    def fields(self, schema: syntax.Schema | None, pig: bool) -> Declared | None:
        return declared_fields(schema, pig) if schema else self.declared


def chosen(
    context: Context, using: syntax.Call | None, kind: str, built_in: Callable[[str], bool]
) -> Chosen:
    if using is None:
        return Chosen()
    target = functions.resolve(
        context, using.name, (kind,), lambda n: built_in(_STAND_INS.get(n, n if _ours(n) else ""))
    )
    if target.python is None:
        target = replace(target, name=_STAND_INS.get(target.name, target.name))
    call = using if using.arguments or using.options else target.definition or using
    options = {each.name.text: expressions.constant(context, each.value) for each in call.options}
    arguments = [expressions.constant(context, argument) for argument in call.arguments]
    short = short_name(target.name) if target.python is None else None
    declared = None
    if arguments and isinstance(first := arguments[0], str):
        if short == "protobuf":  # A .proto file is code, and so lies beside the script.
            arguments[0] = str(call.span.source.folder / first)
        elif short in _TAKING_A_SCHEMA:
            with located(call.arguments[0].span):
                declared = parse_fields(first, context.pig)
            del arguments[0]
    return Chosen(target.name, target.python, tuple(arguments), options, declared)


def _ours(name: str) -> bool:
    """Other libraries have classes of the same names, such as JsonLoader, that read otherwise."""
    package, _, short = name.rpartition(".")
    if package == _PIGGYBANK:
        return short.lower().startswith("csv")
    return package in _PACKAGES


def path_of(written: syntax.Literal) -> str:
    path = str(written.value)
    if not path or "\0" in path:
        problem = "holds a NUL character" if path else "is empty"
        raise reject("bad-path", f"this path {problem}", written.span)
    return path


def listed_columns(
    context: Context, schema: Schema, written: Sequence[syntax.Expr], clause: str
) -> tuple[str, ...]:
    scope = Scope.apart(context, Row.of_columns("the relation", schema))
    found: dict[str, None] = {}
    for each in written:
        for item in expressions.items(scope, [each]):
            if item.spliced or not isinstance(item.value, Column):
                raise reject("bad-key", f"{clause} takes only fields of the schema", each.span)
            found[item.value.name] = None
    return tuple(found)
