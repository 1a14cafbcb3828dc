"""A function from an open file to its rows, as the reader of a LOAD."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from mrflow.runtime.core.errors import BindError, Error
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Schema, Tuple, Type
from mrflow.runtime.core.user_errors import Fault, raised, user_errors
from mrflow.runtime.data.bad_records import BadRecord, BadRecords
from mrflow.runtime.data.batches import Place, pick
from mrflow.runtime.fs.file import File
from mrflow.runtime.functions.values.from_python import as_rows
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader, Rows
from mrflow.runtime.io.load import Load
from mrflow.runtime.udf import sandbox
from mrflow.runtime.udf.calls import Results, typed
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.signatures import Signature
from mrflow.runtime.udf.to_python import AT_ONCE


def python_reader(
    signature: Signature,
    thing: object,
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
    load: Load,
) -> Reader:
    signature.check(None, *arguments, **options)
    file = next(iter(signature.python.parameters.values()))
    returned = signature.returned
    row = returned.part().type if returned.kind == "bag" else None
    schema, sources, row = _columns(signature.name, row, load)
    code, text = Code(signature.name, thing), signature.takes_text(file)
    return PythonReader(schema, code, row, sources, text, arguments, tuple(options.items()))


def _columns(name: str, row: Type | None, load: Load) -> tuple[Schema, tuple[str, ...], Tuple]:
    """The relation's schema, the field behind each column, and the type of what is yielded."""
    if row is None:
        if load.stated is None:
            hint = "annotate it, as in `-> Iterator[Page]`, or give every type with AS"
            raise BindError(f"the type of the rows of `{name}` is not known", hint)
        return load.stated, load.stated.names, load.stated
    own = Bag(row).row
    if load.declared is None:
        return own, own.names, own
    names = tuple(column for column, _ in load.declared)
    sources = names if set(names) <= set(own.names) else own.names
    if len(sources) != len(names):
        raise BindError(f"`{name}` gives {own}, and AS lists {len(names)} other fields")
    stated = {source: type_ for source, (_, type_) in zip(sources, load.declared, strict=True)}
    own = Tuple.of((field.name, stated.get(field.name) or field.type) for field in own)
    return Schema.of(zip(names, (own[source] for source in sources), strict=True)), sources, own


@frozen
class PythonReader(Reader):
    code: Code
    row: Tuple
    sources: tuple[str, ...]
    text: bool  # The function takes a text file.
    arguments: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...]

    def read(
        self, pieces: Sequence[Piece], request: Request, bad: BadRecords, extent: Extent
    ) -> Iterator[Rows]:
        for piece in pieces:
            done = 0
            try:
                for results in sandbox.piped(self.code, self._batches, [piece.file]):
                    yield self._rows(results, piece.file, done, request, bad)
                    done += len(results.values)
            except sandbox.Crash as crash:
                cause = f"{crash.fault.cause}, so the rest of the file is skipped"
                bad.add([BadRecord(cause, Place(piece.file.name), crash.fault.detail)])

    def _rows(
        self, results: Results, file: File, before: int, request: Request, bad: BadRecords
    ) -> Rows:
        frame = pick(results.values.struct.unnest(), self.sources)
        frame.columns = list(self.schema.names)
        numbers: Sequence[int] = range(frame.height)
        if faults := results.faults:
            place = partial(_place, file, before, numbers)
            bad.add(BadRecord(f.cause, place(n), f.detail) for n, f in sorted(faults.items()))
            numbers = [n for n in numbers if n not in faults]
            frame = frame[numbers] if numbers else frame.clear()
        return Rows(pick(frame, request.columns), partial(_place, file, before, numbers), file)

    def _batches(self, files: Iterator[File]) -> Iterator[Results]:
        name, size, ended = self.code.name, 1, False
        with next(files).open() as stream:
            rows = self._called(io.TextIOWrapper(stream, "utf-8-sig") if self.text else stream)
            while not ended:
                values: list[Any] = []
                faults: dict[int, Fault] = {}
                with running(name, calls=size == 1):
                    try:
                        values.extend(islice(rows, size))
                    except user_errors() as error:
                        faults[len(values)] = _fault(name, error)
                        values.append(None)
                ended = bool(faults) or len(values) < size
                results = self._typed(values, faults)
                yield results
                # A row may be a number or an image, so the batches grow to a size in bytes.
                room = size * BLOCK_SIZE // (1 + int(results.values.estimated_size()))
                size = max(2, min(8 * size, AT_ONCE, room))

    def _called(self, file: object) -> Iterator[Any]:
        yield from self.code.load()[0](file, *self.arguments, **dict(self.options))

    def _typed(self, values: list[Any], faults: dict[int, Fault]) -> Results:
        if len(self.row.fields) == 1:
            return typed(self.code.name, as_rows(values, self.row), self.row, faults)
        none = Fault(f"{self.code.name} yielded None in place of a row", None)
        faults = {n: none for n, value in enumerate(values) if value is None} | faults
        return typed(self.code.name, values, self.row, faults)


def _fault(name: str, error: BaseException) -> Fault:
    """Trouble with the storage is not the record's."""
    if isinstance(error, Error) or (isinstance(error, OSError) and error.errno):
        raise error
    fault = raised(name, error)
    return fault._replace(cause=f"{fault.cause}, so the rest of the file is skipped")


def _place(file: File, before: int, numbers: Sequence[int], row: int) -> Place:
    return Place(file.name, before + numbers[row] + 1, unit="row")
