"""`jsonl()`, `json()` and Pig's `JsonLoader`: a LOAD in, a reader with a schema out."""

from collections.abc import Iterator
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import UNTYPED, Schema
from mrflow.runtime.fs.listing import File
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Coding, chunks
from mrflow.runtime.io.files.reader import Piece, Reader
from mrflow.runtime.io.json.documents import documents, has_lines
from mrflow.runtime.io.json.inference import find_gaps, infer, members
from mrflow.runtime.io.json.reader import Json, JsonLines
from mrflow.runtime.io.json.values import records
from mrflow.runtime.io.load import Load
from mrflow.runtime.io.options import suggest

MOST_COLUMNS = 10_000
_MOST_FILES, _WINDOWS = 64, 8


def jsonl(load: Load, *, encoding: str = "utf-8") -> Reader:
    """An object on each line."""
    return _reader(JsonLines, load, Coding.of(encoding))


def json(load: Load, *, encoding: str = "utf-8") -> Reader:
    """An array of objects, or objects one after another."""
    return _reader(Json, load, Coding.of(encoding))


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
    sample = []
    if load.pending is not None:
        types = {field.name: field.type for field in load.pending}
    else:
        sample = list(_sample(load, coding, kind is Json))
        if not (found := members(sample)):
            array = "" if kind is Json else "for an array or indented objects, say USING json(); "
            raise BindError(
                f"'{load.path}' has no JSON object to show its columns",
                f"{array}if it is empty, list them with AS; {ENCODING_HINT}",
            )
        if len(found) > MOST_COLUMNS and not load.declared:
            message = f"the records of '{load.path}' have more than {MOST_COLUMNS:,} different keys"
            raise BindError(message, "list the ones to read with AS")
        if "" in found and not load.declared:
            message = f"a record of '{load.path}' has an empty key, and a column needs a name"
            raise BindError(message, "list the keys to read with AS")
        types = {name: infer(values) for name, values in found.items()}
    declared = load.declared or tuple((name, None) for name in types)
    for name, type_ in declared:
        if type_ is None and name not in types:
            hint = f"{suggest(name, list(types))} (a rare key needs its type stated)"
            raise BindError(f"no sampled record of '{load.path}' has the key `{name}`", hint)
    schema = Schema.of((name, type_ or types[name]) for name, type_ in declared)
    inferred = () if load.pending else tuple(name for name, type_ in declared if type_ is None)
    return kind(schema, inferred, not load.declared, coding=coding, gaps=find_gaps(sample, schema))


def _sample(load: Load, coding: Coding, may_be_documents: bool) -> Iterator[dict[str, Any]]:
    """Every record of a small input. Of a larger one, some from all over."""
    files = [file for file in load.files() if file.size]
    budget = None
    if sum(file.weight for file in files) > thresholds.json_sample_bytes:
        count = min(len(files), _MOST_FILES)
        files = [files[(len(files) - 1) * n // max(1, count - 1)] for n in range(count)]
        budget = thresholds.json_sample_bytes // 2 // count
    for file in files:
        whole = may_be_documents and not has_lines(file, coding)
        texts = _first_documents if whole else _some_lines
        yield from records(texts(file, coding, budget or thresholds.json_sample_bytes))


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
