"""The quantities of the data that bounds are made of, and sums of their products."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mrflow.planner.nodes import Node
from mrflow.runtime.core.frozen import frozen


@frozen
class Quantity:
    """With a node: the most of its rows that share a value of `keys`, or without keys all rows."""

    letter: str
    meaning: str
    node: Node | None = None
    keys: tuple[str, ...] = ()


@frozen
class Term:
    factors: tuple[Quantity, ...] = ()
    log_of: Quantity | None = None

    def times(self, other: Term) -> Term:
        return Term(self.factors + other.factors, self.log_of or other.log_of)

    def covers(self, other: Term) -> bool:
        """Whether it grows at least as fast."""
        has_all = all(self.factors.count(q) >= other.factors.count(q) for q in other.factors)
        return has_all and other.log_of in (None, self.log_of)

    def spelled(self, symbols: Mapping[Quantity, str]) -> str:
        log = [f"log {symbols[self.log_of]}"] if self.log_of else []
        return "·".join([*map(symbols.__getitem__, self.factors), *log]) or "1"


@frozen
class Bound:
    """O(the sum of its terms), which is also O(the largest of them)."""

    terms: tuple[Term, ...] = (Term(),)

    @staticmethod
    def of(quantity: Quantity) -> Bound:
        return Bound((Term((quantity,)),))

    @staticmethod
    def total(bounds: Iterable[Bound]) -> Bound:
        return _simplified(term for bound in bounds for term in bound.terms)

    def __add__(self, other: Bound) -> Bound:
        return Bound.total((self, other))

    def __mul__(self, other: Bound) -> Bound:
        return _simplified(a.times(b) for a in self.terms for b in other.terms)

    @property
    def to_sort(self) -> Bound:
        """The time to sort so many records. Each term must be one quantity at the most."""
        return Bound(tuple(Term(term.factors, *term.factors) for term in self.terms))

    @property
    def quantities(self) -> list[Quantity]:
        return [quantity for term in self.terms for quantity in term.factors]

    def spelled(self, symbols: Mapping[Quantity, str]) -> str:
        terms = sorted((term.spelled(symbols) for term in self.terms), key=lambda t: (len(t), t))
        return f"O({' + '.join(terms)})"


CONSTANT = Bound()


def _simplified(terms: Iterable[Term]) -> Bound:
    found = dict.fromkeys(term for term in terms if term.factors)
    having: dict[Quantity, list[Term]] = {}
    for term in found:
        for quantity in term.factors:
            having.setdefault(quantity, []).append(term)
    kept = (t for t in found if not any(o != t and o.covers(t) for o in having[t.factors[0]]))
    return Bound(tuple(kept) or CONSTANT.terms)
