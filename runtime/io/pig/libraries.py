"""Stand-ins for loaders that public Pig scripts take from jars: of XML, and of JSON as a map."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.core.types import STRING, UNTYPED, Map, Schema, Type
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.data.batches import Place, pick
from mrflow.runtime.fs.file import File
from mrflow.runtime.functions.codecs.lenient import json_members
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.lines import LineReader
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.load import Load

_ELEMENTS_AT_ONCE = 2000


def _one_field(load: Load, loader: str, name: str, types: Sequence[Type]) -> Schema:
    (name, type_), *others = load.declared or ((name, None),)
    if others or type_ not in (None, *types):
        raise BindError(f"{loader} gives one field, of the type {types[0]}")
    return Schema.of([(name, type_ or types[0])])


def elephantbirdjsonloader(load: Load, options: str = "") -> Reader:
    """Each line as a map. A nested value is JSON text, which `#` and casts can look into."""
    return JsonMaps(_one_field(load, "this JsonLoader", "json", [Map(UNTYPED), Map(STRING)]))


@frozen
class JsonMaps(LineReader):
    def parse(self, block: Block, request: Request, bad: BadRecords) -> Rows:
        lines, numbers = block.lines(bad)
        maps = pl.Series(
            self.schema.names[0], list(map(_members, lines)), self.schema.fields[0].type.dtype
        )
        warn("a line that is no JSON object was skipped", maps.null_count())
        kept = maps.is_not_null().arg_true()
        frame = pick(maps[kept].to_frame(), request.columns)
        return block.rows(frame, kept if numbers is None else numbers[kept])


def _members(line: str) -> dict[str, str | None] | None:
    try:
        document = json.loads(line)
        return json_members(document) if isinstance(document, dict) else None
    except (ValueError, RecursionError):
        return None


def xmlloader(load: Load, tag: str = "document") -> Reader:
    """The text of each element of a name, with its tags, on one line."""
    return XmlElements(_one_field(load, "XMLLoader", "$0", [STRING, UNTYPED]), tag)


@frozen
class XmlElements(Reader):
    tag: str

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        for file in (piece.file for piece in pieces):
            elements, place = self._elements(file), Place(file.name)
            while some := list(islice(elements, _ELEMENTS_AT_ONCE)):
                texts = pl.Series(self.schema.names[0], some).str.replace_all("\r?\n", "")
                yield Rows(
                    pick(texts.to_frame(), request.columns), ([place] * len(some)).__getitem__, file
                )

    def _elements(self, file: File) -> Iterator[str]:
        name = re.escape(self.tag.encode())
        tags = re.compile(rb"<(/?)" + name + rb"""(?=[\s/>])(?:[^<>"']|"[^<"]*"|'[^<']*')*>""")
        text, at, start, depth = b"", 0, 0, 0
        for part in Coding(errors="replace").decoded(file, BLOCK_SIZE):
            text += part
            for tag in tags.finditer(text, at):
                start, at = start if depth else tag.start(), tag.end()
                if tag[1] and not depth:
                    continue
                depth += -1 if tag[1] else not tag[0].endswith(b"/>")
                if not depth:
                    yield text[start:at].decode()
            at = max(at, text.rfind(b"<", at) if b"<" in text[at:] else len(text))
            dropped = start if depth else at
            text, at, start = text[dropped:], at - dropped, 0
            if len(text) > thresholds.max_record:
                limit = thresholds.max_record >> 20
                raise RunError(f"{file.name} has a <{self.tag}> of more than {limit} MB")
        warn(f"a <{self.tag}> that is never closed was skipped", int(depth > 0))
