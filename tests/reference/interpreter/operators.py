"""The relational operators, as nested loops. `clause` is text that changes no row."""

from itertools import combinations, product
from typing import NamedTuple

from tests.reference.interpreter.bags import directed
from tests.reference.interpreter.expressions import Expr, listed
from tests.reference.interpreter.statements import Operator
from tests.reference.interpreter.values import (
    DOUBLE,
    LONG,
    TEXT,
    Bag,
    Field,
    Rows,
    Tuple,
    Unsuitable,
    has_null,
    require_alike,
)


class Named(NamedTuple):
    alias: str
    fields: tuple

    def __str__(self):
        return self.alias

    @property
    def prefixed(self):
        return [Field(f"{self.alias}::{name}", kind) for name, kind in self.fields]


class Item(NamedTuple):
    """Of a GENERATE."""

    expression: Expr
    names: tuple
    flattened: bool = False

    def __str__(self):
        if self.flattened:
            return f"FLATTEN({self.expression}) AS ({listed(self.names)})"
        return f"{self.expression} AS {self.names[0]}"

    @property
    def fields(self):
        kind = self.expression.type
        kinds = [field.type for field in kind.fields] if self.flattened else [kind]
        return list(map(Field, self.names, kinds))

    def choices(self, at):
        value = self.expression.value(at)
        if not self.flattened:
            return Rows([[(value,)]])
        if value is None:
            return Rows([[(None,) * len(self.names)]])
        return value if isinstance(value, Rows) else Rows([[value]])


def _aliases(inputs):
    return tuple(source.alias for source in inputs)


def _combinations(parts):
    rows = Rows([[()]])
    for part in parts:
        rows = rows.flat_map(lambda left, part=part: part.map(lambda right: left + right))
    return rows


def _fitted(value, kind):
    return float(value) if kind == DOUBLE and value is not None else value


def renamed(source):
    return Operator(source.alias, source.fields, lambda _, rows: rows, (source.alias,))


def filtered(source, condition):
    def compute(step, rows):
        return step.keep(rows, condition.value)

    text = f"FILTER {source} BY {condition}"
    return Operator(text, source.fields, compute, (source.alias,), (condition,))


def foreach(source, items, block=()):
    """`block` has the nested statements, which the items already stand on."""

    def compute(step, rows):
        return step.each(rows, lambda at: _combinations([item.choices(at) for item in items]))

    text = f"GENERATE {listed(items)}"
    text = f"FOREACH {source} " + (f"{{ {' '.join(map(str, block))} {text}; }}" if block else text)
    fields = [field for item in items for field in item.fields]
    expressions = [*block, *(item.expression for item in items)]
    return Operator(text, fields, compute, (source.alias,), expressions)


def grouped(inputs, keys, inner, clause):
    """GROUP and COGROUP. Without keys it is ALL."""

    def compute(step, *sides):
        groups = {}
        if not keys and not step.at.pig:
            groups["all", None] = [[] for _ in sides]
        for i, rows in enumerate(sides):
            for key, row in step.keyed(rows, keys[i].value if keys else lambda at: "all"):
                owner = i if has_null(key) else None
                groups.setdefault((key, owner), [[] for _ in sides])[i].append(row)
        return Rows.in_any_order(
            (key, *map(Rows.in_any_order, bags))
            for (key, _), bags in groups.items()
            if all(bag or not needed for bag, needed in zip(bags, inner, strict=True))
        )

    parts = (
        f"{source} {f'BY {keys[i]}' if keys else 'ALL'}{' INNER' * inner[i]}"
        for i, source in enumerate(inputs)
    )
    text = f"{'CO' * (len(inputs) > 1)}GROUP {listed(parts)}{clause}"
    fields = [Field("group", keys[0].type if keys else TEXT)]
    fields += [Field(source.alias, Bag(source.fields)) for source in inputs]
    return Operator(text, fields, compute, _aliases(inputs), keys)


def cubed(source, clauses):
    """Each clause is CUBE or ROLLUP, and the positions of its dimensions."""
    dimensions = [i for _, positions in clauses for i in positions]
    others = [i for i in range(len(source.fields)) if i not in dimensions]

    def levels(word, positions):
        sizes = range(len(positions) + 1)
        if word == "ROLLUP":
            return [positions[:size] for size in sizes]
        return [subset for size in sizes for subset in combinations(positions, size)]

    def known(row, i):
        return "unknown" if row[i] is None and source.fields[i].type == TEXT else row[i]

    def compute(_, rows):
        groups = {}
        for row, level in product(rows, product(*(levels(*clause) for clause in clauses))):
            kept = frozenset(i for positions in level for i in positions)
            key = tuple(known(row, i) if i in kept else None for i in dimensions)
            # A null in the data is no total, even where the two look alike.
            groups.setdefault((key, kept), []).append(key + tuple(row[i] for i in others))
        return Rows.in_any_order((key, Rows.in_any_order(bag)) for (key, _), bag in groups.items())

    text = listed(f"{word}({listed(source.fields[i].name for i in at)})" for word, at in clauses)
    inside = tuple(source.fields[i] for i in dimensions + others)
    fields = [Field("group", Tuple(inside[: len(dimensions)])), Field("cube", Bag(inside))]
    return Operator(f"CUBE {source} BY {text}", fields, compute, (source.alias,))


def joined(inputs, keys, how, clause):
    def pairs(left, right):
        matched = set()
        for key, row in left:
            found = [i for i, (other, _) in enumerate(right) if key == other and not has_null(key)]
            matched.update(found)
            if how in ("SEMI", "ANTI"):
                yield from [(key, row)] * (bool(found) == (how == "SEMI"))
            elif found or how not in ("LEFT", "FULL"):
                yield from ((key, row + right[i][1]) for i in found)
            else:
                yield key, row + (None,) * len(inputs[1].fields)
        for i, (key, row) in enumerate(right):
            if how in ("RIGHT", "FULL") and i not in matched:
                yield key, (None,) * len(inputs[0].fields) + row

    def compute(step, *sides):
        result, *rest = (list(step.keyed(r, k.value)) for r, k in zip(sides, keys, strict=True))
        for right in rest:
            result = list(pairs(result, right))
        return Rows.in_any_order(row for _, row in result)

    parts = [f"{source} BY {key}" for source, key in zip(inputs, keys, strict=True)]
    parts[0] = f"{parts[0]} {how}".rstrip()
    both = [field for source in inputs for field in source.prefixed]
    fields = inputs[0].fields if how in ("SEMI", "ANTI") else both
    return Operator(f"JOIN {listed(parts)}{clause}", fields, compute, _aliases(inputs), keys)


def crossed(inputs, clause):
    def compute(_, *sides):
        return Rows.in_any_order(_combinations(sides))

    fields = [field for source in inputs for field in source.prefixed]
    return Operator(f"CROSS {listed(inputs)}{clause}", fields, compute, _aliases(inputs))


def united(inputs, by_name):
    places = [[f.name if by_name else i for i, f in enumerate(s.fields)] for s in inputs]
    columns = {}
    for source, own in zip(inputs, places, strict=True):
        for place, field in zip(own, source.fields, strict=True):
            name, kind = columns.setdefault(place, field)
            if {kind, field.type} == {LONG, DOUBLE}:
                columns[place] = Field(name, DOUBLE)
            elif kind != field.type:
                raise Unsuitable

    def fit(row, own):
        given = dict(zip(own, row, strict=True))
        return tuple(_fitted(given.get(place), field.type) for place, field in columns.items())

    def compute(_, *sides):
        parts = zip(sides, places, strict=True)
        return Rows.in_any_order(fit(row, own) for rows, own in parts for row in rows)

    text = f"UNION {'ONSCHEMA ' * by_name}{listed(inputs)}"
    return Operator(text, columns.values(), compute, _aliases(inputs))


def distinct(source, clause):
    text = f"DISTINCT {source}{clause}"
    return Operator(text, source.fields, lambda _, rows: rows.distinct(), (source.alias,))


def _sorted(step, rows, keys, descending):
    keyed = step.keyed(rows, lambda at: [key.value(at) for key in keys])
    return keyed.sorted(lambda pair: pair[0], descending).map(lambda pair: pair[1])


def ordered(source, keys, descending, clause):
    def compute(step, rows):
        return _sorted(step, rows, keys, descending)

    text = f"ORDER {source} BY {directed(keys, descending)}{clause}"
    return Operator(text, source.fields, compute, (source.alias,), keys)


def limited(source, count):
    def compute(step, rows):
        most = count.value(step.at)
        if most is None or most < 0:
            raise Unsuitable
        if most <= len(rows) and any(step.losses.values()):
            step.losses[step] = None  # The reading may stop before it meets a bad record.
        return rows.first(most)

    return Operator(f"LIMIT {source} {count}", source.fields, compute, (source.alias,), (count,))


def ranked(source, keys, descending, dense):
    def numbered(_, rows):
        for run in rows.runs:
            require_alike(run)
        return Rows.in_order((n, *row) for n, row in enumerate(rows, 1))

    def by_keys(step, rows):
        runs, rank = [], 1
        for run in _sorted(step, rows, keys, descending).runs:
            runs.append([(rank, *row) for row in run])
            rank += 1 if dense else len(run)
        return Rows(runs)

    text = f"RANK {source}" + f" BY {directed(keys, descending)}{' DENSE' * dense}" * bool(keys)
    fields = [Field(f"rank_{source}", LONG), *source.fields]
    return Operator(text, fields, by_keys if keys else numbered, (source.alias,), keys)
