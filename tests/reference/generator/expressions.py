"""Draws expressions of a wanted type over the names that are in scope."""

from dataclasses import dataclass, replace
from random import Random

from tests.reference.interpreter import bags
from tests.reference.interpreter import expressions as e
from tests.reference.interpreter.values import (
    BOOLEAN,
    DOUBLE,
    LONG,
    NUMBERS,
    SCALARS,
    TEXT,
    Bag,
    Tuple,
)

# Few values, so that keys meet; some of the texts are numbers, so that a cast fails on some rows.
VALUES = {
    LONG: (*(0, 1, 1, 2, 2, 3, 4, -1) * 4, 1 << 33),
    DOUBLE: (0.0, 0.5, 1.0, 2.0, 2.0, -1.25, 3.0),
    TEXT: ("1", "2", "2", "0", "a", "b", "a b a", "3.5", "a b a b a b a é", "a b a b a b a b"),
    BOOLEAN: (True, False),
}
# Few names too, so that one often comes to stand for another column.
NAMES = ("k", "n", "s", "x", "y", "z", "u", "v", "w", "p", "q", "m")


def answers_to(field, name):
    return f"::{field.name}".endswith(f"::{name}")


@dataclass(frozen=True)
class Scope:
    random: Random
    pig: bool
    columns: tuple = ()  # Of the row at hand, and within a bag of the row around it.
    scalars: tuple = ()
    depth: int = -1
    safe: bool = False  # Nothing drawn may fail.

    def inside(self, fields):
        """The scope of a relation's rows, or of a bag's, whose fields hide the outer names."""

        def visible(outer):
            name = outer.text.split(".")[0]
            joined = any(f"::{name}::" in f"::{field.name}" for field in fields)
            return name[0] != "$" and not joined and not any(answers_to(f, name) for f in fields)

        own = [
            e.column(self._spelling(fields, i), field.type, i, self.depth + 1)
            for i, field in enumerate(fields)
        ]
        return replace(
            self,
            columns=(*own, *filter(visible, self.columns)),
            scalars=tuple(filter(visible, self.scalars)),
            depth=self.depth + 1,
        )

    def _spelling(self, fields, position):
        name = fields[position].name
        short = name.split("::")[-1]
        if self.chance(0.1):
            return f"${position}"
        return short if sum(answers_to(field, short) for field in fields) == 1 else name

    def chance(self, share):
        return self.random.random() < share

    def pick(self, choices):
        return self.random.choice(list(choices))

    def some(self, choices, least, most):
        choices = list(choices)
        return self.random.sample(choices, min(len(choices), self.random.randint(least, most)))

    def of_kind(self, kind):
        return [column for column in self.columns if isinstance(column.type, kind)]

    def plain(self):
        """The scalar columns, and the scalar parts of tuples."""
        tuples = self.of_kind(Tuple)
        parts = [e.member(whole, i) for whole in tuples for i in range(len(whole.type.fields))]
        return [each for each in (*self.columns, *parts) if each.type in SCALARS]

    def any_type(self):
        return self.pick([LONG, LONG, DOUBLE, TEXT, *(each.type for each in self.plain())])

    def constant(self, kind):
        return e.constant(None if self.chance(0.04) else self.pick(VALUES[kind]), kind, self.pig)

    def leaf(self, kind):
        scalars = [each for each in self.scalars if each.type == kind]
        if scalars and self.chance(0.25):
            return self.pick(scalars)
        if self.of_kind(Bag) and self.chance(0.7) and (found := self.aggregate(kind)):
            return found
        columns = [each for each in self.plain() if each.type == kind]
        return self.pick(columns) if columns and self.chance(0.95) else self.constant(kind)

    def aggregate(self, kind):
        bag = self.pick(self.of_kind(Bag)[-2:] if self.chance(0.7) else self.of_kind(Bag))
        if kind == BOOLEAN:
            return None if self.safe else bags.is_empty(bag)
        found = [bags.counted(bag, self.pig), e.size(bag)]
        for i, field in enumerate(bag.type.fields):
            names = ["COUNT", "COUNT_DISTINCT"] * (field.type in SCALARS)
            names += ["MIN", "MAX"] * (field.type in (*NUMBERS, TEXT))
            names += ["SUM", "SUM", "MEDIAN"] * (field.type in NUMBERS)
            found += [bags.aggregated(name, bag, i) for name in names]
            if field.type in NUMBERS:
                found.append(e.quarters(bags.aggregated("AVG", bag, i)))
        fitting = [each for each in found if each.type == kind]
        return self.pick(fitting) if fitting else None

    def expression(self, kind, room=2):
        if room < 0 or self.chance(0.05 if kind == BOOLEAN else 0.55 if room else 1):
            return self.leaf(kind)

        def part(kind):
            return self.expression(kind, room - 1)

        forms = self._forms(kind, part)
        if self.chance(0.12):
            return e.chosen(part(BOOLEAN), part(kind), part(kind), as_case=self.chance(0.5))
        if self.chance(0.05) and not self.pig:
            return e.tried(self.pick(forms)())
        return self.pick(forms)()

    def _forms(self, kind, part):
        if kind == LONG:
            sure = [
                lambda: e.arithmetic(self.pick("+-*"), part(LONG), self._operand(LONG, part)),
                lambda: e.remainder(part(LONG), e.constant(2, LONG, self.pig)),
                lambda: e.size(part(TEXT)),
            ]
            failing = [
                lambda: e.parsed(part(TEXT), self.pig),
                lambda: e.quotient(part(LONG), part(LONG), self.pig),
                lambda: e.remainder(part(LONG), part(LONG)),
            ]
            return sure + ([] if self.safe else self.some(failing, 0, 2))
        if kind == DOUBLE:
            return [
                lambda: e.arithmetic(self.pick("+-"), part(DOUBLE), part(self.pick(NUMBERS))),
                lambda: e.converted(part(LONG), DOUBLE),
            ]
        if kind == TEXT:
            return [
                lambda: e.concatenated(part(TEXT), self._operand(TEXT, part)),
                lambda: e.upper(part(TEXT)),
                lambda: e.converted(part(LONG), TEXT),
            ]
        other = self.any_type()
        symbols = ["==", "!="] if other == BOOLEAN else ["!=", "<=", ">=", *e.COMPARISONS]
        nullable = self.pick(self.columns) if self.columns and self.chance(0.6) else part(other)
        return [
            *[lambda: e.compared(self.pick(symbols), part(other), self._operand(other, part))] * 4,
            *[lambda: e.connected(self.pick(["AND", "OR"]), part(BOOLEAN), part(BOOLEAN))] * 3,
            lambda: e.is_null(nullable, self.chance(0.4)),
            lambda: e.among(part(other), [self.constant(other) for _ in range(3)]),
            lambda: e.negated(part(BOOLEAN)),
        ]

    def _operand(self, kind, part):
        return self.constant(kind) if self.chance(0.6) else part(kind)

    def bag(self):
        """One that is in scope, or else one made of scalars."""
        if self.of_kind(Bag) and self.chance(0.9):
            bag = self.pick(self.of_kind(Bag)[-2:] if self.chance(0.7) else self.of_kind(Bag))
            if self.chance(0.7):
                return bag
            return bags.projected(bag, self.some(range(len(bag.type.fields)), 1, 2))
        if self.chance(0.5):
            return bags.tokens(self.leaf(TEXT))
        kind = self.any_type()
        return bags.bag_of([self.expression(kind, 1) for _ in range(2)])

    def sort_keys(self, width):
        """Among the first `width` columns: often all, so that a LIMIT has one answer."""
        usable = [column for column in self.columns[:width] if column.type in SCALARS]
        keys = self.some(usable, *((width, width) if self.chance(0.5) else (1, 2)))
        keys += keys[: self.chance(0.1)]
        return keys, [self.chance(0.35) for _ in keys]

    def nested(self):
        """A nested operator over one of the bags in scope, or None if the draw does not fit."""
        bag = self.pick(self.of_kind(Bag)[-1:] if self.chance(0.7) else self.of_kind(Bag))
        fields = bag.type.fields
        inner = self.inside(fields)
        match self.pick(["FILTER", "FILTER", "ORDER", "ORDER", "LIMIT", "DISTINCT", "FOREACH"]):
            case "FILTER":
                return bags.filtered(bag, inner.expression(BOOLEAN), inner.depth)
            case "ORDER":
                keys, descending = inner.sort_keys(len(fields))
                return bags.ordered(bag, keys, descending, inner.depth) if keys else None
            case "LIMIT":
                return bags.limited(bag, self.random.randint(0, 3))
            case "FOREACH":
                names = self.some(NAMES, 1, 3)
                items = [inner.expression(inner.any_type()) for _ in names]
                return bags.mapped(bag, items, names, inner.depth)
        usable = [i for i, field in enumerate(fields) if field.type in SCALARS]
        if len(usable) == len(fields) and self.chance(0.4):
            return bags.distinct(bag)
        return bags.distinct(bags.projected(bag, self.some(usable, 1, 2))) if usable else None
