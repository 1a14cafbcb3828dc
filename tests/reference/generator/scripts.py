"""Draws whole scripts with their data.

Each statement is interpreted as it is drawn, and drawn again if it has no single small answer.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from random import Random
from typing import NamedTuple

from hypothesis import strategies as st

from tests.reference.generator import analytics
from tests.reference.generator import operators as draw
from tests.reference.generator.expressions import NAMES, VALUES, Scope
from tests.reference.generator.tables import draw_tables
from tests.reference.interpreter import expressions as e
from tests.reference.interpreter import inputs, operators, statements
from tests.reference.interpreter.operators import Item, Named
from tests.reference.interpreter.statements import State
from tests.reference.interpreter.values import (
    BOOLEAN,
    DOUBLE,
    LONG,
    SCALARS,
    TEXT,
    Field,
    Unsuitable,
    nulls_first,
)


class Case(NamedTuple):
    pig: bool
    files: list
    statements: list
    outputs: list

    @property
    def text(self):
        return "\n".join(statement.text for statement in self.statements)

    def __repr__(self):
        files = "".join(f"--- file {file.name}\n{file.text}" for file in self.files)
        return f"\n{files}--- script, pig={self.pig}, outputs={self.outputs}\n{self.text}\n"


def cases(pig, salt):
    """Another `salt` gives other scripts from the same seeds."""
    # Hypothesis's own draws favour the smallest scripts, and shrinking them takes thousands of
    # runs. So it supplies the seed, and `comparison.smallest` cuts a failing case down.
    return st.integers().map(lambda seed: draw_case(Random(f"{salt} {pig} {seed}"), pig))


def draw_case(random, pig):
    # Each script favours a few operators, so that they meet each other more often.
    weights = {kind: weight * random.choice([0.1, 0.1, 1, 4]) for kind, weight in _WEIGHTS.items()}
    script = Script(Scope(random, pig), weights, State(pig), count())
    files = [file for _ in range(random.randint(1, 3)) if (file := script.add_input())]
    script.extend(random.randint(2, 7))
    read = {alias for statement in script.statements for alias in statement.reads}
    last = script.statements[-1].assigns[-1]
    outputs = [
        alias
        for alias in script.state.relations
        if alias == last or random.random() < (0.08 if alias in read else 0.8)
    ]
    return Case(pig, files, script.statements, outputs)


class Script:
    """A script, or the body of a loop, as far as it has been drawn."""

    def __init__(self, top, weights, state, numbers, loops=0):
        self._top, self._weights, self._numbers, self._loops = top, weights, numbers, loops
        self.state = state
        self.statements = []
        self.latest = None

    def fresh(self):
        return f"r{next(self._numbers)}"

    def named(self):
        return [Named(alias, each.fields) for alias, each in self.state.relations.items()]

    def scope(self, source=None):
        scalars = tuple(
            e.scalar(alias, field, i)
            for alias, relation in self.state.relations.items()
            if len(relation.rows) <= 1
            for i, field in enumerate(relation.fields)
            if field.type in SCALARS
        )
        scope = replace(self._top, scalars=scalars)
        return scope.inside(source.fields) if source else scope

    def company(self, source, others):
        """The source and some other relations, in any order. It may come twice, renamed."""
        found = [source]
        for _ in range(others):
            other = self._top.pick(self.named())
            found.append(self.assign(operators.renamed(other)) if other in found else other)
        self._top.random.shuffle(found)
        return found

    def add(self, statement):
        state = self.state.after([statement])
        alias = statement.assigns[-1]
        relation = state.relations[alias]
        draw.require(len(relation.fields) <= 12 and (relation.rows or self._top.chance(0.15)))
        self.state = state
        self.statements.append(statement)
        self.latest = Named(alias, relation.fields)
        return self.latest

    def assign(self, operator, alias=None):
        return self.add(statements.assignment(alias or self.fresh(), operator))

    def add_input(self):
        top = self._top
        kinds = [top.pick([LONG, LONG, LONG, TEXT]), LONG, TEXT, top.pick([DOUBLE, BOOLEAN])]
        fields = tuple(map(Field, NAMES, kinds[: top.random.randint(2, 4)]))
        rows = [
            tuple(None if top.chance(0.15) else top.pick(VALUES[f.type]) for f in fields)
            for _ in range(top.pick([0, 1, 3, 4, 5, 6, 6, 8, 8, 10, 12, 14]))
        ]
        alias, file = self.fresh(), None
        if rows and not top.pig and top.chance(0.1):
            operator = inputs.spelled(fields, rows)
        else:
            ascending = top.pick([0, 0, 1, 1, 2])
            rows.sort(key=lambda row: [nulls_first(value) for value in row[:ascending]])
            if not top.pig and top.chance(0.15):
                rows.insert(top.random.randint(0, len(rows)), inputs.MALFORMED)
            elif not top.pig and rows and ascending < 2 and top.chance(0.15):
                i = top.random.randrange(len(rows))
                rows[i] = (rows[i][0], inputs.NO_NUMBER, *rows[i][2:])
            suffix = (
                "tsv" if top.pig else top.pick(["csv", "csv", "csv", "csv.gz", "jsonl", "jsonl"])
            )
            file = inputs.File(f"{alias}.{suffix}", fields, rows, ascending)
            untyped = top.pig and top.chance(0.2)
            operator = inputs.cast_from_untyped(file) if untyped else inputs.loaded(file)
        self.statements.append(statements.assignment(alias, operator))
        self.state = self.state.after(self.statements[-1:])
        self.latest = Named(alias, fields)
        return file

    def extend(self, steps):
        goal = len(self.statements) + steps
        while len(self.statements) < goal:
            source = self.latest if self._top.chance(0.7) else self._top.pick(self.named())
            with suppress(Unsuitable):
                self._step(source)

    def _step(self, source):
        [kind] = self._top.random.choices(list(self._weights), self._weights.values())
        if kind not in _OPERATORS:
            kind(self, source)
            return
        while kind:
            source = self.assign(kind(self, source))
            kind = self._top.chance(0.8) and self._top.pick(draw.SEQUELS.get(kind, [None]))

    def _chain(self, source):
        """Inner joins, with the filters and the totals last, for the optimizer to rearrange."""
        for _ in range(self._top.random.randint(2, 3)):
            source = self.assign(draw.join(self, source, ("",)))
        source = self.assign(draw.filter_(self, source))
        if self._top.chance(0.5):
            self.assign(draw.foreach(self, self.assign(draw.group(self, source))))

    def _split(self, source):
        branches = {self.fresh(): self.scope(source).expression(BOOLEAN) for _ in range(2)}
        self.add(statements.split(source.alias, branches, self._top.chance(0.6) and self.fresh()))

    def _assert(self, source):
        draw.require(not self._loops)
        self.add(statements.assertion(source.alias, self.scope(source).expression(BOOLEAN)))

    def _tables(self, source):
        draw.require(not self._loops and not self._top.pig)
        self.add(draw_tables(self, source))

    def _reload(self, source):
        draw.require(not self._loops and not self._top.pig and _is_plain(source))
        self.add(statements.reloaded(self.fresh(), source.alias))

    def _total(self, source):
        """One row that sums up the source, for what follows to read as a scalar."""
        before, width = self.latest, self._top.random.randint(1, 2)
        whole = self.assign(operators.grouped([source], [], [False], ""))
        self.assign(draw.fitted(self, whole, [Field("n", LONG), Field("x", DOUBLE)][:width]))
        if self._top.chance(0.7):
            self.assign(draw.beside_scalar(self, self._top.pick([before, source]), self.latest))

    def _loop(self, source):
        top = self._top
        draw.require(self._loops < 2)
        carried = [source, *top.some([n for n in self.named() if n != source], 0, 1)]
        draw.require(all(map(_is_plain, carried)))
        rounds, until = top.random.randint(1, 3), None
        if top.chance(0.35):
            carried.append(self._counter(source))
        body = Script(top, self._weights, self.state, self._numbers, self._loops + 1)
        body.latest = source
        for each in carried:
            if each.fields[0].name == "round":
                next_round = e.arithmetic("+", e.column("round", LONG, 0), self._long(1))
                body.assign(operators.foreach(each, [Item(next_round, ("round",))]), each.alias)
                until = e.compared(
                    ">=", e.scalar(each.alias, each.fields[0], 0), self._long(rounds)
                )
            else:
                body.extend(top.random.randint(1, 2))
                body.assign(draw.fitted(body, body.latest, each.fields), each.alias)
        self.add(statements.repeat(rounds + bool(until), body.statements, until))
        self.latest = source

    def _counter(self, source):
        whole = self.assign(operators.grouped([source], [], [False], ""))
        return self.assign(operators.foreach(whole, [Item(self._long(0), ("round",))]))

    def _long(self, value):
        return e.constant(value, LONG, self._top.pig)


def _is_plain(relation):
    return all(field.type in SCALARS and field.name in NAMES for field in relation.fields)


_OPERATORS = draw.WEIGHTS | analytics.WEIGHTS
_WEIGHTS = _OPERATORS | {
    Script._chain: 4,
    Script._split: 2,
    Script._assert: 1,
    Script._tables: 4,
    Script._reload: 3,
    Script._total: 4,
    Script._loop: 4,
}
