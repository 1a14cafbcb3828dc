"""Draws windows, joins with a condition and each key's first row, over plain columns."""

from tests.reference.generator.expressions import NAMES
from tests.reference.generator.operators import require
from tests.reference.interpreter import analytics
from tests.reference.interpreter import expressions as e
from tests.reference.interpreter.values import BOOLEAN, LONG, SCALARS


def _columns(script, fields, skipped=0):
    require(not script.scope().pig)
    found = [e.column(name, kind, i) for i, (name, kind) in enumerate(fields, skipped)]
    found = [each for each in found if each.type in SCALARS and each.type != BOOLEAN]
    require(found and all(each.text != "group" for each in found))
    return found


def _ordering(script, source):
    scope, columns = script.scope(source), _columns(script, source.fields)
    order = scope.random.sample(columns, scope.random.randint(1, len(columns)))
    return scope, columns, order, [scope.chance(0.4) for _ in order]


def window(script, source):
    scope, columns, order, descending = _ordering(script, source)
    taken = {field.name.rpartition("::")[2] for field in source.fields}
    free = [name for name in NAMES if name not in taken]
    function = scope.pick([*analytics.FOLDS, *analytics.PLACES, "LAG"])
    argument = scope.pick(columns)
    require(free and (function != "SUM" or argument.type == LONG))
    key = scope.pick(columns) if scope.chance(0.7) else None
    before = scope.pick([None, 0, 2]) if function in analytics.FOLDS else None
    return analytics.windowed(source, free[0], function, argument, key, order, descending, before)


def first_of_each(script, source):
    scope, columns, order, descending = _ordering(script, source)
    return analytics.first_of_each(source, scope.pick(columns), order, descending)


def match(script, source):
    scope, (left, right) = script.scope(source), script.company(source, 1)

    def alike(ours, theirs):
        pairs = [(a, b) for a in ours for b in theirs if a.type == b.type]
        require(pairs)
        return scope.pick(pairs)

    skipped, as_of = len(left.fields), scope.chance(0.35)
    sides = alike(_columns(script, left.prefixed), _columns(script, right.prefixed, skipped))
    keys = alike(_columns(script, left.fields), _columns(script, right.fields))
    how = scope.pick(["", "LEFT"] if as_of else ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
    symbol = scope.pick(["<", "<=", ">", ">="] if as_of else e.COMPARISONS)
    return analytics.matched([left, right], keys * scope.chance(0.5), how, sides, symbol, as_of)


WEIGHTS = {window: 4, first_of_each: 1, match: 4}
