"""Holds Pig's bytearray as text without losing the bytes in it that are not UTF-8.

Each such byte is escaped as a character of the last private-use plane. Text that has those very
characters is escaped byte by byte too, so that unescaping always gives the bytes that were read.
"""

import codecs
import re

import polars as pl

from mrflow.runtime.functions.series import each_row

_BASE = 0x10FE00
_PREFIX = chr(_BASE).encode()[:2]
_ESCAPE = re.compile(rb"\xf4\x8f[\xba\xbb][\x80-\xbf]")
_HANDLER = "mrflow-raw-bytes"


def _escapes(data: bytes) -> str:
    return "".join(chr(_BASE + byte) for byte in data)


def _on_error(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _escapes(error.object[error.start : error.end]), error.end


codecs.register_error(_HANDLER, _on_error)


def needs_escaping(data: bytes) -> bool:
    """Of valid UTF-8."""
    return _PREFIX[:1] in data and _PREFIX in data


def escaped(data: bytes) -> bytes:
    data = _ESCAPE.sub(lambda found: _escapes(found[0]).encode(), data)
    return data.decode(errors=_HANDLER).encode()


def unescaped(data: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: bytes([ord(found[0].decode()) - _BASE]), data)


def has_escapes(text: pl.Series) -> bool:
    return text.cast(pl.Binary).bin.contains(_PREFIX).any()


def as_bytes(text: pl.Series) -> pl.Series:
    data = text.cast(pl.Binary)
    return each_row(unescaped, pl.Binary(), data) if has_escapes(text) else data


def as_characters(text: pl.Series) -> pl.Series:
    """As a chararray, in which U+FFFD stands for what is not UTF-8."""
    if not has_escapes(text):
        return text
    decoded = each_row(lambda data: data.decode(errors="replace"), pl.String(), as_bytes(text))
    return decoded.alias(text.name)
