"""Declares `jsonl()`, `json()` and Pig's `JsonLoader`, and samples their inputs for a schema."""

from collections.abc import Iterator
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import UNTYPED, Schema
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Coding, chunks
from mrflow.runtime.io.files.reader import Piece, Reader
from mrflow.runtime.io.json.documents import documents, has_lines
from mrflow.runtime.io.json.guess import NO_COLUMNS, Guess, check_columns
from mrflow.runtime.io.json.inference import find_gaps, guess_columns, settled_columns
from mrflow.runtime.io.json.reader import Json, JsonLines
from mrflow.runtime.io.json.values import TOO_DEEP, Invalid, record
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.options import suggest

_MOST_FILES, _WINDOWS = 64, 8


def jsonl(load: Load, *, encoding: str = "utf-8", errors: str = "strict") -> Reader:
    """An object on each line."""
    return _reader(JsonLines, load, Coding.of(encoding, errors=errors, by_line=True))


def json(load: Load, *, encoding: str = "utf-8", errors: str = "strict") -> Reader:
    """An array of objects, or objects one after another."""
    return _reader(Json, load, Coding.of(encoding, errors=errors, by_line=True))


def jsonloader(load: Load) -> Reader:
    """An object on each line, whose values are taken by position."""
    from mrflow.runtime.io.json.pig import ByPosition
    from mrflow.runtime.io.pig.schema import stored_schema

    if load.declared:
        return ByPosition(Schema.of((name, type_ or UNTYPED) for name, type_ in load.declared))
    if schema := load.pending or stored_schema(load):
        return ByPosition(schema)
    raise BindError(
        f"JsonLoader needs a schema, and '{load.path}' has no .pig_schema",
        "give one, as in JsonLoader('name:chararray, age:int')",
    )


def _reader(kind: type[JsonLines], load: Load, coding: Coding) -> Reader:
    if schema := load.stated or (None if load.declared else load.pending):
        return kind(schema, coding=coding)
    if load.pending is not None:
        return kind(_declared(load, load.pending), coding=coding)
    sample = _Sample(load, coding, kind is Json)
    found = guess_columns(sample.records, NO_COLUMNS)
    if not found.fields:
        raise sample.why_empty()
    if not load.declared:
        check_columns(found, f"'{load.path}'", BindError)
    schema = _declared(load, settled_columns(found))
    inferred = (
        found.select(n for n, type_ in load.declared if not type_) if load.declared else found
    )
    guess = Guess(inferred, inferred, not load.declared, sample.is_partial)
    return kind(schema, guess, coding=coding, gaps=find_gaps(sample.records, schema))


def _declared(load: Load, found: Schema) -> Schema:
    """The columns that AS lists, with the found type for each that has none."""
    if not load.declared:
        return found
    for name, type_ in load.declared:
        if type_ is None and name not in found.names:
            hint = f"{suggest(name, found.names)} (a rare key needs its type stated)"
            raise BindError(f"no sampled record of '{load.path}' has the key `{name}`", hint)
    return Schema.of((name, type_ or found[name]) for name, type_ in load.declared)


class _Sample:
    """Every record of a small input. Of a larger one, some from all over."""

    def __init__(self, load: Load, coding: Coding, may_be_documents: bool) -> None:
        self.records: list[dict[str, Any]] = []
        self._path, self._may_be_documents = load.path, may_be_documents
        self._too_deep: str | None = None  # A file with such a record.
        files, budget = [file for file in load.files() if file.size], thresholds.json_sample_bytes
        # A compressed file may hold far more than its weight suggests.
        self.is_partial = any(file.compressed for file in files)
        if sum(file.weight for file in files) > budget:
            count = min(len(files), _MOST_FILES)
            files = [files[(len(files) - 1) * n // max(1, count - 1)] for n in range(count)]
            budget, self.is_partial = budget // 2 // count, True
        for file in files:
            whole = may_be_documents and not has_lines(file, coding)
            for text in (_first_documents if whole else _some_lines)(file, coding, budget):
                try:
                    self.records.append(record(text))
                except Invalid as fault:  # The task that reads it reports it.
                    if fault.cause == TOO_DEEP:
                        self._too_deep = file.name

    def why_empty(self) -> BindError:
        if self._too_deep:
            return BindError(f"in {self._too_deep}, {TOO_DEEP}")
        array = "for an array or indented objects, say USING json(); " * (
            not self._may_be_documents
        )
        return BindError(
            f"'{self._path}' has no JSON object to show its columns",
            f"{array}if it is empty, list them with AS; {ENCODING_HINT}",
        )


def _first_documents(file: File, coding: Coding, budget: int) -> Iterator[str]:
    for text, _ in documents(file, coding):
        yield text
        if (budget := budget - len(text)) < 0:
            return


def _some_lines(file: File, coding: Coding, budget: int) -> Iterator[str]:
    pieces, size = [Piece(file)], budget
    if file.size > budget and coding.can_seek(file):
        size = budget // _WINDOWS
        starts = ((file.size - size) * n // (_WINDOWS - 1) for n in range(_WINDOWS))
        pieces = [Piece(file, start, start + size) for start in starts]
    for piece in pieces:
        for chunk in chunks(piece, coding, size):
            yield from chunk.data.decode(errors="surrogateescape").split("\n")
            if piece.whole and chunk.end >= size:
                break
