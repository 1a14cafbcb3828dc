"""Calls that a script makes through its syntax, and that no builtin has a name for."""

import polars as pl

from mrflow.runtime.core.types import BOOLEAN
from mrflow.runtime.data.batches import Site
from mrflow.runtime.expressions.tree import Call, Checked, Expr, Function


def asserted(condition: Expr, message: str, site: Site) -> Expr:
    """True where the condition is, and a failure everywhere else."""
    function = Function("ASSERT", _check, (f"Assertion violated: {message}",), can_fail=True)
    return Call(function, (condition,), BOOLEAN, site)


def fields_from(row: Expr, start: int) -> Expr:
    """The rest of a tuple of unknown width."""
    return Call(Function("FIELDS_FROM", _rest, (start,)), (row,), row.type)


def _check(holds: pl.Expr, cause: str) -> Checked:
    return Checked(holds, ~holds.fill_null(False), cause)


def _rest(row: pl.Expr, start: int) -> pl.Expr:
    return row.list.slice(start)
