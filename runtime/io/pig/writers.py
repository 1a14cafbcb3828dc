"""Pig's text storers: frames in, the files that Pig would write out."""

import io
from collections.abc import Mapping
from dataclasses import field
from typing import BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Map, OpenTuple, Schema, Tuple, Type
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column
from mrflow.runtime.functions import Env, cast
from mrflow.runtime.functions.codecs import render_pig
from mrflow.runtime.functions.codecs.raw_bytes import has_escapes, unescaped
from mrflow.runtime.functions.series import IT, compute, each_element
from mrflow.runtime.io.json.writer import JsonLines
from mrflow.runtime.io.load import OPEN_ROW, one_character
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer, renamed
from mrflow.runtime.io.pig.arguments import excel_choices, storage_delimiter, storage_flags
from mrflow.runtime.io.pig.schema_writer import schema_files
from mrflow.runtime.io.plain.writers import write_lines


def pigstorage(stored: Stored, delimiter: str = "\t", options: str = "") -> Storer:
    """Fields parted by one character. Nothing is quoted or escaped."""
    words = storage_flags(options)
    return PigText(
        stored.schema,
        storage_delimiter(delimiter),
        stored.zone,
        with_schema="-schema" in words and OPEN_ROW not in stored.schema.names,
        replaces="-overwrite" in words and "false" not in words,
        compression=stored.compression,
    )


def csvexcelstorage(
    stored: Stored,
    delimiter: str = ",",
    multiline: str = "NO_MULTILINE",
    eol: str = "NOCHANGE",
    header: str = "DEFAULT",
) -> Storer:
    """A field with a line break is quoted whatever `multiline` says, so that no row is split."""
    choices = excel_choices(multiline, eol, header)
    return PigText(
        stored.schema,
        one_character("delimiter", delimiter or ","),
        stored.zone,
        quotes=True,
        titled="WRITE_OUTPUT_HEADER" in choices and OPEN_ROW not in stored.schema.names,
        newline="\r\n" if "WINDOWS" in choices else "\n",
        compression=stored.compression,
    )


def jsonstorage(stored: Stored) -> Storer:
    """An object on each line, and the schema beside them."""
    if OPEN_ROW in stored.schema.names:
        raise BindError("JsonStorage needs a schema", "give the LOAD an AS, or name the fields")
    return PigJson(stored.schema, stored.zone, compression=stored.compression)


@frozen
class PigText(StreamStorer):
    delimiter: str
    zone: str
    tuples: bool = False  # Each row stands in parentheses, as DUMP shows it.
    quotes: bool = False
    titled: bool = False
    newline: str = "\n"
    with_schema: bool = False
    replaces: bool = field(default=False, repr=False)
    names_columns: ClassVar[bool] = False

    def keeps_order(self, type_: Type) -> bool:
        return True

    @property
    def overwrites(self) -> bool:
        return self.replaces

    @property
    def header(self) -> bytes:
        if not self.titled:
            return b""
        names = self._text(pl.Series(self.schema.names), types.UNTYPED)
        return (self.delimiter.join(names) + self.newline).encode()

    def companions(self) -> Mapping[str, bytes]:
        return schema_files(self.schema, self.delimiter) if self.with_schema else {}

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        if self.schema.names == (OPEN_ROW,):
            row = self.schema[OPEN_ROW]
            assert isinstance(row, OpenTuple)
            cells = each_element(
                frame.to_series(), lambda s: self._text(s, row.element), pl.String()
            )
            columns = [cells.list.join(self.delimiter).fill_null("")]
        else:
            # Polars spells these as Java does, and is fastest when left to.
            plain = () if self.tuples or self.quotes else (types.BOOLEAN, *types.INTEGERS)
            pairs = zip(frame, self.schema, strict=True)
            columns = [s if f.type in plain else self._text(s, f.type) for s, f in pairs]
        if self.tuples:
            columns[0] = "(" + columns[0]
            columns[-1] += ")"
        cells_by_position = pl.DataFrame([s.alias(str(n)) for n, s in enumerate(columns)])
        if any(has_escapes(each) for each in cells_by_position if each.dtype == pl.String):
            self._write(cells_by_position, held := io.BytesIO())
            file.write(unescaped(held.getvalue()))
        else:
            self._write(cells_by_position, file)

    def _write(self, cells_by_position: pl.DataFrame, file: BinaryIO) -> None:
        if len(self.delimiter.encode()) > 1 or self.delimiter == '"':  # Polars takes neither.
            joined = pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator=self.delimiter)
            write_lines(cells_by_position.select(joined).to_series(), file, self.newline)
            return
        cells_by_position.write_csv(
            file,
            include_header=False,
            separator=self.delimiter,
            line_terminator=self.newline,
            quote_style="never",
        )

    def _text(self, values: pl.Series, type_: Type) -> pl.Series:
        text = render_pig(values, type_, self.zone).fill_null("")
        if not self.quotes:
            return text
        quoted = '"' + IT.str.replace_all('"', '""', literal=True) + '"'
        needs = IT.str.contains_any([self.delimiter, '"', "\n", "\r"])
        return compute(text, pl.when(needs).then(quoted).otherwise(IT))


@frozen
class PigJson(StreamStorer):
    zone: str

    def companions(self) -> Mapping[str, bytes]:
        return schema_files(self.schema, "\t")

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        written = Schema.of((f.name, _as_written(f.type)) for f in self.schema)
        row = renamed(frame, self.schema).to_struct("row").to_frame()
        value = cast(Column("row", self.schema), written, Env(pig=True, zone=self.zone))
        JsonLines(written).encode(evaluate(row, {"row": value}).frame.unnest("row"), file)


def _as_written(type_: Type) -> Type:
    """A bag is an array of objects, and times and the values of maps are Pig's text."""
    match type_:
        case Tuple():
            return Tuple.of((f.name, _as_written(f.type)) for f in type_)
        case Bag(element=OpenTuple()):
            return type_
        case Bag():
            return Bag(_as_written(type_.row))
        case Map():
            return Map(types.UNTYPED)
    return types.UNTYPED if type_ in (types.DATETIME, types.ZONED) else type_
