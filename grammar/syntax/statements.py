"""The syntax of statements. Macros, imports and parameters are gone by the time these exist."""

from __future__ import annotations

import typing

from mrflow.grammar.diagnostics import Diagnostic
from mrflow.grammar.syntax.base import Name, Node
from mrflow.grammar.syntax.expressions import Call, Expr, Literal
from mrflow.grammar.syntax.relations import Local, Relation, ShellText


class Assign(Node):
    """`alias = relation;`. Without an alias, only `@` reaches the relation."""

    alias: Name | None
    relation: Relation


StoreMode = typing.Literal["append", "overwrite", "overwrite partitions"]


class Store(Node):
    input: Relation
    path: Literal
    using: Call | None = None
    partitioned_by: tuple[Expr, ...] = ()
    mode: StoreMode | None = None
    """What happens to a target that exists, if the script says."""


class Dump(Node):
    input: Relation


class Inspect(Node):
    """DESCRIBE, EXPLAIN or ILLUSTRATE."""

    verb: typing.Literal["describe", "explain", "illustrate"]
    input: Relation


class Explain(Node):
    """EXPLAIN with flags. With neither an alias nor a script, it is of the latest relation."""

    alias: Name | None
    script: tuple[Statement, ...] | None
    style: typing.Literal["text", "dot"]
    out: str | None


class SplitBranch(Node):
    """`alias IF condition`, or, with no condition, `alias OTHERWISE [ALL]`."""

    alias: Name
    condition: Expr | None
    all: bool = False


class Split(Node):
    input: Relation
    branches: tuple[SplitBranch, ...]


class Assert(Node):
    input: Relation
    condition: Expr
    message: str | None = None


class Table(Node):
    """`TABLE name: [APPROX] kind[(size)][[index, ..]];`. The kind is in lower case, unchecked."""

    name: Name
    kind: Name
    size: Expr | None = None
    indices: tuple[Name, ...] = ()
    approximate: bool = False


class Emit(Node):
    table: Name
    indices: tuple[Expr, ...]
    value: Expr
    weight: Expr | None = None


class If(Node):
    """`IF (a) {..} ELSE IF (b) {..} ELSE {..}`, with a branch for each condition."""

    branches: tuple[tuple[Expr, tuple[Action, ...]], ...]
    otherwise: tuple[Action, ...] = ()


class For(Node):
    variable: Name
    bag: Expr
    body: tuple[Action, ...]


Action = Local | Emit | If | For


class EmitBlock(Node):
    """`FOREACH input { .. }` with no GENERATE."""

    input: Relation
    body: tuple[Action, ...]


class Repeat(Node):
    limit: Expr
    body: tuple[Statement, ...]
    until: Expr | None = None


class Register(Node):
    """`REGISTER path [USING language] [AS namespace]`; `span.source.folder` anchors the path."""

    path: Literal
    language: Name | None = None
    namespace: Name | None = None


class DefineFunction(Node):
    """`DEFINE name pkg.Class('argument');`."""

    name: Name
    function: Call


class CommandClause(Node):
    """`SHIP('f')`, `INPUT(stdin USING PigStorage(','))` and the like.

    Each item is a path, or `stdin` or `stdout`, with the format that follows it.
    """

    kind: typing.Literal["ship", "cache", "input", "output", "stderr"]
    items: tuple[tuple[str, Call | None], ...]


class DefineCommand(Node):
    name: Name
    command: ShellText
    clauses: tuple[CommandClause, ...] = ()


class Set(Node):
    key: str
    value: str


class FileCommand(Node):
    """`rmf out` or `fs -rm -r out`. The command is in lower case, the arguments are unquoted."""

    command: str
    arguments: tuple[str, ...]


class Shell(Node):
    """`sh command`."""

    command: ShellText


class RunScript(Node):
    """RUN, which shares the caller's aliases, or EXEC, which is `isolated`.

    A bare `exec` has no path and no statements: it only runs the pending STOREs.
    """

    path: str | None
    statements: tuple[Statement, ...]
    isolated: bool


class Broken(Node):
    """In place of a statement that could not be read, when every error is being looked for."""

    names: tuple[Name, ...]


Statement = (
    Broken
    | Assign
    | Store
    | Dump
    | Inspect
    | Explain
    | Split
    | Assert
    | Table
    | EmitBlock
    | Repeat
    | Register
    | DefineFunction
    | DefineCommand
    | Set
    | FileCommand
    | Shell
    | RunScript
)


class Script(typing.NamedTuple):
    """What `parse` returns."""

    statements: tuple[Statement, ...]
    warnings: tuple[Diagnostic, ...] = ()
    given: tuple[tuple[str, str], ...] = ()
    """The parameters that the caller or a parameter file gave."""
    macros: tuple[tuple[str, typing.Any], ...] = ()
    declared: tuple[tuple[str, str], ...] = ()
    """The parameters that it has set itself."""
