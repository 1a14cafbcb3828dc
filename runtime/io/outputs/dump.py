"""The rows of a DUMP in, their text out."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl

from mrflow.runtime.core.types import Schema
from mrflow.runtime.functions.codecs import render
from mrflow.runtime.io.csv.writer import Delimited
from mrflow.runtime.io.outputs.storer import StreamStorer

Style = Literal["csv", "jsonl", "pig"]


def encode(
    frames: Iterable[pl.DataFrame], schema: Schema, style: Style, zone: str = "UTC"
) -> Iterator[bytes]:
    storer = _storer(schema, style, zone)
    yield storer.header
    for frame in frames:
        if frame.height:
            buffer = io.BytesIO()
            storer.encode(frame, buffer)
            yield buffer.getvalue()


def _storer(schema: Schema, style: Style, zone: str) -> StreamStorer:
    if style == "pig":
        from mrflow.runtime.io.pig.writers import PigText

        return PigText(schema, ",", zone, tuples=True)
    if style == "jsonl":
        from mrflow.runtime.io.json.writer import JsonLines

        return JsonLines(schema)
    return Delimited(schema)


def cells(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Each value as text, for a table. Null stays null."""
    pairs = zip(frame, schema, strict=True)
    return pl.DataFrame([render(values, field.type).alias(field.name) for values, field in pairs])
