"""The actions that only print: DUMP, DESCRIBE, EXPLAIN and ILLUSTRATE."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from mrflow.display.text import one_line
from mrflow.errors import RunError
from mrflow.runtime.core.types import Schema
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column
from mrflow.runtime.functions import Env
from mrflow.runtime.functions.casts import exported

if TYPE_CHECKING:
    from mrflow.runtime.io.outputs.dump import Style

_STYLES: dict[str, Style] = {"csv": "csv", "jsonl": "jsonl", "pig": "pig"}


class Printer:
    def __init__(self, out: BinaryIO, format: str | None, pig: bool) -> None:
        self._out = out
        self._pig = pig
        self._format = format or ("pig" if pig else "table" if out.isatty() else "csv")

    def dump(self, frames: Iterable[pl.DataFrame], schema: Schema, zone: str) -> None:
        if self._format != "pig" and self._pig:
            values = {f.name: exported(Column(f.name, f.type), Env(pig=True)) for f in schema}
            frames = (evaluate(frame, values).frame for frame in frames)
            schema = Schema.of((name, value.type) for name, value in values.items())
        if self._format == "table":
            self._table(frames, schema)
        else:
            from mrflow.runtime.io.outputs.dump import encode

            self._write(encode(frames, schema, _STYLES[self._format], zone))

    def sample(self, heading: str, frames: Iterable[pl.DataFrame], schema: Schema) -> None:
        self.text(f"{one_line(heading)}:\n")
        self._table(frames, schema)
        self.text("\n")

    def text(self, text: str) -> None:
        self._write([text.encode(errors="backslashreplace")])

    def _table(self, frames: Iterable[pl.DataFrame], schema: Schema) -> None:
        from mrflow.display.grid import grid

        self._write(lines.encode() for lines in grid(frames, schema))

    def _write(self, pieces: Iterable[bytes]) -> None:
        try:
            self._out.writelines(pieces)
            self._out.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise RunError(f"cannot write to standard output: {error.strerror}") from error
