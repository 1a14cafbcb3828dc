"""What can be done with a regular expression, each for the fast engine and for the slow one."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, STRING, Bag, Tuple, Type
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.pieces import Runs, split
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.regex.runs import row_of
from mrflow.runtime.functions.regex.syntax import Regex
from mrflow.runtime.functions.series import IT, compute, each_row, patch


@frozen
class Search(ABC):
    """Equal searches of equal texts are one subexpression, and so run once."""

    regex: Regex

    @property
    @abstractmethod
    def type(self) -> Type: ...

    @property
    def native(self) -> bool:
        return self.regex.native

    @abstractmethod
    def fast(self, texts: pl.Expr) -> pl.Expr: ...

    @abstractmethod
    def slow(self, compiled: Any, text: str) -> Any: ...


def search(chosen: Search, text: Expr, env: Env, template: str) -> Expr:
    in_runs = isinstance(chosen, Groups) and chosen.native and row_of(chosen.regex.pattern)
    kernel: Callable[..., Any] = _by_runs if in_runs else _fast if chosen.native else _slow
    if isinstance(chosen, Split) and chosen.regex.plain and chosen.limit <= 0 and chosen.native:
        kernel = _by_separator
    function = Function(
        "regex",
        kernel,
        (chosen,),
        eager=kernel is not _fast,
        rereads=True,
        takes_fields=chosen.native and isinstance(chosen, Groups),
        template=template,
    )
    return call(function, [text], chosen.type, env)


def _fast(texts: pl.Expr, chosen: Search, *fields: tuple[str, ...]) -> pl.Expr:
    return chosen.fast(texts, *fields)


def _by_runs(texts: pl.Series, chosen: Groups, fields: tuple[str, ...] = ()) -> pl.Series:
    """The general engine gets just the rows that the kernel cannot decide."""
    fields, texts = fields or chosen.type.names, texts.cast(pl.String)
    row = row_of(chosen.regex.pattern)
    assert row is not None
    runs = Runs(row.runs, row.anchored, row.to_end)
    groups, undecided = runs.groups(Column(texts), [row.spans[int(name)] for name in fields])
    if undecided.any():
        rest = compute(texts.filter(undecided), chosen.fast(IT, fields)).struct.unnest()
        groups = [patch(own, undecided, more) for own, more in zip(groups, rest, strict=True)]
    return pl.DataFrame(dict(zip(fields, groups, strict=True))).to_struct()


def _by_separator(texts: pl.Series, chosen: Split) -> pl.Series:
    return split(Column(texts.cast(pl.String)), str(chosen.regex.plain).encode())


def _slow(texts: pl.Series, chosen: Search) -> pl.Series:
    return each_row(partial(chosen.slow, chosen.regex.compiled()), chosen.type.dtype, texts)


@frozen
class Contains(Search):
    @property
    def type(self) -> Type:
        return BOOLEAN

    def fast(self, texts: pl.Expr) -> pl.Expr:
        return texts.str.contains(self.regex.pattern)

    def slow(self, compiled: Any, text: str) -> bool:
        return compiled.search(text) is not None


@frozen
class Groups(Search):
    """The first match as a tuple with a field for each group from "0", all null without one."""

    @property
    def type(self) -> Tuple:
        return Tuple.of((str(n), STRING) for n in range(len(self.regex.groups) + 1))

    def fast(self, texts: pl.Expr, fields: tuple[str, ...] | None = None) -> pl.Expr:
        fields = fields or self.type.names
        groups = texts.str.extract_groups(self.regex.capturing({int(name) for name in fields}))
        return groups.struct.rename_fields(list(fields))

    def slow(self, compiled: Any, text: str) -> dict[str, str | None] | None:
        found = compiled.search(text)
        return found and {str(n): part for n, part in enumerate((found[0], *found.groups()))}


@frozen
class _Repeated(Search):
    """Goes on from each match to the next."""

    @property
    def native(self) -> bool:
        return self.regex.native and not self.regex.may_be_empty

    def matches(self, compiled: Any, text: str) -> list[Any]:
        """As Java finds them: after an empty match, the search goes on one character later."""
        found, start = [], 0
        while start <= len(text) and (match := compiled.search(text, start)):
            found.append(match)
            start = match.end() + (not match[0])
        return found


@frozen
class FindAll(_Repeated):
    """One group of every match."""

    group: int

    @property
    def type(self) -> Type:
        return Bag(STRING, "match")

    @property
    def native(self) -> bool:
        # A group is found by matching each match again, which an anchor would not survive.
        has_anchor = re.search(r"(?<!\[)\^|\$|\\[AzbB]", self.regex.pattern)
        return super().native and not (self.group and has_anchor)

    def fast(self, texts: pl.Expr) -> pl.Expr:
        found = texts.str.extract_all(self.regex.pattern)
        if self.group == 0:
            return found
        return found.list.eval(pl.element().str.extract(self.regex.whole().pattern, self.group))

    def slow(self, compiled: Any, text: str) -> list[str | None]:
        return [match[self.group] for match in self.matches(compiled, text)]


@frozen
class Replace(_Repeated):
    replacement: tuple[str | int, ...]  # Texts, and the numbers of groups.

    @staticmethod
    def of(regex: Regex, replacement: str) -> Replace:
        """`$1` and `${name}` are groups, and a backslash makes the next character plain."""
        parts: list[str | int] = []
        for token in re.findall(r"(?s)\\.|\$[0-9]+|\$\{\w+\}|.", replacement):
            name, rest = token[1:], ""
            if token[0] != "$" and token != "\\":
                parts.append(token[-1])
                continue
            while name.isdigit() and len(name) > 1 and int(name) > len(regex.groups):
                name, rest = name[:-1], name[-1] + rest
            if name.isdigit() and int(name) <= len(regex.groups):
                parts += [int(name), rest]
            elif name[1:-1] in regex.groups:
                parts.append(regex.groups.index(name[1:-1]) + 1)
            else:
                hint = r"a plain dollar sign is '\\$', and a plain backslash '\\\\'"
                raise BindError(f"`{token}` in the replacement names no group", hint)
        return Replace(regex, tuple(parts))

    @property
    def type(self) -> Type:
        return STRING

    def fast(self, texts: pl.Expr) -> pl.Expr:
        parts = (
            f"${{{p}}}" if isinstance(p, int) else p.replace("$", "$$") for p in self.replacement
        )
        value = "".join(parts)
        if self.regex.plain and "$" not in value:
            return texts.str.replace_all(self.regex.plain, value, literal=True)
        return texts.str.replace_all(self.regex.pattern, value)

    def slow(self, compiled: Any, text: str) -> str:
        pieces, end = [], 0
        for match in self.matches(compiled, text):
            pieces.append(text[end : match.start()])
            pieces += [match[p] or "" if isinstance(p, int) else p for p in self.replacement]
            end = match.end()
        return "".join(pieces) + text[end:]


@frozen
class Split(_Repeated):
    """The pieces between matches: at most `limit` of them, if that is positive."""

    limit: int

    @property
    def type(self) -> Type:
        return Bag(STRING)

    def fast(self, texts: pl.Expr) -> pl.Expr:
        by, literal = self.regex.plain or self.regex.pattern, self.regex.plain is not None
        pieces = texts.str.split(by, literal=literal)
        if self.limit <= 0:
            return pieces
        most = min(self.limit, 1 << 30)
        rest = texts.str.split(by, literal=literal, inclusive=True).list.slice(most - 1)
        limited = pl.concat_list(pieces.list.head(most - 1), rest.list.join(""))
        return pl.when(pieces.list.len() > most).then(limited).otherwise(pieces)

    def slow(self, compiled: Any, text: str) -> list[str]:
        pieces: list[str] = []
        end = 0
        for match in self.matches(compiled, text):
            if len(pieces) + 1 == self.limit:
                break
            if match.end():  # An empty match at the start makes no piece.
                pieces.append(text[end : match.start()])
                end = match.end()
        return [*pieces, text[end:]]


def without_empty_tail(pieces: pl.Series) -> pl.Series:
    """Drops the empty pieces at the end, unless there was nothing to split."""
    has_tail = (pieces.list.last() == "") & (pieces.list.len() > 1)
    if not has_tail.any():
        return pieces
    filled = IT.list.eval(pl.element() != "")
    kept = (IT.list.len() - filled.list.reverse().list.arg_max()) * filled.list.any()
    return patch(pieces, has_tail, compute(pieces.filter(has_tail), IT.list.head(kept)))
