"""Lowers the syntax of an expression to a typed `Expr`, within a scope."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Rejected, reject
from mrflow.grammar.source import Span
from mrflow.planner.lowering import functions, names
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.fields import tuple_of
from mrflow.planner.lowering.literals import literal
from mrflow.planner.lowering.scope import Item, Row, Scope
from mrflow.planner.lowering.spelling import spelled
from mrflow.planner.lowering.types import resolve_type, scalar_type
from mrflow.runtime import functions as builtins
from mrflow.runtime.core.types import (
    DATETIME,
    JSON,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    ZONED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
)
from mrflow.runtime.expressions import tree
from mrflow.runtime.expressions.bags import BagMap
from mrflow.runtime.expressions.chain import Chain
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column, Expr, Literal
from mrflow.runtime.functions.intervals import interval_parts

NO_FIELDS = Row("a constant", {})
_DEEPEST_LINK = 16


def value(scope: Scope, written: syntax.Expr) -> Expr:
    return item(scope, written).value


def condition(scope: Scope, written: syntax.Expr) -> Expr:
    with located(written.span):
        return builtins.condition(item(scope, written).value, scope.context.env(written.span))


def item(scope: Scope, written: syntax.Expr) -> Item:
    """One value, with the name that it would give a field."""
    match written:
        case syntax.Name():
            if found := scope.find(written):
                return found
            raise _unknown(scope, written)
        case syntax.Position():
            return scope.row.get(written)
        case syntax.Star() | syntax.Range():
            return Item(tuple_of(scope.context, items(scope, [written]), written.span))
        case syntax.Project():
            return _project(scope, written)
        case syntax.Call():
            if written.options:
                message = "a function takes its arguments by position"
                hint = "to compare, write `==`"
                raise reject("bad-call", message, written.options[0].span, hint)
            return _call(scope, written)
        case syntax.Over():
            from mrflow.planner.lowering.windows import over

            return Item(over(scope, written), span=written.span)
        case syntax.Nested(syntax.Operator() as operator):
            from mrflow.planner.lowering.blocks import nested_operator

            return Item(nested_operator(scope, operator), span=written.span)
        case syntax.Cast():
            operand = item(scope, written.operand)
            converted = cast(scope.context, operand.value, written.type, written.span)
            return replace(operand, value=converted, span=written.span, firm=False)
    with located(written.span):
        return Item(_operation(scope, written), span=written.span)


def _call(scope: Scope, written: syntax.Call) -> Item:
    context = scope.context
    if _is_count_of_star(scope, written):
        hint = "after `g = GROUP r BY ..`, write COUNT(r)"
        raise reject("bad-call", "COUNT takes a bag, not `*`", written.span, hint)
    if not context.pig and functions.is_aggregate(context, written.name):
        from mrflow.planner.lowering.aggregate_calls import aggregate

        return aggregate(scope, written)
    # An interval is given to a function as its text.
    arguments = (
        syntax.Literal(a.text, "string", span=a.span) if isinstance(a, syntax.Interval) else a
        for a in written.arguments
    )
    result = functions.call(scope, written, items(scope, arguments))
    if context.seed is None or not is_draw(result.value):
        return result
    return replace(result, value=seeded(scope, context.seed, next(context.draws), written.span))


def is_draw(expr: Expr) -> bool:
    return isinstance(expr, tree.Call) and expr.function.name == "RANDOM" and not expr.arguments


def seeded(scope: Scope, seed: int, place: int, span: Span) -> Expr:
    """RANDOM(), as a function of the seed, its place in the script and the row."""
    from mrflow.planner.lowering.chance import drawn

    if not scope.has_rows:
        message = "with a seed, RANDOM() is drawn for the rows of a relation, and this is none"
        raise reject("bad-draw", message, span, "draw it in a FOREACH before this statement")
    node, draw = drawn(scope.context, scope.node, seed, place)
    scope.advance(node)
    return draw


def items(scope: Scope, written: Iterable[syntax.Expr]) -> list[Item]:
    """Values in a row, where a star or a range stands for several."""
    found = []
    for each in written:
        if isinstance(each, syntax.Star):
            found += scope.row.everything(each.excepted)
        elif isinstance(each, syntax.Range):
            found += scope.row.between(each)
        else:
            found.append(item(scope, each))
    return found


def cast(context: Context, operand: Expr, written: syntax.Type, span: Span) -> Expr:
    type_ = resolve_type(written, context.pig, operand.type)
    if type_ == DATETIME and operand.type in (UNTYPED, ZONED):
        type_ = ZONED
    with located(span):
        return builtins.cast(operand, type_, replace(context.env(span), fields="position"))


def constant(context: Context, written: syntax.Expr) -> object:
    return evaluated(value(Scope.apart(context, NO_FIELDS), written), written.span)


def evaluated(expr: Expr, span: Span) -> object:
    """The Python value of an expression that reads no column."""
    if isinstance(expr, Literal):
        return expr.value
    if expr.volatile:
        message = "this has to be a constant, but it may differ each time"
        raise reject("not-constant", message, span, "compute it in a FOREACH")
    return computed(pl.DataFrame(height=1), expr, [span]).to_list()[0]


def computed(frame: pl.DataFrame, expr: Expr, spans: Sequence[Span]) -> pl.Series:
    """Evaluates rows that the script spells out. A failure rejects it, at the row's span."""
    result = evaluate(frame, {"value": expr})
    for failure in result.rejections:
        detail = f": {failure.detail}" if failure.detail else ""
        raise reject("bad-constant", failure.cause + detail, spans[failure.row], failure.hint)
    return result.frame.to_series().cast(expr.type.dtype)


def whole_number(context: Context, written: syntax.Expr, what: str, least: int = 0) -> int:
    number = constant(context, written)
    if type(number) is not int or number < least:
        message = f"{what} has to be a whole number, {least} or more"
        raise reject("bad-constant", message, written.span)
    return number


def depth(expr: Expr, known: dict[Expr, int]) -> int:
    if expr not in known:
        known[expr] = 1 + max([depth(child, known) for child in expr.children], default=0)
    return known[expr]


def _operation(scope: Scope, written: syntax.Expr) -> Expr:
    context = scope.context
    env = context.env(written.span)
    match written:
        case syntax.Literal():
            return literal(written, context.pig)
        case syntax.TypedLiteral(type_, text):
            # Pig casts bytes to a datetime, but not a chararray.
            source = Literal(text, UNTYPED if context.pig else STRING)
            target = scalar_type(type_, context.pig)
            return Literal(evaluated(builtins.cast(source, target, env), written.span), target)
        case syntax.Lookup(base, key):
            return builtins.index(value(scope, base), value(scope, key), env)
        case syntax.Index(base, position):
            return builtins.element_at(value(scope, base), value(scope, position), env)
        case syntax.Interval():
            hint = "add it to a time, as in `at + INTERVAL '1 hour'`"
            raise reject("bad-interval", "an interval is no value by itself", written.span, hint)
        case syntax.Negate(operand):
            return builtins.negate(value(scope, operand), env)
        case syntax.Arithmetic():
            return _arithmetic(scope, written)
        case syntax.Compare(operator, left, right):
            _refuse_null(context, left, right)
            return builtins.compare(operator, value(scope, left), value(scope, right), env)
        case syntax.Matches(operand, pattern):
            return builtins.matches(value(scope, operand), value(scope, pattern), env)
        case syntax.Like(operand, pattern):
            return builtins.like(value(scope, operand), value(scope, pattern), env)
        case syntax.IsNull(operand):
            return tree.IsNull(value(scope, operand))
        case syntax.In(operand, choices):
            _refuse_null(context, *choices)
            return builtins.is_in(value(scope, operand), [value(scope, c) for c in choices], env)
        case syntax.Between(operand, low, high):
            bounds = value(scope, low), value(scope, high)
            return builtins.between(value(scope, operand), *bounds, env)
        case syntax.Not(operand):
            return builtins.logical_not(condition(scope, operand))
        case syntax.And(operands):
            return tree.And(tuple([condition(scope, each) for each in operands]))
        case syntax.Or(operands):
            return tree.Or(tuple([condition(scope, each) for each in operands]))
        case syntax.Conditional(test, then, otherwise):
            results = [value(scope, then), value(scope, otherwise)]
            return _choice([condition(scope, test)], results, env)
        case syntax.Case():
            return _case(scope, written)
        case syntax.TupleOf(parts):
            return tuple_of(context, items(scope, parts), written.span)
    assert isinstance(written, syntax.BagOf | syntax.MapOf)
    found = items(scope, written.items)
    if isinstance(written, syntax.BagOf):
        return functions.bag_of(context, found, written.span)
    return functions.builtin("TOMAP", [each.value for each in found], env)


def _refuse_null(context: Context, *operands: syntax.Expr) -> None:
    for operand in () if context.pig else operands:
        if isinstance(operand, syntax.Literal) and operand.span.text.lower() == "null":
            message = "a comparison with NULL is never true"
            raise reject("null-comparison", message, operand.span, "write IS NULL or IS NOT NULL")


def _is_count_of_star(scope: Scope, call: syntax.Call) -> bool:
    """SQL's habit. In a row of one field, `*` may well be a bag."""
    starred = any(isinstance(argument, syntax.Star) for argument in call.arguments)
    return starred and call.name.text.upper() == "COUNT" and len(scope.row.fields) != 1


def _arithmetic(scope: Scope, written: syntax.Arithmetic) -> Expr:
    result = value(scope, written.first)
    links: list[Expr] = []
    variable = ""
    depths: dict[Expr, int] = {}
    for operator, operand in written.rest:
        if depths and depth(result, depths) > _DEEPEST_LINK:
            links.append(result)
            variable = variable or scope.context.fresh("t")
            result = Column(variable, result.type)
        env = scope.context.env(operand.span)
        if isinstance(operand, syntax.Interval) and operator in ("+", "-"):
            with located(operand.span):
                for unit, count in interval_parts(operand.text):
                    signed = Literal(-count if operator == "-" else count, LONG)
                    result = functions.builtin(
                        "DATE_ADD", [Literal(unit, STRING), signed, result], env
                    )
        else:
            right = value(scope, operand)
            with located(replace(written.span, end=max(written.span.start, operand.span.end))):
                result = builtins.arithmetic(operator, result, right, env)
        depth(result, depths)
    return Chain((*links, result), variable) if links else result


def _case(scope: Scope, written: syntax.Case) -> Expr:
    env = scope.context.env(written.span)
    subject = value(scope, written.subject) if written.subject else None
    tests, results = [], []
    for test, result in written.branches:
        if subject is None:
            tests.append(condition(scope, test))
        else:
            _refuse_null(scope.context, test)
            with located(test.span):
                tests.append(builtins.compare("==", subject, value(scope, test), env))
        results.append(value(scope, result))
    otherwise = value(scope, written.otherwise) if written.otherwise else Literal(None, NULL)
    return _choice(tests, [*results, otherwise], env)


def _choice(tests: Sequence[Expr], results: Sequence[Expr], env: builtins.Env) -> Expr:
    *chosen, otherwise = builtins.unify(results, env)
    branches: list[tuple[Expr, Expr]] = []
    for test, result in zip(tests, chosen, strict=True):
        branches.append((test, result))
        if env.pig and not isinstance(test, tree.IsNull):
            branches.append((tree.IsNull(test), Literal(None, otherwise.type)))
    return tree.Case(tuple(t for t, _ in branches), tuple(r for _, r in branches), otherwise)


def _project(scope: Scope, written: syntax.Project) -> Item:
    base, context = written.base, scope.context
    owner = f"`{names.label(base.span)}`"
    if isinstance(base, syntax.Name) and _is_scalar(scope, base):
        _refuse_joined_alias(scope, base, written)
        return _selected(context, scope.scalar(base), written)
    whole = value(scope, base)
    if whole.type == UNTYPED:
        with located(written.span):
            whole = builtins.cast(whole, OpenTuple(), context.env(written.span))
    if isinstance(whole.type, Tuple | OpenTuple):
        return _selected(context, Row.of_tuple(owner, whole), written)
    if not isinstance(whole.type, Bag):
        keyed = isinstance(whole.type, Map) or whole.type == JSON
        hint = f"look a key up with {owner[:-1]}#'key'`" if keyed else None
        message = f"{owner} has no fields: its type is {spelled(whole.type, context.pig)}"
        raise reject("unknown-field", message, written.span, hint)
    variable, inner = scope.within(owner, whole.type)
    chosen = _selected(context, inner.row, written)
    body = chosen.value
    if len(written.fields) == 1 and isinstance(body.type, Tuple | OpenTuple):
        body = tuple_of(context, [chosen], written.span)  # Or it would pass for the row.
    return Item(BagMap(whole, variable, body, chosen.name or "$0"), span=written.span)


def _is_scalar(scope: Scope, base: syntax.Name) -> bool:
    """A field goes first. But a macro cannot know what else its caller's rows hold."""
    if not scope.context.knows(base.text):
        return False
    found = scope.find(base)
    if found is None:
        return True
    return bool(base.in_macro) and not isinstance(found.value.type, Tuple | OpenTuple | Bag)


def _refuse_joined_alias(scope: Scope, base: syntax.Name, written: syntax.Project) -> None:
    """After a JOIN, SQL's `u.country` would read the only row of `u`, and not the joined one."""
    prefixes = {name.rpartition("::")[0].rpartition("::")[2] for name in scope.row.fields}
    if base.text in prefixes and not scope.context.pig:
        field = written.fields[0]
        meant = f"{base.written}::{field.written if isinstance(field, syntax.Name) else 'field'}"
        message = f"`{names.label(written.span)}` reads the relation `{base.written}`, not this row"
        raise reject("joined-alias", message, written.span, f"write `{meant}`")


def _selected(context: Context, row: Row, written: syntax.Project) -> Item:
    chosen = [row.get(column) for column in written.fields]
    if len(chosen) == 1:
        return replace(chosen[0], span=written.span, firm=False)
    return Item(tuple_of(context, chosen, written.span), span=written.span)


def _unknown(scope: Scope, name: syntax.Name) -> Rejected:
    error = scope.row.lacks(name, list(scope.locals))
    text, hint = name.written, error.diagnostic.hint
    holders = [
        field
        for field, held in scope.row.fields.items()
        if isinstance(row := held.type.row if isinstance(held.type, Bag) else held.type, Tuple)
        and text in map(names.bare, row.names)
    ]
    if holders:
        hint = "did you mean " + " or ".join(f"`{each}.{text}`" for each in holders) + "?"
        hint += " The key is `group`." if "group" in scope.row.fields else ""
    elif scope.context.knows(name.text):
        hint = (
            f"`{text}` is a relation: GROUP it to get a bag, or read its only row as `{text}.field`"
        )
    elif name.span.text.startswith('"'):
        hint = f"a string takes single quotes: '{text}'"
    elif scope.row is NO_FIELDS:
        hint = "a string takes single quotes, and a parameter a `$`"
    return Rejected(replace(error.diagnostic, hint=hint))
