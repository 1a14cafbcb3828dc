"""A script's text, and the stretches of it that syntax nodes and diagnostics point to."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

_PASSWORD = re.compile(r"(://[^\s/:@'\"]*:|[?&]password=)([^\s/'\"]+(?=@)|(?<==)[^\s&'\"]+)")


def without_passwords(text: str) -> str:
    """With as many stars for the password of each URL."""
    return _PASSWORD.sub(lambda found: found[1] + "*" * len(found[2]), text)


@dataclass(frozen=True, slots=True)
class Source:
    """Text as the user wrote it, before parameters and macros are expanded."""

    text: str = field(repr=False)
    name: str = "<script>"
    path: Path | None = None

    @classmethod
    def read(cls, path: Path) -> Source:
        """Reads a UTF-8 file. Raises `OSError` or `UnicodeDecodeError`."""
        return cls(path.read_text(encoding="utf-8-sig"), str(path), path.absolute())

    @property
    def folder(self) -> Path:
        """What paths to code are relative to: the file's folder, or else the current one."""
        return self.path.parent if self.path else Path.cwd()


@dataclass(unsafe_hash=True, slots=True)  # It never changes, but a frozen one is slow to make.
class Span:
    """The characters `start` up to `end` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int
    called_at: Span | None = None
    """For text in the body of a macro, the call that it was expanded for."""

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line_text(self) -> str:
        """The whole of the line on which the span starts, with stars for a URL's password."""
        text = self.source.text
        end = text.find("\n", self.start)
        line = text[self.start - self.column + 1 : end if end >= 0 else None].rstrip("\r")
        return without_passwords(line)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"
