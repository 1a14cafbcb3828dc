"""Finds the layout of a file from its top: the delimiter, the width, and each column's place."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.csv.syntax import Dialect, syntax_of
from mrflow.runtime.io.files.chunks import ENCODING_HINT, Chunk, Coding, chunks, is_utf8
from mrflow.runtime.io.files.reader import Piece

TOP_SIZE = 256 << 10  # The header ends within this many bytes.
DELIMITERS = ",;\t|"
MOST_COLUMNS = 20_000
_LOOK = 30  # Records at the top of a file that its layout is told from.
_EXCEL_NOTE = re.compile(rb"\n\"?sep=([\t -~])\"?\r?\n")
_BLANK_LINES = re.compile(rb"[\r\n]*\n")
_SHOWN = 12


@frozen
class Layout:
    dialect: Dialect
    width: int = 0
    positions: tuple[int | None, ...] = ()  # Of the reader's columns. None if the file lacks one.
    spaced: bool = False  # A space follows each delimiter of the header, and is not in a field.
    all_quoted: bool = False  # So is every field at the top, which leaves `""` to stand for null.


class Head(NamedTuple):
    layout: Layout
    end: int  # The offset of the first record.
    text: bytes = b""  # What comes before that, if another file that begins so has this layout too.
    others: tuple[str, ...] = ()  # The columns that the file has and the reader lacks.


class Line(NamedTuple):
    """A record near the top of a file."""

    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


@frozen
class Style:
    """What a script's options say about the top of its files."""

    delimiters: str = DELIMITERS  # The candidates, likeliest first.
    quote: str = '"'
    header: bool = True
    skip: int = 0

    def opening(self, top: Chunk) -> tuple[int, list[Dialect]]:
        """The position in the chunk after the skipped lines, and the dialects to try there."""
        note = _EXCEL_NOTE.match(top.data) if not self.skip else None
        at, delimiters = (note.end(), note[1].decode()) if note else (1, self.delimiters)
        for _ in range(self.skip):
            if not (at := top.data.find(b"\n", at) + 1):
                check_empty(top)
                return len(top.data), []
        return at, [Dialect(each, self.quote) for each in delimiters if each != self.quote]


def first_chunk(file: File, coding: Coding) -> Chunk | None:
    """All of a file, or no less than `TOP_SIZE` of it."""
    return next(chunks(Piece(file), coding, TOP_SIZE * 9 // 4), None)


def top_lines(top: Chunk, at: int, dialect: Dialect) -> Iterator[Line]:
    """The first records that hold something. One with wrong quotes is a single cell."""
    syntax, blank = syntax_of(dialect), _BLANK_LINES.match(top.data, at)
    at = blank.end() if blank else at

    def lines() -> Iterator[Line]:
        for record in syntax.records(top.data, at, TOP_SIZE):
            if record.fault:
                text = top.data[record.start : record.end].decode(errors="replace").strip()
                yield Line([text], record.start, record.end)
            else:
                cells = syntax.fields(top.data, record)
                if len(cells) > MOST_COLUMNS and record.start == at:
                    raise RunError(f"{top.file.name} has more than {MOST_COLUMNS:,} columns")
                yield Line(cells[: MOST_COLUMNS + 1], record.start, record.end)

    return islice((line for line in lines() if line.filled), _LOOK)


def usual_width(lines: Sequence[Line]) -> int:
    return Counter(len(line.cells) for line in lines).most_common(1)[0][0]


def locate_header(
    top: Chunk, style: Style, names: Sequence[str], exact: bool, required: int
) -> Head | None:
    """The first record near the top with the first `required` names is the header.

    A title may precede it. If `exact`, the names came from other headers, and not from AS.
    """
    at, dialects = style.opening(top)
    firsts = []
    for dialect in dialects:
        above = 0  # The most cells that a line before this one has filled.
        for line in top_lines(top, at, dialect):
            if not above:
                firsts.append(line)
            if None not in (found := _match(top, line, names, exact))[:required]:
                check_header(top, line)
                if above >= line.filled:
                    raise _late(top, line)
                spaced = len(line.cells) > 1 and all(c[:1] == " " for c in line.cells[1:])
                layout = Layout(dialect, len(line.cells), tuple(found), spaced)
                cells, taken = column_names(line.cells), set(found)
                others = tuple(name for place, name in enumerate(cells) if place not in taken)
                return Head(layout, top.offset + line.end - 1, top.data[: line.end], others)
            above = max(above, line.filled)
    if not firsts:
        check_empty(top)
        return None
    line = max(firsts, key=lambda each: len(each.cells))
    check_header(top, line)
    raise _missing(top, line, names, exact)


def locate_records(top: Chunk, style: Style, count: int, exact: bool) -> Head | None:
    """Of a file without a header. Unless `exact`, it may have more fields than are read."""
    at, dialects = style.opening(top)
    if not dialects:
        return None

    def head(dialect: Dialect, width: int) -> Head:
        return Head(Layout(dialect, width, tuple(range(count))), top.seek_offset(at))

    for dialect in dialects if count > 1 else dialects[:1]:
        widths = []
        for line in top_lines(top, at, dialect):
            if len(line.cells) == count:
                return head(dialect, count)
            widths.append(line)
        if widths and not exact and usual_width(widths) > count:
            return head(dialect, usual_width(widths))
    return head(dialects[0], count)


def quotes_everything(top: Chunk, head: Head) -> bool:
    """Whether every field of the first records has quotes, and some have no need of them."""
    dialect, start = head.layout.dialect, max(head.end - top.offset, 0) + 1
    if not dialect.quote or not top.data.startswith(dialect.quote.encode(), start):
        return False
    syntax, end = syntax_of(dialect), start
    for record in islice(syntax.records(top.data, start, TOP_SIZE), _LOOK):
        if not syntax.all_quoted.fullmatch(top.data, record.start, end := record.end):
            return False
    return bool(syntax.needless_quotes.search(top.data, start - 1, end))


def column_names(cells: Sequence[str]) -> list[str]:
    """A blank name becomes `$` and its position, and a second `x` becomes `x_2`."""
    plain = [cell.strip() or f"${position}" for position, cell in enumerate(cells)]
    names, taken, uses = [], set(plain), Counter[str]()
    for name in plain:
        uses[name] += 1
        if uses[name] > 1:
            while f"{name}_{uses[name]}" in taken:
                uses[name] += 1
            taken.add(name := f"{name}_{uses[name]}")
        names.append(name)
    return names


def fold(name: str) -> str:
    """What is the same in `Order Date`, `ORDER-DATE` and `order_date`."""
    return re.sub(r"[\s_.\ufeff-]+", "", unicodedata.normalize("NFC", name).casefold())


def check_header(top: Chunk, line: Line) -> None:
    name, text = top.file.name, top.data[line.start : line.end]
    if b"\0" in text or not is_utf8(text):
        hint = f"{ENCODING_HINT}; a compressed file needs its extension, such as .gz"
        raise RunError(f"the header of {name} is not valid text in its encoding", hint)
    if re.search(rb"\r[^\r\n]", text):
        raise RunError(f"the lines of {name} end in a carriage return alone", r"say newline='\r'")


def _match(top: Chunk, line: Line, names: Sequence[str], exact: bool) -> list[int | None]:
    """The position of each name: of the cell that is the same, or else the same but for style."""
    cells = column_names(line.cells) if exact else [cell.strip() for cell in line.cells]
    same: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    spoken_for = set(names)
    for position, cell in enumerate(cells):
        same.setdefault(cell, []).append(position)
        if cell not in spoken_for:
            alike.setdefault(fold(cell), []).append(position)
    found = [same.get(name) or alike.get(fold(name), []) for name in names]
    for name, places in zip(names, found, strict=True):
        if len(places) > 1 and all(found):
            hint = "to take columns by position, say header=false and skip=1"
            raise RunError(f"{top.file.name} has {len(places)} columns called `{name}`", hint)
    return [places[0] if places else None for places in found]


def check_empty(top: Chunk) -> None:
    """A file in which nothing was found is empty only if all of it was searched."""
    if len(top.data) > TOP_SIZE:
        raise RunError(f"{top.file.name} has no header or record in its first {TOP_SIZE >> 10} KB")


def _missing(top: Chunk, line: Line, names: Sequence[str], exact: bool) -> RunError:
    found, cells = _match(top, line, names, exact), [cell.strip() for cell in line.cells]
    name = names[found.index(None)]
    listed = ", ".join(repr(cell[:40]) for cell in cells[:_SHOWN]) + ", ..." * (len(cells) > _SHOWN)
    if close := get_close_matches(name, cells, n=1):
        hint = f"did you mean `{close[0]}`?"
    elif exact:
        hint = "each file needs the columns of the first; AS can pick those that they share"
    elif len(cells) == 1 < len(names):
        hint = "name what parts its fields, as in delimiter=':'"
    else:
        hint = "AS picks columns by name; if the file has no header, say header=false"
    return RunError(f"{top.file.name} has no column `{name}`; its header is {listed}", hint)


def _late(top: Chunk, line: Line) -> RunError:
    above = top.data.count(b"\n", 1, line.start)
    return RunError(
        f"{top.file.name} has the names of its columns on line {above + 1}, below what may be rows",
        f"if nothing above that line is data, say skip={above}",
    )
