"""STREAM: the command that rows go through, and the text that it is given and gives back."""

from __future__ import annotations

import os
from collections import Counter

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject, suggestion
from mrflow.planner.lowering import formats
from mrflow.planner.lowering.context import Context, located
from mrflow.planner.lowering.scope import Scope
from mrflow.planner.nodes import Apply, Node
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import STRING
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.listing import NoSuchInput
from mrflow.runtime.io.files.input import FileInput
from mrflow.runtime.io.loaders import is_format, open_input
from mrflow.runtime.io.storers import is_storer, open_target

_DEFAULT = "PigStorage"
_TAB_SEPARATED = formats.Chosen("tsv", options={"header": False, "quote": "", "skip_empty": False})
_NO_FILE = "the output of STREAM"


def stream(scope: Scope, written: syntax.Stream) -> Node:
    from mrflow.runtime.operators.stream import Stream

    context = scope.context
    command, clauses = _definition(context, written.command)
    input_file, writing = _channel(clauses, "input")
    output_file, reading = _channel(clauses, "output")
    chosen = _format(context, writing, "storer")
    with located((writing or written).span):
        storer = open_target(
            "-",
            scope.node.schema,
            chosen.name or _DEFAULT,
            chosen.arguments,
            chosen.options,
            zone=context.zone,
        ).storer
    with located((reading or written).span):
        loader = _loader(context, _format(context, reading, "loader"), written.schema)
    folder = context.schedule.folder or os.getcwd()
    links = _links(folder, clauses)
    in_place = all(path == os.path.join(folder, name) for name, path in links.items())
    files = [name for name in (input_file, output_file) if name is not None]
    for name, uses in Counter([*links, *files]).items():
        if uses > 1 or name in ("", ".", "..") or "/" in name or "\0" in name:
            message = f"a file in the command's own folder cannot be called '{name}'"
            raise reject("bad-path", message, written.command.span, "use a plain name, once")
    step = Stream(
        command,
        storer,
        loader,
        folder,
        () if in_place and not files else tuple((path, name) for name, path in links.items()),
        input_file,
        output_file,
        site=context.here,
    )
    return Apply(scope.anew(), step, loader.schema, site=context.here)


def _links(folder: str, clauses: tuple[syntax.CommandClause, ...]) -> dict[str, str]:
    """A shipped file is found by its bare name, as on a cluster, and by its path, as locally."""
    links = {}
    for clause in clauses:
        for item in clause.items if clause.kind in ("ship", "cache") else ():
            path, _, name = item[0].partition("#")
            top = os.path.normpath(path).partition("/")[0]
            if top not in ("", ".", ".."):
                links[top] = os.path.join(folder, top)
            links[name or storage.name(path)] = os.path.normpath(os.path.join(folder, path))
    return links


def _definition(
    context: Context, written: syntax.ShellText | syntax.Name
) -> tuple[str, tuple[syntax.CommandClause, ...]]:
    if isinstance(written, syntax.ShellText):
        return written.text, ()
    commands = context.namespace.commands
    if written.text not in commands:
        hint = suggestion(written.text, commands) or "DEFINE it, or put it in back-ticks"
        raise reject("unknown-command", f"there is no command `{written.text}`", written.span, hint)
    return commands[written.text].command.text, commands[written.text].clauses


def _channel(
    clauses: tuple[syntax.CommandClause, ...], kind: str
) -> tuple[str | None, syntax.Call | None]:
    """The file that takes the place of a standard stream, if any, and the format."""
    given = [(item, clause) for clause in clauses if clause.kind == kind for item in clause.items]
    if len(given) > 1:
        raise reject("bad-command", f"a command has one {kind.upper()}", given[-1][1].span)
    path, using = given[0][0] if given else ("stdin", None)
    return None if path.lower() in ("stdin", "stdout") else path, using


def _format(context: Context, using: syntax.Call | None, kind: str) -> formats.Chosen:
    def built_in(name: str) -> bool:
        return name.endswith("PigStreaming") or (is_storer if kind == "storer" else is_format)(name)

    chosen = formats.chosen(context, using, kind, built_in)
    if using is not None and chosen.python is not None:
        raise reject("bad-command", f"a command cannot use a Python {kind}", using.span)
    if chosen.name and chosen.name.endswith("PigStreaming"):
        return formats.Chosen(_DEFAULT, None, chosen.arguments)
    return chosen


def _loader(context: Context, chosen: formats.Chosen, schema: syntax.Schema | None) -> FileInput:
    """There is no file yet to infer anything from, so what has no type is text."""
    pig, declared = context.pig, chosen.fields(schema, context.pig)
    if not pig and declared is not None:
        declared = tuple((name, type_ or STRING) for name, type_ in declared)
    if not pig and chosen.name is None:
        chosen = _TAB_SEPARATED if declared else formats.Chosen("text")
    given = chosen.name, chosen.arguments, chosen.options, declared
    try:
        loader = open_input(_NO_FILE, *given, pig=pig, zone=context.zone)
    except BindError as error:
        if isinstance(error.__cause__, NoSuchInput):
            raise BindError("this format needs a schema", "add AS (..) to the STREAM") from None
        raise
    assert isinstance(loader, FileInput)
    return loader
