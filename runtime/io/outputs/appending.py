"""Checks that new rows suit the ones that a target has, and adds them to a single file."""

from __future__ import annotations

from xxhash import xxh3_64_hexdigest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.dtypes import storable, type_of
from mrflow.runtime.io.outputs.joining import Segments
from mrflow.runtime.io.outputs.storer import Span, Storer, StreamStorer

_MARKED_BYTES = 1 << 16
_WITH_TYPES = (".parquet", ".avro")


def can_append_to_file(storer: Storer) -> bool:
    return isinstance(storer, StreamStorer) and not storer.footer


def check_part(path: str, storer: Storer, spelled: str) -> None:
    """New parts must load together with this old one. They may have more columns."""
    from mrflow.runtime.io.loaders import open_input

    ending = storer.extension + storer.suffix
    if storer.extension not in storage.name(path):
        hint = "name their format with USING"
        raise RunError(f"'{spelled}' holds {storage.name(path)}, and no {ending} files", hint)
    if storer.extension not in _WITH_TYPES:
        if isinstance(storer, StreamStorer) and (old := storage.stat(path)):
            _check_header(old, storer, spelled, may_grow=True)
        return
    try:
        old_schema = open_input(path).schema
    except BindError as error:
        raise RunError(error.message, error.hint) from None
    for column in old_schema:
        if column.name not in storer.schema.names:
            raise RunError(f"'{spelled}' has a column `{column.name}`, which the new rows lack")
        new = storer.schema[column.name]
        if type_of(storable(new).dtype) != type_of(column.type.dtype):
            message = f"'{spelled}' has `{column.name}` as {column.type}, and the new rows as {new}"
            raise RunError(message, "cast it before the STORE")


def check_file(old: storage.Entry, storer: Storer, spelled: str) -> None:
    assert isinstance(storer, StreamStorer)
    _check_header(old, storer, spelled, may_grow=False)


def _check_header(old: storage.Entry, storer: StreamStorer, spelled: str, may_grow: bool) -> None:
    if storer.footer or not storer.header or not old.size:
        return
    with File(old.path, old.size).open() as stream:
        start = stream.read(4 * len(storer.header) + _MARKED_BYTES)
    theirs, ours = (
        text.removeprefix("\ufeff").splitlines()[0] if text else ""
        for text in (start.decode(storer.encoding, "replace"), storer.header.decode())
    )
    grown = may_grow and ours.startswith(theirs) and not ours[len(theirs) :][:1].isalnum()
    if ours != theirs and not grown:
        raise RunError(
            f"'{spelled}' has the header {theirs[:200]!r}, and the new rows {ours[:200]!r}",
            "give them the same columns, in the same order",
        )


def after(old: storage.Entry, new: Segments, storer: Storer, spelled: str) -> Segments:
    """The old file, and then the new segments without their header."""
    assert isinstance(storer, StreamStorer)
    check_file(old, storer, spelled)
    first, *rest = new
    assert isinstance(first, Span)
    newline = storer.recoded(b"\n")
    gap = b"" if _last_bytes(old).endswith(newline) else storer.packed(b"\n")
    rows = first._replace(start=first.start + len(storer.opening))
    return [Span(old.path, 0, old.size), gap, rows, *rest]


def _last_bytes(old: storage.Entry) -> bytes:
    file, last = File(old.path, old.size), b""
    if not file.compressed:
        return file.read_range(max(0, old.size - 8), 8)
    with file.open() as stream:
        while data := stream.read(1 << 20):
            last = last[-8:] + data
    return last


def mark(contents: str, whole: str) -> str:
    """Identifies a file with these rows at its end, even after another run has added more."""
    entry = storage.stat(whole)
    assert entry is not None
    return f"{contents} {entry.size} {_checksum_before(whole, entry.size)}"


def was_appended(noted: str | None, contents: str, target: storage.Entry | None) -> bool:
    if noted is None or target is None:
        return False
    rows, size, checksum = noted.split()
    reaches = rows == contents and target.size >= int(size)
    return reaches and _checksum_before(target.path, int(size)) == checksum


def _checksum_before(path: str, end: int) -> str:
    length = min(end, _MARKED_BYTES)
    return xxh3_64_hexdigest(storage.read_range(path, end - length, length))
