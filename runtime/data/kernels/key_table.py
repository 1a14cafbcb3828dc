"""Turns keys into dense ids, from 0 in the order in which they are first met.

The keys lie in one array, in the words of `hashing`. They are found through an open-addressing
table whose slots hold half a hash and an id or, for one integer key that is dense enough, through
an array with a slot for each integer.
"""

from collections.abc import Sequence

import cython
import polars as pl
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.mrflow.runtime.data.kernels.arrow import INLINE_BYTES, Column, Memory
from cython.cimports.mrflow.runtime.data.kernels.hashing import BLOCK, KeyBlock
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    Bytes,
    Ids,
    Size,
    Words,
    bit_at,
    equal_mask,
    i64,
    prefetch,
    set_bit,
    store64,
    u8,
    u32,
    u64,
)

from mrflow.runtime.data.kernels.arrow import series, strings

_SEED = cython.declare(u64, 0x5EED)  # A reducer's keys have like hashes under the shuffle's seed.
_CACHED_SLOTS = cython.declare(Size, 1 << 15)  # A larger table is worth prefetching from.
_CACHED_BYTES = cython.declare(u64, 1 << 19)
_NO_ID = cython.declare(u32, 0xFFFFFFFF)
_SPREAD = cython.declare(u64, 0x9E3779B1)
_DENSE = 12  # Integers for each key, up to which an array is no larger than a few hash tables.
_BITS_PER_KEY = 512  # Up to which a bitmap of the keys pays for itself in `find`.
_LARGEST_CHUNK = 4 << 20


@cython.final
@cython.cclass
class KeyTable:
    """Every call takes columns of the same flat types. A null equals a null."""

    count = cython.declare(Size, visibility="readonly")
    _layouts: list  # type: ignore[type-arg]
    _keys: Memory
    _stride: Size  # Words of a key. It has none for null bits until there is a null.
    _value_words: Size
    _is_text: Memory  # A byte for each word: whether it is the second of a text.
    _chunks: list  # type: ignore[type-arg]  # Of long texts, which a key has as Arrow's views do.
    _chunk_starts: Memory
    _chunk_used: Size
    _text_bytes: Size
    _slots: Memory
    _size: Size  # The number of slots.
    _shift: cython.int
    _one_integer: cython.bint
    _dense: cython.bint  # The slots are ids plus one, for the integers from `_base`.
    _base: i64
    _least: i64
    _greatest: i64
    _members: Memory  # A bit for each integer from `_least`, made for `find`.
    _bloom: Memory  # Or else a Bloom filter, with a word for every eight slots.
    _sought: Size
    _found: Size

    def __init__(self) -> None:
        self._keys, self._slots, self._chunk_starts = Memory(), Memory(), Memory()
        self._layouts, self._chunks = [], []

    @property
    def bytes(self) -> int:
        return int(self._keys.size + self._slots.size + self._text_bytes)

    def add(self, columns: Sequence[pl.Series]) -> pl.Series:
        """The id of each row."""
        block: KeyBlock = self._opened(columns)
        if block.has_nulls and self._stride < block.stride:
            self._widen(block.stride)
        if self._one_integer and block.length:
            self._choose_slots(columns[0].alias("").to_physical())
        elif self._dense:
            self._rebuild(0)
        self._members = self._bloom = None
        result: Memory = Memory(4 * block.length)
        known: Size = self.count
        start: Size
        for start in range(0, block.length, BLOCK):
            count: Size = min(BLOCK, block.length - start)
            self._keys.reserve(8 * self._stride * (self.count + count))
            block.load(start, count)
            if self._dense:
                self._add_dense(block, count, cython.cast(Ids, result.data) + start)
                continue
            if 2 * (self.count + count) > self._size:
                # While nearly all keys are new, the rest of the batch likely is too.
                unique: cython.bint = (
                    start >= _CACHED_SLOTS and 16 * (self.count - known) > 15 * start
                )
                self._grow(self.count + (block.length - start if unique else count))
            self._add_hashed(block, count, cython.cast(Ids, result.data) + start)
        return series("I", block.length, (None, result))

    def find(self, columns: Sequence[pl.Series]) -> pl.Series:
        """The id of each row, or null if its key is not there or has a null in it."""
        result: Memory = Memory(4 * len(columns[0]), True)
        found: Memory = self._search(columns, cython.cast(Ids, result.data), True)
        return series("I", len(columns[0]), (found, result))

    def contains(self, columns: Sequence[pl.Series], surely: cython.bint = True) -> pl.Series:
        """Whether `find` would find each. Unless `surely`, a few more may be true."""
        return series("b", len(columns[0]), (None, self._search(columns, cython.NULL, surely)))

    @cython.cfunc
    def _search(self, columns: Sequence[pl.Series], ids: Ids, surely: cython.bint) -> Memory:
        """Gives a bit for each row that is found, and fills in `ids` unless that is NULL."""
        block: KeyBlock = self._opened(columns)
        found: Memory = Memory(block.length // 8 + 1, True)
        if self._one_integer and self._members is None and self.count:
            self._mark_members()
        misses: cython.bint = 2 * self._found < self._sought
        if misses and not self._dense and self._members is None and self._bloom is None:
            self._fill_bloom()
        # The bitmap of members decides by itself, and is far smaller than the slots.
        decided: cython.bint = self._members is not None and not ids and not block.has_nulls
        plain: Column = block.columns[0]  # If its values are their own words.
        plain = plain if self._one_integer and plain.width == 8 and not block.has_nulls else None
        rows = cython.declare(u32[256])
        numbers = cython.declare(u32[256])
        hits = cython.declare(u8[256])
        start: Size
        at: Size
        for start in range(0, block.length if self.count else 0, BLOCK):
            count: Size = min(BLOCK, block.length - start)
            if plain is None:
                block.load(start, count)
                count = self._candidates(block, count, rows)
            else:
                longs: Words = cython.cast(Words, plain.values) + start
                count = self._within_range(longs, 1, count, block.words, rows)
            if not (decided or self._dense):
                block.hash(count, _SEED)
                count = count if self._bloom is None else self._likely(block, count, rows)
            if not (decided or (self._bloom is not None and not surely)):
                count = self._look_up(block, count, rows, numbers)
            memset(hits, 0, BLOCK)
            for at in range(count):
                hits[rows[at]] = 1
            for at in range(count if ids else 0):
                ids[start + rows[at]] = numbers[at]
            for at in range(BLOCK // 64 if count else 0):
                store64(found.data + start // 8 + 8 * at, equal_mask(hits + 64 * at, 1))
            self._found += count
        self._sought += block.length
        return found

    def keys(self) -> list[pl.Series]:
        """In the order of their ids. A float comes back without the sign of its zero."""
        columns = []
        word: Size = 0
        for number, (layout, width) in enumerate(self._layouts):
            columns.append(self._column(layout, width, word, number))
            word += 2 if width == 16 else 1
        return columns

    @cython.cfunc
    def _opened(self, columns: Sequence[pl.Series]) -> KeyBlock:
        block: KeyBlock = KeyBlock(columns)
        column: Column
        layouts = [(column.layout, column.width) for column in block.columns]
        if self._layouts and layouts != self._layouts:
            raise TypeError(f"keys of {layouts} do not suit a table of {self._layouts}")
        if not self._layouts:
            self._layouts, self._is_text = layouts, Memory(block.stride, True)
            for column in block.columns:
                self._stride += 2 if column.width == 16 else 1
                self._is_text.data[self._stride - 1] = column.is_text
                self._one_integer = self._stride == 1 and not column.is_float and column.width > 0
            self._value_words = self._stride
        return block

    @cython.cfunc
    def _widen(self, stride: Size) -> None:
        wider: Memory = Memory(8 * stride * self.count, True)
        key: Size
        for key in range(self.count):
            old: Bytes = self._keys.data + 8 * key * self._stride
            memcpy(wider.data + 8 * key * stride, old, 8 * self._stride)
        self._keys, self._stride, self._one_integer = wider, stride, False

    @cython.cfunc
    def _choose_slots(self, integers: pl.Series) -> None:
        """Makes the slots an array that covers these integers too, if that is dense enough."""
        least: object = integers.min()
        greatest: object = integers.max()
        assert isinstance(least, int) and isinstance(greatest, int)
        if self.count:
            least, greatest = min(least, self._least), max(greatest, self._greatest)
        if max(-least, greatest) >= 1 << 62:  # Differences of these could overflow.
            self._one_integer = False
            self._rebuild(0)
            return
        self._least, self._greatest = least, greatest
        if self._dense and self._base <= self._least and self._greatest < self._base + self._size:
            return
        span = greatest - least + 1
        if span <= _DENSE * (1 + self._dense) * (self.count + len(integers)):
            spare = span // 2 if self.count else 0  # So that ascending keys cause few rebuilds.
            self._base = least - (spare if self._dense and least < self._base else 0)
            self._rebuild(span + spare)
        elif self._dense:
            self._rebuild(0)

    @cython.cfunc
    def _rebuild(self, span: Size) -> None:
        """Makes the slots anew for one integer key: an array of this span, or else a hash table."""
        keys: Words = cython.cast(Words, self._keys.data)
        key: Size
        self._dense, self._size, self._slots = span > 0, span, Memory(4 * span, True)
        if span:
            for key in range(self.count):
                cython.cast(Ids, self._slots.data)[keys[key * self._stride] - self._base] = key + 1
            return
        self._grow(self.count)
        block: KeyBlock = KeyBlock([pl.Series([0])])
        for key in range(self.count):
            block.words[0] = keys[key * self._stride]
            block.hash(1, _SEED)
            self._place(block.hashes[0] >> 32 << 32 | cython.cast(u64, key + 1))

    @cython.cfunc
    def _grow(self, keys: Size) -> None:
        if keys >= 1 << 31:
            raise MemoryError
        old: Memory = self._slots
        old_size: Size = self._size
        self._size, self._shift = 2 * BLOCK, 55
        while self._size < 2 * keys or (self._size < 16 * keys and self._size < _CACHED_SLOTS):
            self._size, self._shift = 2 * self._size, self._shift - 1
        self._slots = Memory(8 * self._size, True)
        at: Size
        filled: Words = cython.cast(Words, old.data)
        count: Size = 0
        for at in range(old_size):  # A branch on whether a slot is empty would be a coin toss.
            filled[count] = filled[at]
            count += filled[count] != 0
        for at in range(count):
            self._place(filled[at])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _place(self, slot: u64) -> cython.void:
        slots: Words = cython.cast(Words, self._slots.data)
        at: Size = slot >> self._shift
        while slots[at]:
            at = at + 1 & self._size - 1
        slots[at] = slot

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add_dense(self, block: KeyBlock, count: Size, ids: Ids) -> cython.void:
        slots: Ids = cython.cast(Ids, self._slots.data)
        keys: Words = cython.cast(Words, self._keys.data)
        words: Words = block.words
        base: i64 = self._base
        known: Size = self.count
        row: Size
        for row in range(count if self._size > _CACHED_SLOTS else 0):
            prefetch(slots + (words[2 * row] - base))
        for row in range(count):  # Without a branch, since new keys come at random.
            slot: Ids = slots + (words[2 * row] - base)
            keys[known] = words[2 * row]
            known += slot[0] == 0
            slot[0] = slot[0] + (slot[0] == 0) * known
            ids[row] = slot[0] - 1
        self.count = known

    @cython.cfunc
    def _add_hashed(self, block: KeyBlock, count: Size, ids: Ids) -> None:
        block.hash(count, _SEED)
        places = cython.declare(u32[256])
        missed = cython.declare(u32[256])
        at: Size
        self._probe(block, count, ids, places)
        for at in range(self._confirm(block, count, ids, missed)):
            row: Size = missed[at]
            words: Words = block.words + row * block.stride
            slot: Words = self._slot_of(words, block.hashes[row], places[row])
            if not slot[0]:
                self._append(words)
                slot[0] = block.hashes[row] >> 32 << 32 | cython.cast(u64, self.count)
            ids[row] = cython.cast(u32, slot[0]) - 1

    @cython.cfunc
    @cython.exceptval(check=False)
    def _probe(self, block: KeyBlock, count: Size, ids: Ids, places: Ids) -> cython.void:
        """Finds each row's first slot that has a like hash or is empty, and the id in it.

        All rows take a step together, with no branch, so that their cache misses overlap.
        """
        slots: Words = cython.cast(Words, self._slots.data)
        hashes: Words = block.hashes
        shift: cython.int = self._shift
        last: u32 = self._size - 1
        onward = cython.declare(u32[256])
        left: Size = 0
        row: Size
        at: Size
        for row in range(count if self._size > _CACHED_SLOTS else 0):
            prefetch(slots + (hashes[row] >> shift))
        for row in range(count):
            places[row] = hashes[row] >> shift
            slot: u64 = slots[hashes[row] >> shift]
            ids[row], onward[left] = cython.cast(u32, slot) - 1, row
            left += (slot != 0) & ((slot ^ hashes[row]) >> 32 != 0)
        while left:
            count, left = left, 0
            for at in range(count):
                row = onward[at]
                places[row] = places[row] + 1 & last
                slot = slots[places[row]]
                ids[row], onward[left] = cython.cast(u32, slot) - 1, row
                left += (slot != 0) & ((slot ^ hashes[row]) >> 32 != 0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _confirm(self, block: KeyBlock, count: Size, ids: Ids, missed: Ids) -> Size:
        """Lists the rows whose keys are not those of their ids."""
        misses: Size = 0
        row: Size
        for row in range(count if self._size > _CACHED_SLOTS else 0):
            key: Size = cython.cast(u32, ids[row] + (ids[row] == _NO_ID))
            prefetch(self._keys.data + 8 * self._stride * key)
        if self.count and not block.has_long_text:
            if self._stride == 1:  # With a constant, the compiler unrolls the comparison.
                return self._compare(block, count, ids, missed, 1)
            if self._stride == 2:
                return self._compare(block, count, ids, missed, 2)
            return self._compare(block, count, ids, missed, self._stride)
        for row in range(count if self._size > _CACHED_SLOTS else 0):
            if ids[row] != _NO_ID:
                self._prefetch_texts(ids[row] + 1)
        for row in range(count):
            words: Words = block.words + row * block.stride
            missed[misses] = row
            misses += ids[row] == _NO_ID or not self._holds(ids[row] + 1, words)
        return misses

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _compare(self, block: KeyBlock, count: Size, ids: Ids, missed: Ids, stride: Size) -> Size:
        keys: Words = cython.cast(Words, self._keys.data)
        words: Words = block.words
        step: Size = block.stride
        misses: Size = 0
        row: Size
        at: Size
        for row in range(count):
            difference: u64 = ids[row] == _NO_ID
            key: Size = cython.cast(u32, ids[row] + difference)
            for at in range(stride):
                difference |= keys[key * stride + at] ^ words[row * step + at]
            missed[misses] = row
            misses += difference != 0
        return misses

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _prefetch_texts(self, number: Size) -> cython.void:
        key: Words = cython.cast(Words, self._keys.data) + (number - 1) * self._stride
        at: Size
        for at in range(1, self._stride):
            if self._is_text.data[at] and cython.cast(u32, key[at - 1]) > INLINE_BYTES:
                prefetch(self._text_of(key[at]))
                prefetch(self._text_of(key[at]) + cython.cast(u32, key[at - 1]) - 1)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _text_of(self, word: u64) -> Bytes:
        starts: cython.pointer[Bytes] = cython.cast(cython.pointer[Bytes], self._chunk_starts.data)
        return starts[cython.cast(u32, word)] + (word >> 32)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _slot_of(self, words: Words, hash_: u64, at: Size) -> Words:
        """The key's slot, or the empty one where it belongs, which is not before `at`."""
        slots: Words = cython.cast(Words, self._slots.data)
        while slots[at]:
            if (slots[at] ^ hash_) >> 32 == 0 and self._holds(cython.cast(u32, slots[at]), words):
                break
            at = at + 1 & self._size - 1
        return slots + at

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _holds(self, number: Size, words: Words) -> cython.bint:
        """Whether these are the words of the key with this number, from 1."""
        key: Words = cython.cast(Words, self._keys.data) + (number - 1) * self._stride
        at: Size
        for at in range(self._stride):
            if self._is_text.data[at] and cython.cast(u32, key[at - 1]) > INLINE_BYTES:
                text: Bytes = cython.cast(Bytes, words[at])
                if memcmp(self._text_of(key[at]), text, cython.cast(u32, key[at - 1])):
                    return False
            elif key[at] != words[at]:
                return False
        return True

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def _append(self, words: Words) -> cython.int:
        key: Words = cython.cast(Words, self._keys.data) + self.count * self._stride
        at: Size
        for at in range(self._stride):
            key[at] = words[at]
            if self._is_text.data[at] and cython.cast(u32, key[at - 1]) > INLINE_BYTES:
                key[at] = self._kept(cython.cast(Bytes, words[at]), cython.cast(u32, key[at - 1]))
        self.count += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _kept(self, text: Bytes, length: Size) -> i64:
        """Copies a text, and returns the number of its chunk with its offset above that."""
        chunks: Size = len(self._chunks)
        chunk: Memory = self._chunks[chunks - 1] if chunks else None
        if chunk is None or self._chunk_used + length > chunk.size:
            chunk = Memory(max(length, min(max(self._text_bytes, 4096), _LARGEST_CHUNK)))
            self._chunk_starts.reserve(8 * (chunks + 1))
            cython.cast(cython.pointer[Bytes], self._chunk_starts.data)[chunks] = chunk.data
            self._chunks.append(chunk)
            self._text_bytes += chunk.size
            self._chunk_used, chunks = 0, chunks + 1
        memcpy(chunk.data + self._chunk_used, text, length)
        self._chunk_used += length
        return (self._chunk_used - length) << 32 | chunks - 1

    @cython.cfunc
    def _mark_members(self) -> None:
        span: Size = self._greatest - self._least
        if span // _BITS_PER_KEY <= self.count + (1 << 14):
            self._members = Memory(span // 8 + 1, True)
            key: Size
            for key in range(self.count):
                set_bit(self._members.data, cython.cast(Words, self._keys.data)[key] - self._least)

    @cython.cfunc
    def _fill_bloom(self) -> None:
        self._bloom = Memory(self._size, True)
        at: Size
        for at in range(self._size):
            slot: u64 = cython.cast(Words, self._slots.data)[at]
            if slot:
                cython.cast(Words, self._bloom.data)[slot >> self._shift + 3] |= _bloom_bits(slot)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _likely(self, block: KeyBlock, count: Size, rows: Ids) -> Size:
        """Keeps, at the front of the block, the rows that the Bloom filter does not rule out."""
        bloom: Words = cython.cast(Words, self._bloom.data)
        hashes: Words = block.hashes
        shift: cython.int = self._shift + 3
        places = cython.declare(u32[256])
        kept: Size = 0
        row: Size
        at: Size
        for row in range(count if cython.cast(u64, self._size) > _CACHED_BYTES else 0):
            prefetch(bloom + (hashes[row] >> shift))
        for row in range(count):
            places[kept] = row
            kept += _bloom_bits(hashes[row]) & ~bloom[hashes[row] >> shift] == 0
        for row in range(kept):
            rows[row], hashes[row] = rows[places[row]], hashes[places[row]]
            for at in range(block.stride):
                block.words[row * block.stride + at] = block.words[places[row] * block.stride + at]
        return kept

    @cython.cfunc
    @cython.exceptval(check=False)
    def _candidates(self, block: KeyBlock, count: Size, rows: Ids) -> Size:
        """Moves the rows that could match to the front of the block, and lists them."""
        words: Words = block.words
        stride: Size = block.stride
        kept: Size = 0
        row: Size
        at: Size
        if self._one_integer and not block.has_nulls:
            return self._within_range(words, 2, count, words, rows)
        for row in range(count):
            nulls: u64 = 0
            for at in range(block.value_words, stride if block.has_nulls else 0):
                nulls |= words[row * stride + at]
            if self._dense:
                nulls |= words[2 * row] - self._base >= cython.cast(u64, self._size)
            for at in range(stride if kept < row else 0):
                words[kept * stride + at] = words[row * stride + at]
            rows[kept] = row
            kept += not nulls
        return kept

    @cython.cfunc
    @cython.exceptval(check=False)
    def _within_range(self, keys: Words, step: Size, count: Size, words: Words, rows: Ids) -> Size:
        """As `_candidates`, for integers that lie so many words apart."""
        least: u64 = self._least
        span: u64 = self._greatest - self._least
        kept: Size = 0
        row: Size
        if self._members is None or cython.cast(u64, self.count) > span:
            for row in range(count):
                rows[kept] = row
                kept += keys[step * row] - least <= span
        else:
            members: Words = cython.cast(Words, self._members.data)
            for row in range(count if span > 8 * _CACHED_BYTES else 0):
                prefetch(members + (min(keys[step * row] - least, span) >> 6))
            for row in range(count):
                offset: u64 = min(keys[step * row] - least, span + 1)
                rows[kept] = row
                kept += members[offset >> 6] >> (offset & 63) & 1
        for row in range(kept):
            words[2 * row] = keys[step * rows[row]]
        return kept

    @cython.cfunc
    @cython.exceptval(check=False)
    def _look_up(self, block: KeyBlock, count: Size, rows: Ids, ids: Ids) -> Size:
        """Keeps at the front of `rows` those whose keys are there, and gives them their ids."""
        places = cython.declare(u32[256])
        missed = cython.declare(u32[256])
        row: Size
        at: Size
        if self._dense:
            slots: Ids = cython.cast(Ids, self._slots.data)
            base: u64 = self._base
            for row in range(count if self._size > _CACHED_SLOTS else 0):
                prefetch(slots + (block.words[2 * row] - base))
            for row in range(count):
                ids[row] = slots[block.words[2 * row] - base] - 1
        else:
            self._probe(block, count, ids, places)
            for at in range(self._confirm(block, count, ids, missed)):
                row = missed[at]
                if ids[row] != _NO_ID:
                    words: Words = block.words + row * block.stride
                    slot: Words = self._slot_of(words, block.hashes[row], places[row])
                    ids[row] = cython.cast(u32, slot[0]) - 1
        kept: Size = 0
        for row in range(count):
            rows[kept], ids[kept] = rows[row], ids[row]
            kept += ids[row] != _NO_ID
        return kept

    @cython.cfunc
    def _column(self, layout: str, width: Size, word: Size, number: Size) -> pl.Series:
        keys: Words = cython.cast(Words, self._keys.data)
        values: Memory = Memory(width * self.count if width else self.count // 8 + 1)
        validity: Memory = None
        key: Size
        if not width:
            memset(values.data, 0, values.size)
        for key in range(self.count):
            source: Words = keys + key * self._stride + word
            if width:  # The padding takes what a narrow value writes past its end.
                cython.cast(Words, values.data + width * key)[0] = source[0]
            if width == 16:
                cython.cast(Words, values.data)[2 * key + 1] = source[1]
            elif not width and source[0]:
                set_bit(values.data, key)
        if self._stride > self._value_words:
            validity = Memory(self.count // 8 + 1, True)
            for key in range(self.count):
                if not bit_at(
                    cython.cast(Bytes, keys + key * self._stride + self._value_words), number
                ):
                    set_bit(validity.data, key)
        if layout in ("vu", "vz"):
            return strings(self.count, validity, values, self._chunks, layout == "vz")
        return series(layout, self.count, (validity, values))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _bloom_bits(hash_: u64) -> u64:
    """Two bits of a word, chosen by the half of the hash that a slot keeps."""
    mixed: u64 = (hash_ >> 32) * _SPREAD
    return cython.cast(u64, 1) << (mixed >> 20 & 63) | cython.cast(u64, 1) << (mixed >> 26 & 63)
