"""`mrflow lsp`: a language server. It runs none of a script's Python or commands."""

from __future__ import annotations

import asyncio
import os
import re
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from mrflow.grammar.diagnostics import Diagnostic, Rejected
from mrflow.grammar.formatting import formatted
from mrflow.grammar.source import Source, Span
from mrflow.options import Options
from mrflow.planner.lowering.unchanged import Unchanged
from mrflow.session.memory import Memory
from mrflow.session.preparation import is_pig
from mrflow.tools import topics
from mrflow.tools.analysis import Analysis, analysed
from mrflow.tools.completion import completions

_QUIET_SECONDS = 0.01  # Between a keystroke and a new analysis.
_KINDS = {
    "path": types.CompletionItemKind.File,
    "field": types.CompletionItemKind.Field,
    "alias": types.CompletionItemKind.Variable,
    "function": types.CompletionItemKind.Function,
    "format": types.CompletionItemKind.Module,
    "keyword": types.CompletionItemKind.Keyword,
}

server = LanguageServer("mrflow", version("mrflow"))
_memory = Memory()  # It only ever holds inferred schemas.
_analyses: dict[str, Analysis] = {}
_unchanged: dict[str, Unchanged] = defaultdict(Unchanged)


class _Text:
    """Turns offsets into the editor's positions, whose columns may count UTF-16 units, and back."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]*\Z", text)
        self._starts = [0, *accumulate(map(len, self._lines[:-1]))]
        self._codec = server.workspace.position_codec

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        line -= line > 0 and self._lines[line - 1][-1:] not in ("\r", "\n")
        return types.Position(
            line, self._codec.client_num_units(self.text[self._starts[line] : offset])
        )

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self.text)
        line, units = self._lines[position.line].rstrip("\r\n"), position.character
        ends = accumulate(map(self._codec.client_num_units, line))
        return self._starts[position.line] + sum(end <= units for end in ends)

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))


def _source(document: TextDocument) -> Source:
    path = Path(document.path) if document.uri.startswith("file:") else None
    return Source(document.source, document.filename or "<script>", path)


def _analysis(uri: str, fresh: bool = True) -> Analysis:
    """Unless it has to be `fresh`, the last one will do for what lies above the cursor."""
    source, known = _source(server.workspace.get_text_document(uri)), _analyses.get(uri)
    if known is None or (fresh and known.source.text != source.text):
        known = _analyses[uri] = analysed(source, Options(), _memory, True, _unchanged[uri])
    return known


def _shown(diagnostic: Diagnostic, analysis: Analysis, text: _Text) -> types.Diagnostic:
    own = analysis.own(diagnostic.span)
    elsewhere = f"{diagnostic.span}: " if diagnostic.span and own is not diagnostic.span else ""
    severities = types.DiagnosticSeverity
    return types.Diagnostic(
        text.range(own.start, own.end) if own else text.range(0, 0),
        elsewhere + diagnostic.message + (f"\n{diagnostic.hint}" if diagnostic.hint else ""),
        severities.Error if diagnostic.severity == "error" else severities.Warning,
        diagnostic.code,
        source="mrflow",
    )


def _publish(uri: str) -> None:
    analysis = _analysis(uri)
    text = _Text(analysis.source.text)
    found = [_shown(each, analysis, text) for each in analysis.diagnostics]
    edition = server.workspace.get_text_document(uri).version
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, edition))


@server.feature(types.INITIALIZED)
def _get_ready(params: types.InitializedParams) -> None:
    """Paths of data are relative to where a script is run, which is most often there."""
    with suppress(OSError):
        os.chdir(server.workspace.root_path or os.curdir)
    completions("a = FOREACH a GENERATE ", ["a"], lambda _: None)  # It loads every function.


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    _publish(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    _analyses.clear()  # Any script may import the file.
    _publish(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
async def _changed(params: types.DidChangeTextDocumentParams) -> None:
    await asyncio.sleep(_QUIET_SECONDS)
    document = server.workspace.text_documents.get(params.text_document.uri)
    if document is not None and document.version == params.text_document.version:
        _publish(document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    _analyses.pop(uri := params.text_document.uri, None)
    _unchanged.pop(uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))


def _word_at(uri: str, position: types.Position) -> tuple[Analysis, str, int]:
    """With the offset up to which definitions count: in `a = FILTER a`, the second is the old."""
    analysis = _analysis(uri)
    text, offset = analysis.source.text, _Text(analysis.source.text).offset(position)
    start = offset - len(re.findall(r"\w*$", text[max(0, offset - 200) : offset])[0])
    word = re.findall(r"^\w*", text[start : start + 400])[0]
    own = analysis.before(start).get(word)
    if own and own[0].span.start < start and not re.search("[;{}]", text[own[0].span.end : start]):
        start = own[0].span.start - 1
    return analysis, word, start


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    analysis, word, offset = _word_at(params.text_document.uri, params.position)
    aliases, after = analysis.before(offset), analysis.source.text[offset + len(word) :][:1]
    schemas = [schema for _, schema in reversed(aliases.values()) if schema]
    fields = [f for schema in schemas for f in schema if f.name.rpartition("::")[2] == word]
    if word in aliases and (schema := aliases[word][1]) is not None:
        text = f"{word}: ({', '.join(f'{field.name}: {field.type}' for field in schema)})"
    elif fields and after != "(":
        text = f"{word}: {fields[0].type}"
    else:
        text = "\n\n".join(map(str, topics.named(word)))
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    analysis, word, offset = _word_at(uri := params.text_document.uri, params.position)
    alias = analysis.before(offset).get(word)
    places = {name.rpartition(".")[2]: span for name, span in analysis.places.items()}
    span: Span | None = (alias[0].span.called_at or alias[0].span) if alias else places.get(word)
    if span is None:
        return None
    if span.source is not analysis.source and span.source.path is not None:
        uri = span.source.path.as_uri()
    return types.Location(uri, _Text(span.source.text).range(span.start, span.end))


@server.feature(
    types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[*".'/"])
)
def _completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    analysis = _analysis(uri := params.text_document.uri, fresh=False)
    text = _Text(server.workspace.get_text_document(uri).source)
    offset = text.offset(params.position)
    if not analysis.source.text.startswith(text.text[: text.text.rfind(";", 0, offset) + 1]):
        analysis = _analysis(uri)
    known = analysis.before(max(text.text.rfind(mark, 0, offset) for mark in ";}"))
    found = completions(
        text.text[:offset],
        known,
        lambda alias: known[alias][1],
        analysis.places,
        is_pig(analysis.source, Options()),
    )
    typed = text.range(offset - found[0].typed, offset) if found else text.range(0, 0)
    return [
        types.CompletionItem(
            each.text,
            kind=_KINDS[each.kind],
            detail=each.detail or None,
            sort_text=f"{number:05}",
            text_edit=types.TextEdit(typed, each.text),
        )
        for number, each in enumerate(found)
    ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _format(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    source = _source(server.workspace.get_text_document(params.text_document.uri))
    try:
        text = formatted(Source(source.text.replace("\r\n", "\n")), is_pig(source, Options()))
    except Rejected:
        return None
    text = text.replace("\n", "\r\n") if "\r\n" in source.text else text
    whole = _Text(source.text).range(0, len(source.text))
    return [] if text == source.text else [types.TextEdit(whole, text)]
