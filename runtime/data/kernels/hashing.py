"""Hashes keys of any flat types, with a function that is the same on every machine.

A key is first spelled as 64-bit words, a block of rows at a time, so that all else can treat keys
of any type alike. A number is one word, or two if it has 128 bits. A text is the two words of its
view, except that the second points at its bytes if they do not fit. Then come a bit for each null.
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcpy
from cython.cimports.mrflow.runtime.data.kernels.arrow import (
    INLINE_BYTES,
    Column,
    Memory,
    Views,
    float_at,
    integer_at,
    is_valid,
    text_of,
)
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Ids,
    Size,
    Words,
    bits_of,
    folded_product,
    high_product,
    load64,
    u32,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series

if not cython.compiled:  # The compiler takes this from hashing.pxd.
    from cython.cimports.mrflow.runtime.data.kernels.hashing import BLOCK

_FACTOR = cython.declare(u64, 0x9E3779B97F4A7C15)
_SALT = cython.declare(u64, 0x243F6A8885A308D3)


class KeyBlock:
    """The words of up to `BLOCK` keys, row after row, and their hashes."""

    def __init__(self, columns: Sequence[pl.Series]) -> None:
        self.columns = [Column(each) for each in columns]
        self.length = len(columns[0])
        self.value_words = 0
        self.has_nulls = False
        column: Column
        for column in self.columns:
            self.value_words += 2 if column.width == 16 else 1
            self.has_nulls = self.has_nulls or column.validity != cython.NULL
        self.stride = self.value_words + (len(columns) + 63) // 64
        self._memory = Memory(8 * BLOCK * (self.stride + 1), True)
        self.hashes = cython.cast(Words, self._memory.data)
        self.words = self.hashes + BLOCK

    def load(self, start: Size, count: Size) -> cython.void:
        words: Words = self.words
        stride: Size = self.stride
        row: Size
        number: Size
        self.has_long_text = False
        for number in range(len(self.columns)):
            column: Column = self.columns[number]
            if _spell(column, start, count, words, stride):
                self.has_long_text = True
            if column.validity:
                flags: Words = self.words + self.value_words + number // 64
                bit: u64 = cython.cast(u64, 1) << number % 64
                for row in range(count):
                    flags[row * stride] &= ~bit
                    if not is_valid(column, start + row):
                        flags[row * stride] |= bit
                        words[row * stride] = words[row * stride + column.width // 16] = 0
            words += 2 if column.width == 16 else 1

    def hash(self, count: Size, seed: u64) -> cython.void:
        """A null hashes as zero or the empty text does."""
        words: Words = self.words
        hashes: Words = self.hashes
        stride: Size = self.stride
        row: Size
        start: u64 = (seed + 1) * _SALT
        factor: u64 = _FACTOR
        for row in range(count):
            hashes[row] = start
        column: Column
        for column in self.columns:
            if column.width != 16:
                for row in range(count):
                    hashes[row] = folded_product(hashes[row] ^ words[row * stride], factor)
            elif not (column.is_text and self.has_long_text):
                for row in range(count):
                    half: u64 = folded_product(hashes[row] ^ words[row * stride], factor)
                    hashes[row] = folded_product(half ^ words[row * stride + 1], factor)
            else:
                for row in range(count):
                    hashes[row] = _mixed_with_view(hashes[row], words + row * stride)
            words += 2 if column.width == 16 else 1


@cython.cfunc
@cython.exceptval(check=False)
def _spell(column: Column, start: Size, count: Size, words: Words, stride: Size) -> cython.bint:
    """Returns whether there may be a text that does not fit in its view."""
    row: Size
    pairs: Words = cython.cast(Words, column.values) + 2 * start
    longs: Words = cython.cast(Words, column.values) + start
    longest: u32 = 0
    if column.width == 16:
        for row in range(count):
            longest = max(longest, cython.cast(u32, pairs[2 * row]))
            memcpy(words + row * stride, pairs + 2 * row, 16)
        longest *= column.is_text
        for row in range(count if longest > INLINE_BYTES else 0):
            view: Views = cython.cast(Views, pairs + 2 * row)
            if view.length > INLINE_BYTES and is_valid(column, start + row):
                words[row * stride + 1] = cython.cast(u64, text_of(view, column.text_buffers))
    elif column.is_float:
        for row in range(count):
            words[row * stride] = bits_of(float_at(column, start + row))
    elif column.width == 8:
        for row in range(count):
            words[row * stride] = longs[row]
    else:
        for row in range(count):
            words[row * stride] = integer_at(column, start + row)
    return longest > INLINE_BYTES


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mixed(hash_: u64, word: u64) -> u64:
    return folded_product(hash_ ^ word, _FACTOR)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mixed_with_view(hash_: u64, words: Words) -> u64:
    """For a long text, two lanes halve the chain of multiplications."""
    length: Size = cython.cast(u32, words[0])
    text: Bytes = cython.cast(Bytes, words[1])
    hash_ = _mixed(hash_, words[0])
    if length <= INLINE_BYTES:
        return _mixed(hash_, words[1])
    other: u64 = _SALT
    at: Size = 0
    while at + 16 < length:
        hash_, other = _mixed(hash_, load64(text + at)), _mixed(other, load64(text + at + 8))
        at += 16
    hash_ = _mixed(hash_, load64(text + max(0, length - 16)))
    return _mixed(hash_, _mixed(other, load64(text + length - 8)))


def hashes(columns: Sequence[pl.Series], seed: u64) -> pl.Series:
    """64 even bits for each row."""
    block: KeyBlock = KeyBlock(columns)
    result: Memory = Memory(8 * block.length)
    start: Size
    row: Size
    for start in range(0, block.length, BLOCK):
        count: Size = min(BLOCK, block.length - start)
        block.load(start, count)
        block.hash(count, seed)
        for row in range(count):
            cython.cast(Words, result.data)[start + row] = _mixed(block.hashes[row], _SALT)
    return series("L", block.length, (None, result))


def partitions(columns: Sequence[pl.Series], seed: u64, parts: u64) -> pl.Series:
    """For each row, a number below `parts`."""
    block: KeyBlock = KeyBlock(columns)
    result: Memory = Memory(4 * block.length)
    chosen: Ids = cython.cast(Ids, result.data)
    start: Size
    row: Size
    for start in range(0, block.length, BLOCK):
        count: Size = min(BLOCK, block.length - start)
        block.load(start, count)
        block.hash(count, seed)
        for row in range(count):
            chosen[start + row] = high_product(_mixed(block.hashes[row], _SALT), parts)
    return series("I", block.length, (None, result))
