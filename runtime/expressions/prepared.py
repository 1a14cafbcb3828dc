"""Expressions that a step evaluates together over every batch, with the work they can spare."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, DATE, STRING, Tuple
from mrflow.runtime.data import dictionaries
from mrflow.runtime.data.batches import pick
from mrflow.runtime.expressions.scope import Evaluated, Evaluator, Query, repeated
from mrflow.runtime.expressions.tree import Call, Column, Expr, GetField, substitute, walk


class Prepared:
    def __init__(self, outputs: Mapping[str, Expr]) -> None:
        calls = _narrowed(*outputs.values())
        self.outputs = {name: substitute(e, calls) if calls else e for name, e in outputs.items()}
        self._shared = repeated(list(self.outputs.values()))
        parts = list(walk(*outputs.values()))
        read = {part.type for part in parts if isinstance(part, Column)}
        only_tests = all(expr.type == BOOLEAN for expr in outputs.values())
        costly = STRING in read or (DATE in read and not only_tests)
        # What it reads, if that has text or dates and nothing can fail.
        self._costly: list[str] = []
        if costly and all(expr.movable and not expr.warns for expr in outputs.values()):
            self._costly = sorted({name for expr in outputs.values() for name in expr.columns})
        self._queries: dict[int, Query] = {}  # The names that one adds depend on the frame's width.

    def evaluate(self, frame: pl.DataFrame) -> Evaluated:
        """Functions of text and dates are computed once for each value, if repeats are known."""
        known = self._costly and dictionaries.repeats([frame[name] for name in self._costly])
        if not known:
            return self._on_every_row(frame)
        results = self._on_every_row(pick(frame, self._costly)[known.firsts]).frame
        return Evaluated(dictionaries.spread(results, known), None)

    def _on_every_row(self, frame: pl.DataFrame) -> Evaluated:
        # Building the query takes as long as running it on a small batch.
        if (query := self._queries.get(frame.width)) is not None:
            return query.run(frame)
        scope = Evaluator(frame, self._shared)
        values = {name: scope.value(expr) for name, expr in self.outputs.items()}
        if scope.saw_rows:
            return scope.finish(values)
        return self._queries.setdefault(frame.width, scope.query(values)).run(frame)


def _narrowed(*roots: Expr) -> dict[Expr, Expr]:
    """For each call that can leave out the fields that nothing reads, the call that does."""
    read: dict[Expr, set[str]] = defaultdict(set)
    whole = set(roots)
    for expr in walk(*roots):
        if isinstance(expr, GetField):
            read[expr.of].add(expr.name)
        else:
            whole.update(expr.children)
    calls: dict[Expr, Expr] = {}
    for call, names in reversed(read.items()):  # Those in another's arguments come first.
        if isinstance(call, Call) and call.function.takes_fields and call not in whole:
            assert isinstance(call.type, Tuple)
            type_ = Tuple.of((f.name, f.type) for f in call.type if f.name in names)
            options = (*call.function.options, type_.names)
            function = replace(call.function, options=options, takes_fields=False)
            arguments = tuple(substitute(argument, calls) for argument in call.arguments)
            calls[call] = replace(call, function=function, arguments=arguments, type=type_)
    return calls
