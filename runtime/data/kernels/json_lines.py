"""Scans lines of JSON in one pass: it checks all of each, and cuts out the values that are wanted.

A tree of `Node`s says what to expect, and gathers the columns. A scalar is kept as its text. A line
with anything unexpected, such as a repeated key or a value of another kind, is left out whole, for
a slower parser to judge.
"""

from collections.abc import Mapping

import cython
import polars as pl
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import Column, Memory, View, Views, set_view
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Longs,
    Size,
    clear_bit,
    load32,
    load64,
    set_bit,
    trailing_zeros,
    u8,
    u32,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings
from mrflow.runtime.data.kernels.lines import joined

_STRING = cython.declare(Size, 1)
_NUMBER = cython.declare(Size, 2)
_BOOLEAN = cython.declare(Size, 4)
_OBJECT = cython.declare(Size, 8)
_ARRAY = cython.declare(Size, 16)
STRING, NUMBER, BOOLEAN, OBJECT, ARRAY = _STRING, _NUMBER, _BOOLEAN, _OBJECT, _ARRAY

_Member = cython.struct(name=Bytes, length=Size, node=cython.p_void)
_DEEPEST = cython.declare(Size, 64)
_EACH = cython.declare(u64, 0x0101010101010101)
_NULL = cython.declare(u32, int.from_bytes(b"null", "little"))
_TRUE = cython.declare(u32, int.from_bytes(b"true", "little"))
_ALSE = cython.declare(u32, int.from_bytes(b"alse", "little"))


@cython.final
@cython.cclass
class Node:
    """A place in the records, and the values that it has had. Null is always allowed.

    `kinds` is OBJECT, ARRAY, or a sum of the others. An array has the one member "". A member
    that is None is only checked. If `closed`, an object may have no other keys than its members'.
    """

    count = cython.declare(Size, visibility="readonly")
    kinds: Size
    closed: cython.bint
    held: dict  # type: ignore[type-arg]  # Keeps alive what `members` points at.
    members: cython.pointer[_Member]
    member_count: Size
    member_memory: Memory
    capacity: Size
    validity: Memory
    values: Memory  # The views of scalars, or the offsets of arrays.

    def __init__(
        self, kinds: Size, members: Mapping[str, "Node | None"], closed: cython.bint = False
    ) -> None:
        self.kinds, self.closed, self.member_count = kinds, closed, len(members)
        self.held = {key.encode(errors="surrogatepass"): each for key, each in members.items()}
        self.member_memory = Memory(len(members) * cython.sizeof(_Member), True)
        self.members = cython.cast(cython.pointer[_Member], self.member_memory.data)
        number: Size
        name: bytes
        for number, (name, node) in enumerate(self.held.items()):
            self.members[number].name, self.members[number].length = name, len(name)
            if node is not None:
                self.members[number].node = cython.cast(cython.p_void, node)
        self.validity, self.values = Memory(), Memory(8, True)

    def texts(self, text: Memory) -> pl.Series:
        return strings(self.count, self.validity, self.values, [text])

    def lists(self, items: pl.Series) -> pl.Series:
        return series("+L", self.count, (self.validity, self.values), [items])

    def present(self) -> pl.Series:
        return series("b", self.count, (None, self.validity))

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def append(self, valid: cython.bint) -> cython.int:
        if self.count == self.capacity:
            self.capacity = 2 * self.capacity + 1024
            self.validity.resize(self.capacity // 8 + 1)
            self.values.resize((self.capacity + 1) * (self.kinds != _OBJECT) * cython.sizeof(View))
        if valid:
            set_bit(self.validity.data, self.count)
        else:
            clear_bit(self.validity.data, self.count)
        self.count += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def append_null(self) -> cython.int:
        self.append(False)
        if self.kinds == _ARRAY:
            offsets: Longs = cython.cast(Longs, self.values.data)
            offsets[self.count] = offsets[self.count - 1]
        elif self.kinds == _OBJECT:
            self.fill_members()
        else:
            memset(cython.cast(Views, self.values.data) + self.count - 1, 0, cython.sizeof(View))
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def fill_members(self) -> cython.int:
        """Gives null to those that the last object lacks."""
        number: Size
        for number in range(self.member_count):
            member: cython.p_void = self.members[number].node
            if member and cython.cast(Node, member).count < self.count:
                cython.cast(Node, member).append_null()
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def truncate(self, count: Size) -> cython.void:
        self.count = count
        inner: Size = cython.cast(Longs, self.values.data)[count] if self.kinds == _ARRAY else count
        number: Size
        for number in range(self.member_count):
            if self.members[number].node:
                cython.cast(Node, self.members[number].node).truncate(inner)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def member_named(self, name: Bytes, length: Size, first: Size) -> Size:
        """Its number, or -1. Keys mostly come in one order, so the search begins at `first`."""
        for _ in range(self.member_count):
            first = 0 if first >= self.member_count else first
            member: cython.pointer[_Member] = self.members + first
            if member.length == length and not memcmp(member.name, name, length):
                return first
            first += 1
        return -1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _after_blanks(at: Bytes) -> Bytes:
    while at[0] <= 32 and at[0] in b" \t\r":
        at += 1
    return at


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _next_special(at: Bytes) -> Bytes:
    """The first quote, backslash or control character. Each line ends in one."""
    while True:
        word: u64 = load64(at)
        quotes: u64 = word ^ _EACH * 34
        slashes: u64 = word ^ _EACH * 92
        found: u64 = (quotes - _EACH | slashes - _EACH | word - _EACH * 32) & ~word & _EACH << 7
        if found:
            return at + (trailing_zeros(found) >> 3)
        at += 8


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _string(at: Bytes, length: cython.pointer[Size]) -> Bytes:
    """From after the opening quote. Unescapes it in place, and returns its end or NULL."""
    end: Bytes = _next_special(at)
    length[0] = end - at
    return end + 1 if end[0] == ord('"') else _escaped_string(at, end, length)


@cython.cfunc
@cython.exceptval(check=False)
def _escaped_string(start: Bytes, at: Bytes, length: cython.pointer[Size]) -> Bytes:
    out: Bytes = at
    while at[0] != ord('"'):
        if at[0] < 32:
            return cython.NULL
        if at[0] != ord("\\"):
            out[0], out, at = at[0], out + 1, at + 1
        elif at[1] == ord("u"):
            code: Size = _hex(at + 2)
            at += 6
            if 0xD800 <= code < 0xDC00 and at[0] == ord("\\") and at[1] == ord("u"):
                low: Size = _hex(at + 2) - 0xDC00
                code, at = 0x10000 + (code - 0xD800 << 10) + low if 0 <= low < 1024 else -1, at + 6
            if code < 0 or 0xD800 <= code < 0xE000:
                return cython.NULL
            out = _encode(out, code)
        else:
            out[0] = _unescaped(at[1])
            if not out[0]:
                return cython.NULL
            out, at = out + 1, at + 2
    length[0] = out - start
    return at + 1


@cython.cfunc
def _unescaped(letter: u8) -> u8:
    letters: Bytes = b'"\\/bfnrt'
    meanings: Bytes = b'"\\/\b\f\n\r\t'
    number: Size
    for number in range(8):
        if letters[number] == letter:
            return meanings[number]
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _hex(at: Bytes) -> Size:
    code: Size = 0
    number: Size
    for number in range(4):
        digit: u8 = at[number] - 48
        letter: u8 = (at[number] | 32) - 97
        if digit > 9 and letter > 5:
            return -1
        code = 16 * code + (digit if digit <= 9 else letter + 10)
    return code


@cython.cfunc
@cython.exceptval(check=False)
def _encode(out: Bytes, code: Size) -> Bytes:
    """As UTF-8."""
    more: Size = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    out[0] = 0xFF80 >> more | code >> 6 * more if more else code
    number: Size
    for number in range(1, more + 1):
        out[number] = 0x80 | code >> 6 * (more - number) & 63
    return out + more + 1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digits(at: Bytes) -> Bytes:
    """NULL if there are none."""
    start: Bytes = at
    while cython.cast(u8, at[0] - 48) < 10:
        at += 1
    return at if at > start else cython.NULL


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bare(at: Bytes, kind: cython.pointer[Size]) -> Bytes:
    """The end of a number, `true`, `false` or `null`, which is of kind 0. Else NULL."""
    if at[0] > ord("9"):
        kind[0] = 0 if load32(at) == _NULL else _BOOLEAN
        if at[0] == ord("f"):
            return at + 5 if load32(at + 1) == _ALSE else cython.NULL
        return at + 4 if not kind[0] or load32(at) == _TRUE else cython.NULL
    kind[0] = _NUMBER
    at += at[0] == ord("-")
    at = at + 1 if at[0] == ord("0") else _digits(at)
    if at and at[0] == ord("."):
        at = _digits(at + 1)
    if at and at[0] | 32 == ord("e"):
        at = _digits(at + 1 + (at[1] in b"+-"))
    return at


@cython.cfunc
@cython.exceptval(check=False)
def _skip(at: Bytes, depth: Size) -> Bytes:
    """Checks a value, and returns its end or NULL."""
    unused: Size = 0
    if at[0] == ord('"'):
        return _string(at + 1, cython.address(unused))
    if at[0] | 32 != ord("{"):  # The two kinds of bracket differ in that bit.
        return _bare(at, cython.address(unused))
    closing: u8 = at[0] + 2
    at = _after_blanks(at + 1)
    if at[0] == closing:
        return at + 1
    while depth < _DEEPEST:
        if closing == ord("}"):
            at = _string(at + 1, cython.address(unused)) if at[0] == ord('"') else cython.NULL
            at = _after_colon(at)
        at = _skip(at, depth + 1) if at else cython.NULL
        if not at:
            break
        at = _after_blanks(at)
        if at[0] != ord(","):
            return at + 1 if at[0] == closing else cython.NULL
        at = _after_blanks(at + 1)
    return cython.NULL


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _after_colon(at: Bytes) -> Bytes:
    if not at:
        return at
    at = _after_blanks(at)
    return _after_blanks(at + 1) if at[0] == ord(":") else cython.NULL


@cython.cfunc
@cython.exceptval(check=True)
def _read(node: Node, at: Bytes, text: Bytes, depth: Size) -> Bytes:
    """Appends a value to a node, and returns its end or NULL. `text` is where views start from."""
    if at[0] | 32 == ord("{"):
        if depth >= _DEEPEST or node.kinds != (_OBJECT if at[0] == ord("{") else _ARRAY):
            return cython.NULL
        return _nested(node, at, text, depth)
    kind: Size = _STRING
    length: Size = 0
    start: Bytes = at + (at[0] == ord('"'))
    if start > at:
        at = _string(start, cython.address(length))
    else:
        at = _bare(at, cython.address(kind))
        length = at - start
    if not at or (kind and not kind & node.kinds):
        return cython.NULL
    if kind:
        node.append(True)
        set_view(
            cython.cast(Views, node.values.data) + node.count - 1, start, length, 0, start - text
        )
    else:
        node.append_null()
    return at


@cython.cfunc
@cython.exceptval(check=True)
def _nested(node: Node, at: Bytes, text: Bytes, depth: Size) -> Bytes:
    closing: u8 = at[0] + 2
    number: Size = 0
    length: Size = 0
    node.append(True)
    at = _after_blanks(at + 1)
    more: cython.bint = at[0] != closing
    while more:
        member: cython.p_void = node.members[0].node if node.kinds == _ARRAY else cython.NULL
        if node.kinds == _OBJECT:
            name: Bytes = at + 1
            at = (
                _after_colon(_string(name, cython.address(length)))
                if at[0] == ord('"')
                else cython.NULL
            )
            found: Size = node.member_named(name, length, number) if at else -1
            if found >= 0:
                member, number = node.members[found].node, found + 1
            repeated: cython.bint = (
                member != cython.NULL and cython.cast(Node, member).count == node.count
            )
            if not at or repeated or (found < 0 and node.closed):
                return cython.NULL
        at = (
            _read(cython.cast(Node, member), at, text, depth + 1)
            if member
            else _skip(at, depth + 1)
        )
        if not at:
            return at
        at = _after_blanks(at)
        more = at[0] == ord(",")
        if not more and at[0] != closing:
            return cython.NULL
        at = _after_blanks(at + 1) if more else at
    if node.kinds == _OBJECT:
        node.fill_members()
    else:
        cython.cast(Longs, node.values.data)[node.count] = cython.cast(
            Node, node.members[0].node
        ).count
    return at + 1


def scan(lines: Column, root: Node) -> tuple[pl.Series, Memory]:
    """Gives the root a row for each line that passes. Returns which do, and the views' text."""
    text: Memory = joined(lines, 10)
    passed: Memory = Memory(lines.length // 8 + 1, True)
    start: Bytes = text.data
    row: Size
    for row in range(lines.length):
        end: Bytes = start + cython.cast(Views, lines.values)[row].length
        count: Size = root.count
        at: Bytes = _after_blanks(start)
        at = _nested(root, at, text.data, 0) if at[0] == ord("{") else cython.NULL
        if at and _after_blanks(at) == end:
            set_bit(passed.data, row)
        else:
            root.truncate(count)
        start = end + 1
    return series("b", lines.length, (None, passed)), text
