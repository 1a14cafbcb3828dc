"""`csv()` and `tsv()`: frames in, delimited text out, with quotes where they are needed."""

import codecs
import io
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, BinaryIO, Literal

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, BYTES, DATE, STRING, Schema, Type, is_number
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.files.chunks import Coding
from mrflow.runtime.io.load import one_character
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer
from mrflow.runtime.io.plain.writers import as_text

# What a spreadsheet would evaluate. The last four are the full-width forms of the first.
_FORMULA = r"^(\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r\n])"


def csv(
    stored: Stored,
    delimiter: str = ",",
    *,
    header: bool = True,
    null: str = "",
    decimal: str = ".",
    newline: str | None = None,
    excel: bool = False,
    encoding: str = "utf-8",
    compression: str | None = None,
) -> Storer:
    """Null is an empty field, and an empty string is two quotes."""
    if (delimiter := one_character("delimiter", delimiter)) == '"':
        raise BindError("`delimiter` is one ASCII character other than a quote")
    if decimal not in (".", ","):
        raise BindError("`decimal` is '.' or ','")
    if newline not in (None, "\n", "\r\n"):
        raise BindError(r"`newline` is '\n' or '\r\n'")
    if set(null) & {delimiter, *'"\r\n'}:
        raise BindError("`null` cannot hold the delimiter, a quote or a line break")
    return Delimited(
        stored.schema,
        delimiter,
        header,
        null,
        decimal == ",",
        newline or ("\r\n" if excel else "\n"),
        excel,
        compression=stored.codec(compression),
        encoding=Coding.of(encoding).encoding,
    )


@wraps(csv, assigned=("__annotations__",))
def tsv(stored: Stored, delimiter: str = "\t", **options: Any) -> Storer:
    """As `csv()`, with tabs."""
    return csv(stored, delimiter, **options)


@frozen
class Delimited(StreamStorer):
    delimiter: str = ","
    has_header: bool = True
    null: str = ""
    decimal_comma: bool = False
    newline: str = "\n"
    excel: bool = False

    @property
    def extension(self) -> str:
        return ".tsv" if self.delimiter == "\t" else ".csv"

    @cached_property
    def header(self) -> bytes:
        buffer = io.BytesIO()
        if self.excel and self.encoding == "utf-8":  # Without it, Excel assumes a legacy encoding.
            buffer.write(codecs.BOM_UTF8)
        if self.has_header:
            names = self.schema.names
            titles = replace(self, null="", schema=Schema.of((name, STRING) for name in names))
            titles.encode(pl.DataFrame([pl.Series(name, [name]) for name in names]), buffer)
        return buffer.getvalue()

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        pairs = zip(frame, self.schema, strict=True)
        pl.DataFrame([self._cells(values, f.type).alias(f.name) for values, f in pairs]).write_csv(
            file,
            include_header=False,
            separator=self.delimiter,
            line_terminator=self.newline,
            null_value=self.null,
            decimal_comma=self.decimal_comma,
            quote_style=self._quoting,
        )

    @property
    def _quoting(self) -> Literal["necessary", "non_numeric", "always"]:
        # A spreadsheet may split unquoted text at its own separator, and evaluate the pieces.
        if self.excel:
            return "non_numeric"
        # Polars looks for the delimiter only in strings.
        return "always" if self.delimiter.isalnum() or self.delimiter in ".-+" else "necessary"

    def _cells(self, values: pl.Series, type_: Type) -> pl.Series:
        if self.null:
            same = (render(values, type_) == self.null).sum()
            warn(
                f"a value was stored as {self.null!r}, which null= also writes for null", int(same)
            )
        if is_number(type_) or type_ in (BOOLEAN, DATE):
            return values
        text = as_text(values, type_)
        return text.str.replace(_FORMULA, "'${1}") if self.excel else text

    @property
    def names_columns(self) -> bool:
        return self.has_header

    def keeps_order(self, type_: Type) -> bool:
        return not (self.excel or self.null or type_ == BYTES)
