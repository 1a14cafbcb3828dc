"""The arguments of Pig's text loaders in, a reader out."""

from __future__ import annotations

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import STRING, UNTYPED, Field, OpenTuple, Schema
from mrflow.runtime.io.csv.syntax import Dialect
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.files.reader import Reader
from mrflow.runtime.io.load import OPEN_ROW, Load, one_character
from mrflow.runtime.io.pig.arguments import excel_choices, storage_delimiter, storage_flags
from mrflow.runtime.io.pig.readers import Fields, Lines, Quoted, Tag
from mrflow.runtime.io.pig.schema import stored_schema

_TAGS: dict[str, Tag] = {"-tagfile": "file", "-tagsource": "file", "-tagpath": "path"}
_OPEN = Schema.of([(OPEN_ROW, OpenTuple())])


def pigstorage(
    load: Load, delimiter: str = "\t", options: str = "", *, encoding: str = "utf-8"
) -> Reader:
    """Fields parted by one character, with no quoting and no header."""
    words = storage_flags(options)
    tag = next((_TAGS[word] for word in words if word in _TAGS), None)
    schema = _declared(load)
    if schema is None and "-noschema" not in words:
        if load.pending is None:
            schema = stored_schema(load)
        elif OPEN_ROW not in load.pending.names:
            schema = load.pending
        if schema and tag:
            name = "INPUT_FILE_NAME" if tag == "file" else "INPUT_FILE_PATH"
            schema = Schema((Field(name, STRING), *schema))
    delimiter = storage_delimiter(delimiter)
    return Fields(schema or _OPEN, load.zone, delimiter, tag, coding=Coding.of(encoding))


def textloader(load: Load, *, encoding: str = "utf-8") -> Reader:
    """Each line as one field."""
    schema = _declared(load) or Schema.of([("$0", UNTYPED if load.pig else STRING)])
    return Lines(schema, load.zone, coding=Coding.of(encoding))


def csvloader(load: Load, *, encoding: str = "utf-8") -> Reader:
    """Fields parted by commas, with double quotes."""
    return csvexcelstorage(load, encoding=encoding)


def csvexcelstorage(
    load: Load,
    delimiter: str = ",",
    multiline: str = "NO_MULTILINE",
    eol: str = "NOCHANGE",
    header: str = "DEFAULT",
    *,
    encoding: str = "utf-8",
) -> Reader:
    """A line break inside quotes stays in its field, whatever `multiline` says."""
    choices = excel_choices(multiline, eol, header)
    # What a script writes with a header, it reads with one.
    skips = not choices.isdisjoint(("SKIP_INPUT_HEADER", "WRITE_OUTPUT_HEADER"))
    if (delimiter := one_character("delimiter", delimiter or ",")) == '"':
        raise BindError("the delimiter of CSVExcelStorage cannot be its quote")
    schema = _declared(load) or _OPEN
    return Quoted(schema, load.zone, Dialect(delimiter), skips, coding=Coding.of(encoding))


def _declared(load: Load) -> Schema | None:
    unknown = UNTYPED if load.pig else STRING
    return Schema.of((n, type_ or unknown) for n, type_ in load.declared) if load.declared else None
