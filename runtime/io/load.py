"""What a LOAD statement says, as the function that declares a format receives it."""

from __future__ import annotations

import re
from collections.abc import Callable

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema, Type
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.files.chunks import Coding

Declared = tuple[tuple[str, Type | None], ...]
OPEN_ROW = "$*"  # The one column of a Pig relation without a schema.


@frozen
class Load:
    """The columns that come from the path and its folders are no part of it."""

    path: str
    files: Callable[[], list[File]]  # Raises `BindError` if the path matches nothing.
    declared: Declared | None = None  # What AS says.
    pending: Schema | None = None  # What an earlier STORE is yet to write there.
    pig: bool = False
    zone: str = "UTC"  # In which Pig reads a time that has no offset.
    coding: Coding | None = None  # How the text is got, if the file is not text itself.

    @property
    def stated(self) -> Schema | None:
        """The schema, if AS gives every type. Then no file may be opened before the run."""
        fields = [(name, type_) for name, type_ in self.declared or () if type_ is not None]
        return Schema.of(fields) if self.declared and len(fields) == len(self.declared) else None


def one_character(option: str, value: str) -> str:
    """A delimiter or quote. It may also be spelled out, as `\\t`, `\\x01` or `\\u0001`."""
    if code := re.fullmatch(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4}))", value):
        value = chr(int(code[1] or code[2], 16))
    value = "\t" if value == r"\t" else value
    if len(value) != 1 or not value.isascii() or value in "\r\n":
        raise BindError(
            f"`{option}` is one ASCII character other than a line ending, not {value!r}"
        )
    return value
