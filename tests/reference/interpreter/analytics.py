"""Windows, joins with a condition and each key's first row, as nested loops."""

from tests.reference.interpreter.bags import directed
from tests.reference.interpreter.expressions import COMPARISONS
from tests.reference.interpreter.statements import Operator
from tests.reference.interpreter.values import LONG, Field, Rows, require_alike

FOLDS = {"SUM": sum, "MIN": min, "MAX": max}
PLACES = ("ROW_NUMBER", "RANK", "DENSE_RANK")


def _partitions(step, rows, key, order, descending):
    """Each as its runs of peers."""
    found = {}
    for row in rows:
        found.setdefault(key and key.value(step.at.on(row)), []).append(row)
    for each in map(Rows.in_any_order, found.values()):
        yield each.sorted(lambda row: [o.value(step.at.on(row)) for o in order], descending).runs


def windowed(source, name, function, argument, key, order, descending, before):
    """Adds a field. A fold's frame starts `before` rows back, or without that is the default."""

    def value(values, place, first_peer, peers, runs_before):
        if function in PLACES:
            return 1 + (place, first_peer, runs_before)[PLACES.index(function)]
        if function == "LAG":
            return values[place - 1] if place else None
        start, end = (0, first_peer + peers) if before is None else (place - before, place + 1)
        frame = [each for each in values[max(start, 0) : end] if each is not None]
        return FOLDS[function](frame) if frame else None

    def results(step, runs):
        values, done = [argument.value(step.at.on(row)) for run in runs for row in run], 0
        for number, run in enumerate(runs):
            if function in ("ROW_NUMBER", "LAG") or before is not None:
                require_alike(run)
            for place, row in enumerate(run, done):
                yield (*row, value(values, place, done, len(run), number))
            done += len(run)

    def compute(step, rows):
        partitions = _partitions(step, rows, key, order, descending)
        return Rows.in_any_order(row for runs in partitions for row in results(step, runs))

    window = f"PARTITION BY {key} " * bool(key) + f"ORDER BY {directed(order, descending)}"
    window += "" if before is None else f" ROWS {before} PRECEDING"
    call = f"{function}({'' if function in PLACES else argument}) OVER ({window})"
    added = Field(name, LONG if function in PLACES else argument.type)
    text = f"FOREACH {source} GENERATE *, {call} AS {name}"
    return Operator(text, [*source.fields, added], compute, (source.alias,))


def first_of_each(source, key, order, descending):
    def compute(step, rows):
        firsts = [runs[0] for runs in _partitions(step, rows, key, order, descending)]
        for run in firsts:
            require_alike(run)
        return Rows.in_any_order(run[0] for run in firsts)

    text = f"DISTINCT {source} BY {key} ORDER BY {directed(order, descending)}"
    return Operator(text, source.fields, compute, (source.alias,))


def matched(inputs, keys, how, sides, symbol, as_of):
    """The `sides` of the comparison are over the fields of both inputs. `keys` may be empty."""
    blanks = [(None,) * len(source.fields) for source in inputs]

    def matches(at, row, right):
        found = {}
        for i, other in enumerate(right):
            pair = [key.value(at.on(each)) for key, each in zip(keys, (row, other), strict=False)]
            a, b = (side.value(at.on(row + other)) for side in sides)
            if None not in (*pair, a, b) and len(set(pair)) < 2 and COMPARISONS[symbol](a, b):
                found[i] = b
        if as_of and found:
            nearest = (max if ">" in symbol else min)(found.values())
            ties = [i for i, b in found.items() if b == nearest]
            require_alike([right[i] for i in ties])
            return ties[:1]
        return list(found)

    def pairs(at, left, right):
        unmatched = dict(enumerate(right))
        for row in left:
            found = matches(at, row, right)
            if how in ("SEMI", "ANTI"):
                yield from [row] * (bool(found) == (how == "SEMI"))
                continue
            yield from (row + right[i] for i in found)
            yield from [row + blanks[1]] * (not found and how in ("LEFT", "FULL"))
            unmatched = {i: other for i, other in unmatched.items() if i not in found}
        if how in ("RIGHT", "FULL"):
            yield from (blanks[0] + other for other in unmatched.values())

    def compute(step, left, right):
        return Rows.in_any_order(pairs(step.at, left, list(right)))

    by = [f" BY {key}" for key in keys] or ["", ""]
    text = f"JOIN {inputs[0]}{by[0]} {how}".rstrip() + f", {inputs[1]}{by[1]}"
    text += f" {'ASOF' if as_of else 'ON'} {sides[0]} {symbol} {sides[1]}"
    both = [field for source in inputs for field in source.prefixed]
    fields = inputs[0].fields if how in ("SEMI", "ANTI") else both
    return Operator(text, fields, compute, tuple(source.alias for source in inputs))
