"""Evaluates expressions once per element of a column of bags, and hands failures to the rows."""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.types import Bag
from mrflow.runtime.expressions.flat import ITEM, OWNER, flatten
from mrflow.runtime.expressions.scope import Evaluator, Failure
from mrflow.runtime.expressions.tree import Checked, Expr


class ElementEvaluator(Evaluator):
    """A scope with a row for each element. The column `variable` holds the element."""

    def __init__(self, outer: Evaluator, bags: pl.Series, variable: str) -> None:
        self.elements = flatten(bags)
        self.owners = self.elements[OWNER]
        super().__init__(self.elements[ITEM].alias(variable).to_frame(), outer._shared)
        self._outer = outer
        self._variable = variable
        if (live := outer.live()) is not None:
            self._guard = self._inward(live)

    def value(self, expr: Expr) -> pl.Expr:
        if not self._is_the_same_for_all(expr):
            return super().value(expr)
        if expr.movable:
            return self._inward(self._outer.value(expr))
        return self._from_the_outer_row(expr)

    def results(self, exprs: Sequence[Expr]) -> list[pl.Series]:
        """The values for every element. A row fails if one of its elements does."""
        evaluated = self.finish({str(n): self.value(expr) for n, expr in enumerate(exprs)})
        if evaluated.failed is not None:
            for failure in self._failures:
                self._fail_owners(failure)
        # A result that is all null has no type yet.
        return [v.cast(e.type.dtype) for v, e in zip(evaluated.frame, exprs, strict=True)]

    def _is_the_same_for_all(self, expr: Expr) -> bool:
        """Whether to compute it once per bag.

        Otherwise `v > AVG(bag.v)` would copy the bag for each of its elements. That is why a
        volatile function of a whole bag, such as a user's, is also called only once.
        """
        if not expr.columns or self._variable in expr.columns:
            return False
        takes_a_bag = any(isinstance(child.type, Bag) for child in expr.children)
        return not expr.volatile or (takes_a_bag and not any(c.volatile for c in expr.children))

    def _from_the_outer_row(self, expr: Expr) -> pl.Expr:
        """Evaluates it for the rows of which some element gets here, and fails those elements."""
        outer, live = self._outer, self.live()
        owners = self.owners if live is None else self.owners.filter(self.series(live)[0])
        reached = pl.repeat(False, outer.height, eager=True).scatter(owners.unique(), True)
        first = len(outer._failures)
        with outer.narrowing() as narrow:
            narrow(outer.share(reached))
            value = outer.value(expr)
        failures, outer._failures = outer._failures[first:], outer._failures[:first]
        for failure in failures:
            self.accept(_moved(failure, outer, self.owners), failure.site)
        return self._inward(value)

    def _fail_owners(self, failure: Failure) -> None:
        failed = self.series(failure.mask)[0].arg_true()
        if failed.is_empty():
            return
        firsts = failed.filter(self.owners.gather(failed).is_first_distinct())
        culprits = pl.repeat(None, self._outer.height, dtype=firsts.dtype, eager=True)
        culprits = culprits.scatter(self.owners.gather(firsts), firsts)
        self._outer.accept(_moved(failure, self, culprits), failure.site)

    def _inward(self, value: pl.Expr) -> pl.Expr:
        return self.share(self._outer.series(value)[0].gather(self.owners))


def _moved(failure: Failure, scope: Evaluator, rows: pl.Series) -> Checked:
    """The failure of these rows of a scope, in the form that another scope accepts."""

    def gather(part: pl.Expr) -> pl.Series:
        return scope.series(part)[0].gather(rows)

    return Checked(
        pl.lit(None),
        gather(failure.mask),
        failure.cause if isinstance(failure.cause, str) else gather(failure.cause),
        None if failure.detail is None else gather(failure.detail),
        failure.hint,
    )
