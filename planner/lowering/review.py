"""Lowering for a reader and not for a run: it goes on after an error, and notes each alias."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from typing import TYPE_CHECKING

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import Diagnostic, Rejected, reject
from mrflow.grammar.source import Span
from mrflow.grammar.syntax.names import defined, mentioned, nodes_in
from mrflow.runtime.core.frozen import record
from mrflow.runtime.core.types import Schema

if TYPE_CHECKING:
    from mrflow.planner.lowering.unchanged import Unchanged

_NOT_KNOWN = "not-known"
_LATEST = "@"


@record
class Review:
    # If so, none of the script's Python runs, and only local files are opened.
    inert: bool = False
    unchanged: Unchanged | None = None  # What earlier reviews of the same script have left.
    errors: list[Diagnostic] = field(default_factory=list)
    # In order, with None where the fields are not known.
    definitions: list[tuple[syntax.Name, Schema | None]] = field(default_factory=list)
    functions: dict[str, Span] = field(default_factory=dict)  # Where each Python one is defined.
    _unknown: set[str] = field(default_factory=set)
    _lacks_code: bool = False

    def attempt(
        self,
        statement: syntax.Statement,
        lower: Callable[[], None],
        schema_of: Callable[[str], Schema | None],
    ) -> None:
        """What depends on a statement that failed is passed over, since its errors would follow."""
        names = list(defined(statement))
        made = {name.text for name in names} | ({_LATEST} if _is_relation(statement) else set())
        failed = isinstance(statement, syntax.Broken) or self._depends(statement)
        try:
            if not failed:
                lower()
        except Rejected as rejected:
            failed, code = True, rejected.diagnostic.code
            if code != _NOT_KNOWN and not (self._lacks_code and code == "unknown-function"):
                self.errors.append(rejected.diagnostic)
            self._lacks_code |= isinstance(statement, syntax.Register)
        self._unknown = self._unknown | made if failed else self._unknown - made
        self.definitions += [(name, None if failed else schema_of(name.text)) for name in names]

    def _depends(self, statement: syntax.Statement) -> bool:
        if not self._unknown or isinstance(statement, syntax.Table):
            return False
        fields = {
            n.name.text for n in nodes_in(statement) if isinstance(n, syntax.FieldDef) and n.name
        }
        is_load = isinstance(getattr(statement, "relation", None), syntax.Load)
        return bool(self._unknown & mentioned(statement) - (fields if is_load else set()))


def _is_relation(statement: syntax.Statement) -> bool:
    return isinstance(statement, syntax.Assign | syntax.Split | syntax.Broken)


def not_known(span: Span) -> Rejected:
    """For what only running the script's code, or reaching out to a server, would tell."""
    return reject(_NOT_KNOWN, "this is not known until the script runs", span)
