"""A function from rows to an open file, as the storer of a STORE.

The function pulls its rows and a task pushes them, so they wait in a spool until the last has come.
"""

from __future__ import annotations

import io
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import IO, Any, BinaryIO

import polars as pl

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.core.user_errors import user_errors, user_traceback
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Column, Expr, MakeTuple
from mrflow.runtime.fs import storage
from mrflow.runtime.functions import Env
from mrflow.runtime.io.outputs.storer import Encoder, Span, Storer, renamed
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.fitting import Fitter
from mrflow.runtime.udf.running import Watched, running
from mrflow.runtime.udf.signatures import Signature
from mrflow.runtime.udf.to_python import stream


def python_storer(
    signature: Signature,
    thing: object,
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
    env: Env,
    cls: type[PartStorer],
    schema: Schema,
) -> Storer:
    signature.check(None, None, *arguments, **options)
    if signature.yields:
        raise BindError(f"the storer `{signature.name}` yields", "write to the file instead")
    rows, file = signature.parameters(2, check=False)
    if file_first := signature.takes_file(rows):
        rows, file = file, rows
    shape, names = signature.shape(rows), (hidden(f"stored{n}") for n in count())
    fitter = Fitter(env, lambda _: next(names), f"`{signature.name}` takes each row")
    row = MakeTuple(schema.names, tuple(Column(field.name, field.type) for field in schema))
    return cls(
        schema,
        Code(signature.name, thing, (shape,)),
        fitter.fit(row, shape.part()),
        file_first,
        signature.takes_text(file),
        arguments,
        tuple(options.items()),
    )


@frozen
class PartStorer(Storer):
    """Calls the function once for each file of a folder."""

    code: Code
    row: Expr
    file_first: bool
    text: bool  # The function takes a text file.
    arguments: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...]

    def open(self, file: BinaryIO) -> Encoder:
        return _Part(self, file)

    def store(self, frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
        function, (shape,) = self.code.load()
        source, sink = Watched(map(self._rows, frames)), _Sink(file)
        rows = stream(source, self.row.type, shape.part())
        buffered = io.BufferedWriter(sink)
        opened = io.TextIOWrapper(buffered, "utf-8", newline="") if self.text else buffered
        try:
            with running(self.code.name, calls=1, stores=True), opened:
                given = shape.python(rows) if shape.kind == "bag" else rows
                first = (opened, given) if self.file_first else (given, opened)
                function(*first, *self.arguments, **dict(self.options))
        except user_errors() as error:
            if source.error is None and sink.error is None:
                message = f"the storer `{self.code.name}` failed\n{user_traceback(error)}"
                raise RunError(message) from None
        if failure := source.error or sink.error:
            raise failure

    def _rows(self, frame: pl.DataFrame) -> pl.Series:
        result = evaluate(renamed(frame, self.schema), {"row": self.row})
        for rejection in result.rejections:
            raise RunError(f"a row does not suit `{self.code.name}`: {rejection.cause}")
        return result.frame.to_series()


@frozen
class WholeStorer(PartStorer):
    """For a target of one file, which may have a header: tasks only spool, for a single call."""

    joinable = True

    def open(self, file: BinaryIO) -> Encoder:
        return _Spool(file)

    def join(self, parts: Sequence[Span]) -> Iterator[Span | bytes]:
        def frames() -> Iterator[pl.DataFrame]:
            for part in parts:
                with storage.open_read(part.path) as spool:
                    yield from _spooled(spool)

        path = f"{parts[0].path}.stored"
        with storage.open_write(path) as file:
            self.store(frames(), file)
            size = file.tell()
        yield b""  # A file that begins with a span is built on that span's part.
        yield Span(path, 0, size)


class _Spool:
    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool

    def write(self, frame: pl.DataFrame) -> None:
        pickle.dump(frame, self._spool)

    def close(self) -> None:
        pickle.dump(None, self._spool)


def _spooled(spool: IO[bytes]) -> Iterator[pl.DataFrame]:
    while (frame := pickle.load(spool)) is not None:
        yield frame


class _Part(_Spool):
    def __init__(self, storer: PartStorer, file: BinaryIO) -> None:
        super().__init__(tempfile.SpooledTemporaryFile(1 << 20))  # noqa: SIM115
        self._storer, self._file = storer, file

    def close(self) -> None:
        with self._spool:
            super().close()
            self._spool.seek(0)
            self._storer.store(_spooled(self._spool), self._file)


class _Sink(io.RawIOBase):
    """A view of our file that the user's code may close. It remembers a failure to write."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._written = file, 0
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        try:
            self._file.write(data)
        except OSError as error:
            self.error = error
            raise
        self._written += len(data)
        return len(data)
