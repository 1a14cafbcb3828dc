"""What the name of a function or format stands for: a DEFINE, Python code or a builtin."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected, reject, suggestion
from mrflow.grammar.source import Span
from mrflow.planner.lowering import unread
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.fields import open_row, tuple_of
from mrflow.planner.lowering.review import not_known
from mrflow.planner.lowering.scope import Item, Scope
from mrflow.planner.lowering.types import parse_field
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import UNTYPED, Bag
from mrflow.runtime.expressions.bags import BagDistinct, BagMap
from mrflow.runtime.expressions.tree import Call, Expr, Function, MakeTuple
from mrflow.runtime.functions.casts import as_instant
from mrflow.runtime.functions.shapes import retyped
from mrflow.runtime.operators.window.calls import RANKINGS

_CALLABLE = ("function", "aggregate")
# These name the fields of their results after their arguments, and so are lowered here.
_BY_NAMES = ("totuple", "plucktuple")
# Pig has these built in, and so scripts name them without a package.
_ONLY_IN_JAVA = (
    *("BinStorage", "HBaseStorage", "OrcStorage", "PigDump", "TrevniStorage"),
    *("InvokeForDouble", "InvokeForFloat", "InvokeForInt", "InvokeForLong", "InvokeForString"),
)

_HABITS = {
    **dict.fromkeys(("IF", "IIF", "IFF"), "write `condition ? a : b`, or CASE WHEN .. END"),
    **dict.fromkeys(("IFNULL", "NVL"), "write COALESCE(a, b)"),
    **dict.fromkeys(
        ("PERCENTILE", "PERCENTILE_CONT", "PERCENTILE_DISC", "QUANTILE_CONT", "APPROX_PERCENTILE"),
        "write QUANTILE(bag.field, 0.95)",
    ),
    **dict.fromkeys(("GROUP_CONCAT", "LISTAGG"), "write STRING_AGG(bag.field, ',')"),
    **dict.fromkeys(("ARRAY_AGG", "COLLECT_LIST"), "`bag.field` is already that list"),
    **dict.fromkeys(("UNNEST", "EXPLODE"), "write FLATTEN(bag) as an item of GENERATE"),
    **{
        name: f"it needs a window, as in `{name}(..) OVER (PARTITION BY k ORDER BY t)`"
        for name in (*RANKINGS, "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE")
    },
}


@frozen
class Target:
    """What a name leads to."""

    name: str
    python: object | None  # None if it is built in.
    definition: syntax.Call | None  # What DEFINE gave, with the arguments for the constructor.


def register(context: Context, statement: syntax.Register) -> None:
    path = statement.path
    assert isinstance(path.value, str)
    language = statement.language
    if language is None and not path.value.endswith(".py"):
        if not (context.pig or path.value.lower().endswith(".jar")):
            raise reject("bad-register", "REGISTER takes a Python file, ending in .py", path.span)
        context.namespace.has_jars = True
        context.warn("jar-ignored", "mrflow runs no Java, so this jar is ignored", path.span)
        return
    from mrflow.runtime.udf import binding

    file = statement.span.source.folder / path.value
    if context.pig and not os.path.exists(file):
        file = Path(context.schedule.resolve(path.value))  # Where Pig itself looks.
    with located(path.span):
        if context.inert:
            offered: Mapping[str, object] = unread.outline(file)
        else:
            offered = binding.register(file, language.text if language else None)
    prefix = f"{statement.namespace.text}." if statement.namespace else ""
    context.namespace.python.update({prefix + name: thing for name, thing in offered.items()})
    for name, thing in offered.items():
        if context.review is not None and isinstance(thing, unread.Unread):
            context.review.functions[prefix + name] = thing.place


def resolve(
    context: Context, name: syntax.Name, kinds: Sequence[str], built_in: Callable[[str], bool]
) -> Target:
    """`kinds` are those of the Python objects that would do."""
    definition = context.namespace.defined.get(name.text)
    full = definition.name.text if definition else name.text
    if (thing := _python(context, full, kinds)) is not None:
        if isinstance(thing, unread.Unread) and not (thing.returns and "function" in kinds):
            raise not_known(name.span)
        return Target(full, thing, definition)
    namespace, _, short = full.rpartition(".")
    registered = any(each.startswith(f"{namespace}.") for each in context.namespace.python)
    if built_in(full) and not registered:
        return Target(full, None, definition)
    for stand_in in () if registered else (name.text, short):
        if (thing := _python(context, stand_in, kinds)) is not None:
            if isinstance(thing, unread.Unread):
                raise not_known(name.span)
            return Target(stand_in, thing, definition)
    if (
        full in context.namespace.python and not context.inert
    ):  # Binding it says what kind of thing it is instead.
        return Target(full, context.namespace.python[full], definition)
    from mrflow.planner.lowering import plugins

    with located(name.span):
        if (thing := plugins.load(full, kinds)) is not None:
            return Target(full, thing, definition)
    if full in _ONLY_IN_JAVA or (
        namespace and not registered and (context.pig or "." in namespace)
    ):
        raise _java(name, full, kinds[0])
    if "function" not in kinds and not namespace:
        return Target(full, None, definition)  # The registry of formats knows what to suggest.
    known = [*context.namespace.python, *context.namespace.defined, *builtins.names(context.pig)]
    hint = _HABITS.get(full.upper()) or suggestion(full, known)
    if hint is None and context.namespace.has_jars:
        raise _java(name, full, kinds[0])
    hint = hint or "REGISTER a Python file that defines it"
    raise reject("unknown-function", f"there is no {kinds[0]} `{full}`", name.span, hint)


def _counting_distinct(written: syntax.Call) -> syntax.Call:
    return replace(written, name=replace(written.name, text="COUNT_DISTINCT", in_macro=()))


def call(scope: Scope, written: syntax.Call, arguments: Sequence[Item]) -> Item:
    context = scope.context

    def built_in(name: str) -> bool:
        return _short(name) in _BY_NAMES or builtins.lookup(name, context.pig) is not None

    target = resolve(context, written.name, _CALLABLE, built_in)
    env = context.env(written.span, _constructor(target))
    values = [argument.value for argument in arguments]
    with located(written.span):
        if isinstance(target.python, unread.Unread):
            result_field = parse_field(str(target.python.returns), pig=context.pig)
            function = Function(target.name, _not_run, can_fail=True, eager=True, volatile=True)
            value = Call(function, tuple(values), result_field.type)
            return Item(value, result_field.name or None, written.span, firm=False)
        if target.python is not None:
            from mrflow.runtime.udf import binding

            values = [as_instant(value, env) for value in values]
            parse = partial(parse_field, pig=context.pig)
            result, name = binding.bind(
                target.name,
                target.python,
                values,
                env=env,
                fresh=context.fresh,
                parse=parse,
                once=scope.once,
            )
            return Item(result, name, written.span, firm=False)
        match written.arguments, values:
            case [syntax.Nested()], [BagDistinct(bag)] if target.name.upper() == "COUNT":
                # As in SQL, `COUNT(DISTINCT x)` skips nulls. A named bag's COUNT is of its rows.
                return call(scope, _counting_distinct(written), [replace(arguments[0], value=bag)])
        if _short(target.name) == "plucktuple":
            arguments = _plucked(arguments, env.constructor, written)
        if _short(target.name) in _BY_NAMES:
            return Item(tuple_of(context, arguments, written.span), span=written.span)
        if _short(target.name) == "tobag":
            return Item(bag_of(context, arguments, written.span), span=written.span)
        if _short(target.name) == "bloom" and env.constructor:  # It reads what a STORE has written.
            path = context.schedule.resolve(env.constructor[0])
            context.schedule.before_load(path)
            env = replace(env, constructor=(path,))
        return Item(builtin(target.name, values, env), span=written.span)


def is_aggregate(context: Context, name: syntax.Name) -> bool:
    definition = context.namespace.defined.get(name.text)
    full = definition.name.text if definition else name.text
    if full in context.namespace.python:
        return _python(context, full, ["aggregate"]) is not None
    if (found := builtins.lookup(full, context.pig)) is not None:
        return found.is_aggregate
    from mrflow.planner.lowering import plugins

    with located(name.span):
        if (thing := plugins.load(full, _CALLABLE)) is not None:
            context.namespace.python[full] = thing
    return thing is not None and is_aggregate(context, name)


def _not_run(*columns: object) -> None:
    raise AssertionError("the plan of a script whose code is unread is never run")


def one_field(bag: Expr, variable: str, value: Expr) -> Expr:
    """A bag whose one field is a tuple, which would otherwise pass for the row."""
    return BagMap(bag, variable, MakeTuple(("value",), (value,)))


def bag_of(context: Context, items: Sequence[Item], span: Span) -> Expr:
    """TOBAG. A star or a range over rows without a schema stands for each of their fields."""
    if any(item.spliced for item in items):
        return retyped(open_row(context, items, span), Bag(UNTYPED, "$0"))
    return builtin("TOBAG", [item.value for item in items], context.env(span))


def builtin(name: str, arguments: Sequence[Expr], env: builtins.Env) -> Expr:
    found = builtins.lookup(name, env.pig)
    assert found is not None
    return found.bind(arguments, env)


def _plucked(fields: Sequence[Item], constructor: Sequence[str], call: syntax.Call) -> list[Item]:
    """The fields that start with a prefix or match it as a pattern; after 'false', the others."""
    if len(constructor) not in (1, 2) or any(field.spliced for field in fields):
        message = "PluckTuple needs a prefix, and fields that have names"
        raise reject("bad-call", message, call.span, "DEFINE p PluckTuple('a::'); then call p(*)")
    prefix, wanted = constructor[0], constructor[-1].lower() != "false" or len(constructor) == 1
    try:
        pattern = re.compile(prefix)
    except re.error as error:
        raise reject(
            "bad-call", f"'{prefix}' is no regular expression: {error}", call.span
        ) from None

    def matches(name: str) -> bool:
        return name.startswith(prefix) or pattern.fullmatch(name) is not None

    return [field for field in fields if matches(field.name or "") == wanted]


def _constructor(target: Target) -> tuple[str, ...]:
    found = []
    for argument in target.definition.arguments if target.definition else ():
        if not isinstance(argument, syntax.Literal):
            raise reject("bad-call", "DEFINE takes strings as arguments", argument.span)
        found.append(str(argument.value))
    return tuple(found)


def _python(context: Context, name: str, kinds: Sequence[str]) -> object | None:
    thing = context.namespace.python.get(name)
    if thing is None:
        return None
    if isinstance(thing, unread.Unread):
        return thing if thing.returns is None or "function" in kinds else None
    from mrflow.runtime.udf import binding

    return thing if binding.kind_of(thing) in kinds else None


def _short(name: str) -> str:
    return name.removeprefix("org.apache.pig.builtin.").lower()


def _java(name: syntax.Name, full: str, kind: str) -> Rejected:
    decorated = "" if kind == "function" else f" under `@mrflow.{kind}`"
    hint = (
        f"write `def {name.text.rpartition('.')[2]}(..)`{decorated} in a Python file,"
        " and add `REGISTER 'file.py';` above this line"
    )
    return reject("java", f"`{full}` is a Java {kind}, which mrflow cannot run", name.span, hint)
