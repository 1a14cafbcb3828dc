"""Draws one operator over the relations that a script has so far."""

from dataclasses import replace

from tests.reference.generator.expressions import NAMES
from tests.reference.interpreter import bags, operators
from tests.reference.interpreter import expressions as e
from tests.reference.interpreter.operators import Item
from tests.reference.interpreter.values import (
    BOOLEAN,
    DOUBLE,
    LONG,
    NUMBERS,
    SCALARS,
    Bag,
    Tuple,
    Unsuitable,
    holds_bag,
)


def require(holds):
    if not holds:
        raise Unsuitable


def _parallel(scope):
    return f" PARALLEL {scope.random.randint(1, 3)}" if scope.chance(0.25) else ""


def filter_(script, source):
    scope = script.scope(source)
    if scope.chance(0.4) or not scope.plain():
        return operators.filtered(source, scope.expression(BOOLEAN))
    # A test of one column is what the optimizer can move furthest.
    column = scope.pick(scope.plain())
    symbol = scope.pick(["==", "!="] if column.type == BOOLEAN else e.COMPARISONS)
    test = e.compared(symbol, column, scope.constant(column.type))
    return operators.filtered(source, e.is_null(column, True) if scope.chance(0.25) else test)


def foreach(script, source):
    scope, block = script.scope(source), []
    if scope.of_kind(Bag) and scope.chance(0.55):
        scope, block = _block(scope)
    names = scope.random.sample(NAMES, len(NAMES))
    items = []
    if scope.chance(0.7):  # Keys usually come first, and stay.
        items.append(_item(scope.columns[0], names, scope.chance(0.8)))
    for _ in range(scope.random.randint(1, 3)):
        if scope.chance(0.3 if scope.of_kind(Bag) else 0.12):
            items.append(_item(scope.bag(), names, scope.chance(0.75)))
        elif scope.chance(0.15 if scope.of_kind(Bag) else 0.45):
            items.append(_item(scope.pick(scope.columns), names, scope.chance(0.3)))
        elif scope.chance(0.05):
            pair = e.together([scope.leaf(scope.any_type()), scope.expression(LONG)])
            items.append(_item(pair, names, flatten=False))
        else:
            items.append(_item(scope.expression(scope.any_type()), names, flatten=False))
    return operators.foreach(source, items, block)


def _item(expression, names, flatten):
    flatten = flatten and isinstance(expression.type, Bag | Tuple)
    width = len(expression.type.fields) if flatten else 1
    require(width <= len(names))
    return Item(expression, tuple(names.pop() for _ in range(width)), flatten)


def _block(scope):
    lines = []

    def define(expression):
        nonlocal scope
        name = f"b{len(lines)}"
        lines.append(expression._replace(text=f"{name} = {expression};"))
        scope = replace(scope, columns=(*scope.columns, expression._replace(text=name)))
        return scope.columns[-1]

    for _ in range(scope.random.randint(1, 3)):
        found = scope.nested() if scope.chance(0.9) else scope.expression(LONG)
        if found:
            named = define(found)
            if found.text.startswith("ORDER") and scope.chance(0.6):
                define(bags.limited(named, scope.random.randint(1, 3)))
    return scope, lines


def _leading(scope, source):
    """The first column, or after a join the first of either side."""
    sides = {}
    for field, column in zip(source.fields, scope.columns, strict=True):
        sides.setdefault(field.name.rpartition("::")[0], column)
    return scope.pick(sides.values())


def _keys(script, inputs):
    """A key for each input, all of one shape. The first column is likely, as it may be sorted."""
    scopes = [script.scope(source) for source in inputs]
    first = scopes[0]
    if first.chance(0.6):
        leading = [_leading(*pair) for pair in zip(scopes, inputs, strict=True)]
        if len({key.type for key in leading}) == 1 and not holds_bag(leading[0].type):
            return leading

    def part(scope, kind):
        columns = [each for each in scope.plain() if each.type == kind]
        if columns and scope.chance(0.8):
            return columns[0] if scope.chance(0.5) else scope.pick(columns)
        return scope.expression(kind, 1)

    keys = []
    kinds = [first.any_type() for _ in range(1 + first.chance(0.3))]
    for scope in scopes:
        parts = [part(scope, kind) for kind in kinds]
        if len(parts) > 1 and first.chance(0.4) and len(scope.plain()) > 1:
            leading = scope.plain()[:2]
            parts = leading if [each.type for each in leading] == kinds else parts
        require(len(inputs) > 1 or len({each.text for each in parts}) == len(parts))
        keys.append(parts[0] if len(parts) == 1 else e.together(parts))
    return keys


def group(script, source):
    scope = script.scope(source)
    keys = [] if scope.chance(0.15) else _keys(script, [source])
    clause = _parallel(scope)
    if keys and keys[0].type == LONG and keys[0].text in NAMES and scope.chance(0.1):
        clause = f" PARTITION BY SIZE((chararray) {keys[0]}){clause}"
    return operators.grouped([source], keys, [False], clause)


def cogroup(script, source):
    scope = script.scope(source)
    inputs = script.company(source, 1 + scope.chance(0.2))
    keys = [] if scope.chance(0.08) else _keys(script, inputs)
    inner = [bool(keys) and scope.chance(0.2) for _ in inputs]
    return operators.grouped(inputs, keys, inner, _parallel(scope))


def cube(script, source):
    scope = script.scope(source)
    require(all(field.name in NAMES for field in source.fields))
    usable = [i for i, field in enumerate(source.fields) if field.type in SCALARS]
    dimensions = scope.some(usable, 2, 3)
    require(len(dimensions) > 1)
    cut = scope.random.randrange(len(dimensions))
    parts = filter(None, (dimensions[:cut], dimensions[cut:]))
    return operators.cubed(source, [(scope.pick(["CUBE", "ROLLUP"]), part) for part in parts])


def join(script, source, kinds=("", "LEFT", "RIGHT", "FULL") * 2 + ("SEMI", "ANTI")):
    scope = script.scope(source)
    how = scope.pick(kinds)
    inputs = script.company(source, 1 + (not how and scope.chance(0.25)))
    keys = _keys(script, inputs)
    if keys[0].type in NUMBERS and scope.chance(0.1):
        keys[1] = script.scope(inputs[1]).leaf(scope.pick(NUMBERS))
    replicated = how in ("", "LEFT") and scope.chance(0.1)
    return operators.joined(
        inputs, keys, how, " USING 'replicated'" * replicated + _parallel(scope)
    )


def cross(script, source):
    return operators.crossed(script.company(source, 1), _parallel(script.scope(source)))


def union(script, source):
    def shape(fields):
        return [LONG if field.type == DOUBLE else field.type for field in fields]

    scope = script.scope(source)
    if scope.chance(0.35):
        inputs = script.company(source, 1)
        require(not any("::" in field.name for each in inputs for field in each.fields))
        by_name = True
    else:
        alike = [each for each in script.named() if shape(each.fields) == shape(source.fields)]
        inputs = [source, *(scope.pick(alike) for _ in range(1 + scope.chance(0.2)))]
        by_name = False
    scope.random.shuffle(inputs)
    return operators.united(inputs, by_name)


def distinct(script, source):
    require(not holds_bag(Tuple(source.fields)))
    return operators.distinct(source, _parallel(script.scope(source)))


def order(script, source):
    scope = script.scope(source)
    keys, descending = scope.sort_keys(len(source.fields))
    require(keys)
    if scope.chance(0.15):
        keys[0] = e.arithmetic("-", scope.constant(LONG), scope.expression(LONG))
    return operators.ordered(source, keys, descending, _parallel(scope))


def limit(script, source):
    scope = script.scope(source)
    counts = [each for each in scope.scalars if each.type == LONG]
    if counts and scope.chance(0.3):
        return operators.limited(source, scope.pick(counts))
    return operators.limited(source, e.constant(scope.pick([0, 1, 2, 3, 5, 200]), LONG, pig=False))


def rank(script, source):
    scope = script.scope(source)
    require(all(field.name != f"rank_{source}" for field in source.fields))
    keys, descending = scope.sort_keys(len(source.fields)) if scope.chance(0.7) else ([], [])
    return operators.ranked(source, keys, descending, scope.chance(0.4))


def fitted(script, source, fields):
    """A FOREACH that gives exactly these scalar fields."""
    scope = script.scope(source)
    items = [Item(scope.expression(field.type, 1), (field.name,)) for field in fields]
    return operators.foreach(source, items)


def beside_scalar(script, source, total):
    scope = script.scope(source)
    value = e.scalar(total.alias, total.fields[0], 0)
    if scope.chance(0.4):
        return operators.filtered(source, e.compared("<=", scope.leaf(LONG), value))
    share = e.arithmetic("-", scope.leaf(LONG), value)
    return operators.foreach(source, [Item(scope.columns[0], ("k",)), Item(share, ("n",))])


WEIGHTS = {
    filter_: 7,
    foreach: 7,
    group: 7,
    cogroup: 2,
    cube: 1,
    join: 8,
    cross: 1,
    union: 3,
    distinct: 2,
    order: 4,
    limit: 2,
    rank: 2,
}
# What usually follows, and is what the optimizer looks for.
SEQUELS = {
    group: [foreach],
    cogroup: [foreach],
    cube: [foreach],
    order: [limit, limit, filter_],
    join: [filter_, filter_, group, group, join],
    foreach: [filter_, join, group, None, None, None],
}
