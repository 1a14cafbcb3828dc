"""Expressions over bags: the aggregates, and the operators of a nested FOREACH.

`depth` says which row of `At` an operator's own expressions read.
"""

import statistics

from tests.reference.interpreter.expressions import built, listed, strict
from tests.reference.interpreter.values import (
    BOOLEAN,
    DOUBLE,
    LONG,
    TEXT,
    BadRecord,
    Bag,
    Field,
    Rows,
    Unsuitable,
)

# By name, the type of the result unless it is the argument's, and the result for some values.
AGGREGATES = {
    "SUM": (None, lambda values: sum(values) if values else None),
    "MIN": (None, lambda values: min(values, default=None)),
    "MAX": (None, lambda values: max(values, default=None)),
    "AVG": (DOUBLE, lambda values: sum(values) / len(values) if values else None),
    "MEDIAN": (DOUBLE, lambda values: float(statistics.median(values)) if values else None),
    "COUNT": (LONG, len),
    "COUNT_DISTINCT": (LONG, lambda values: len(set(values))),
}


def projected(bag, positions):
    names = [f"${i}" for i in positions]
    text = f"{bag}.{names[0]}" if len(names) == 1 else f"{bag}.({listed(names)})"
    kind = Bag(tuple(bag.type.fields[i] for i in positions))
    return strict(text, kind, lambda rows: rows.map(lambda r: tuple(r[i] for i in positions)), bag)


def aggregated(name, bag, position):
    kind, compute = AGGREGATES[name]
    return strict(
        f"{name}({bag}.${position})",
        kind or bag.type.fields[position].type,
        lambda rows: compute([row[position] for row in rows if row[position] is not None]),
        bag,
    )


def counted(bag, pig):
    def compute(rows):
        return sum(not pig or row[0] is not None for row in rows)

    return strict(f"COUNT({bag})", LONG, compute, bag)


def is_empty(bag):
    def value(at):
        rows = bag.value(at)
        if rows is None and at.pig:
            raise BadRecord
        return None if rows is None else not rows

    return built(f"IsEmpty({bag})", BOOLEAN, value, bag)


def tokens(text):
    def compute(spelled):
        return Rows.in_order((token,) for token in spelled.split())

    return strict(f"TOKENIZE({text})", Bag((Field("token", TEXT),)), compute, text)


def bag_of(items):
    def value(at):
        return Rows.in_order((item.value(at),) for item in items)

    return built(f"TOBAG({listed(items)})", Bag((Field("$0", items[0].type),)), value, *items)


def _over(text, kind, bag, compute, *parts):
    def value(at):
        rows = bag.value(at)
        rows = Rows([]) if rows is None and at.pig else rows
        try:
            return None if rows is None else compute(rows, at)
        except BadRecord:
            # The bad record is the element if the bag is never built, and else the outer row.
            raise Unsuitable from None

    return built(text, kind, value, bag, *parts)


def filtered(bag, condition, depth):
    def compute(rows, at):
        return rows.filter(lambda row: condition.value(at.on(row, depth)))

    return _over(f"FILTER {bag} BY {condition}", bag.type, bag, compute, condition)


def mapped(bag, items, names, depth):
    def compute(rows, at):
        return rows.map(lambda row: tuple(item.value(at.on(row, depth)) for item in items))

    text = listed(f"{item} AS {name}" for item, name in zip(items, names, strict=True))
    kind = Bag(tuple(Field(name, item.type) for item, name in zip(items, names, strict=True)))
    return _over(f"FOREACH {bag} GENERATE {text}", kind, bag, compute, *items)


def ordered(bag, keys, descending, depth):
    def compute(rows, at):
        return rows.sorted(lambda row: [key.value(at.on(row, depth)) for key in keys], descending)

    return _over(f"ORDER {bag} BY {directed(keys, descending)}", bag.type, bag, compute, *keys)


def directed(keys, descending):
    return listed(f"{key}{' DESC' * down}" for key, down in zip(keys, descending, strict=True))


def distinct(bag):
    return _over(f"DISTINCT {bag}", bag.type, bag, lambda rows, _: rows.distinct())


def limited(bag, count):
    return _over(f"LIMIT {bag} {count}", bag.type, bag, lambda rows, _: rows.first(count))
