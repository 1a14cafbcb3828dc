"""What lowering knows at one point of a script: its aliases, its functions and its settings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import field
from datetime import UTC, datetime
from itertools import count

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Diagnostic, reject, suggestion
from mrflow.grammar.source import Source, Span
from mrflow.planner.lowering.guesses import Guesses
from mrflow.planner.lowering.review import Review
from mrflow.planner.lowering.schedule import Schedule
from mrflow.planner.nodes import EachRound, Node
from mrflow.planner.windows import PendingWindows
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.batches import Site, hidden
from mrflow.runtime.expressions.tree import Expr
from mrflow.runtime.functions import Env


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Gives a place in the script to whatever is found unsuitable."""
    try:
        yield
    except BindError as error:
        raise reject("unsuitable", error.message, span, error.hint) from None


@frozen
class Relation:
    """Rows, and the alias that names their bag in a GROUP and prefixes their fields in a JOIN."""

    node: Node
    alias: str | None
    inline: bool = False  # An operator in parentheses, which only borrows the alias.


@record
class Namespace:
    """What a script has given names to. One that EXEC runs has its own."""

    python: dict[str, object]  # Functions, aggregates, loaders and storers.
    aliases: dict[str, Node] = field(default_factory=dict)
    # Each gives a table's rows, as the EMITs so far make them. An ASSERT puts those that pass
    # among the aliases, where they hide the table until the next EMIT to it.
    tables: dict[str, Callable[[syntax.Name], Node]] = field(default_factory=dict)
    latest: Relation | syntax.Name | None = None  # A table is known only by its name.
    defined: dict[str, syntax.Call] = field(default_factory=dict)
    commands: dict[str, syntax.DefineCommand] = field(default_factory=dict)
    has_jars: bool = False


class Context:
    namespace: Namespace
    here: Site  # Of the statement that is being lowered.

    def __init__(self, pig: bool, zone: str, now: datetime | None = None) -> None:
        self.pig = pig
        self.zone = zone
        self.default_parallel: int | None = None
        self.properties: dict[str, str] = {}  # Whatever else SET has given a value.
        self.loop: int | None = None  # The innermost one.
        self.loop_checks: list[Node] = []  # What tests the ASSERTs in its body. They have no rows.
        self.rounds: list[Node] = []  # For each loop around here, one row with its round's number.
        self.seed: int | None = None
        self.review: Review | None = None
        self.unstored: dict[str, Node] | None = None  # By target, if STOREs are not carried out.
        self.draws = count(1)  # Tells apart the places that draw numbers from one seed.
        self.reduced: set[Node] = set()  # The relations that Pig would have from its reducers.
        self.schedule = Schedule()
        self.guesses = Guesses()
        self.warnings: list[Diagnostic] = []
        self.now = now or datetime.now(UTC)
        self._numbers = count(1)
        self._line_starts: dict[Source, list[int]] = {}
        self._sites: dict[tuple[Source, int], Site] = {}

    def number(self) -> int:
        """One greater than any before."""
        return next(self._numbers)

    @property
    def inert(self) -> bool:
        return self.review is not None and self.review.inert

    def fresh(self, stem: str) -> str:
        """A hidden name that nothing else in the script has."""
        return hidden(f"{stem}{self.number()}")

    def windows(self) -> PendingWindows:
        return PendingWindows(lambda: self.fresh("w"))

    def site(self, span: Span) -> Site:
        source = span.source
        if (starts := self._line_starts.get(source)) is None:
            starts = [0, *(m.end() for m in re.finditer("\n", source.text))]
            self._line_starts[source] = starts
        line = bisect_right(starts, span.start)
        if (site := self._sites.get((source, line))) is None:
            site = self._sites[source, line] = Site(source.name, line, span.line_text.strip())
        return site

    def env(self, span: Span, constructor: tuple[str, ...] = ()) -> Env:
        return Env(self.pig, self.site(span), self.zone, self.now, constructor)

    def warn(self, code: str, message: str, span: Span, hint: str | None = None) -> None:
        self.warnings.append(Diagnostic(code, message, span, hint, "warning"))

    def inherit(self, node: Node, source: Node) -> Node:
        """Notes that Pig would compute a node in the same tasks as its source."""
        if source in self.reduced:
            self.reduced.add(node)
        return node

    def anew(self, node: Node, values: Iterable[Expr] | None = None) -> Node:
        """The input of a step that runs in every round, unless no value of it is volatile."""
        if self.loop is None or (values is not None and not any(v.volatile for v in values)):
            return node
        return EachRound(node, self.loop, site=self.here)

    def knows(self, alias: str) -> bool:
        return alias in self.namespace.aliases or alias in self.namespace.tables

    def relation(self, name: syntax.Name) -> Relation:
        aliases = self.namespace.aliases
        if name.text in aliases:
            return Relation(aliases[name.text], name.text)
        if name.text in self.namespace.tables:
            return Relation(self.namespace.tables[name.text](name), name.text)
        hint = (
            suggestion(name.text, [*aliases, *self.namespace.tables])
            or "assign it before this line"
        )
        raise reject("unknown-relation", f"there is no relation `{name.text}`", name.span, hint)

    def latest(self) -> Relation | None:
        latest = self.namespace.latest
        return self.relation(latest) if isinstance(latest, syntax.Name) else latest

    def assign(self, alias: syntax.Name, node: Node) -> None:
        if alias.text in self.namespace.tables:
            message = f"`{alias.text}` is a table, and so cannot be assigned"
            raise reject("name-clash", message, alias.span, "choose another name")
        self.namespace.aliases[alias.text] = node
        self.namespace.latest = Relation(node, alias.text)
