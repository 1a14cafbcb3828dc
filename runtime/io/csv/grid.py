"""The structure of a large block, found 64 bytes at a time, and its fields cut out where they lie.

It makes the same two checks as `structure` does. Having found every separator for those, it has no
use for a parser, which would look for each of them again.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from mrflow.runtime.data.kernels import bits, texts
from mrflow.runtime.data.kernels.buffers import Array
from mrflow.runtime.io.csv.structure import Structure
from mrflow.runtime.io.files.blocks import Block
from mrflow.runtime.io.files.vectors import counting, positions, steps

_BREAK, _RETURN = b"\n\r"


class Grid(Structure):
    def pairs_up(self, block: Block) -> bool:
        quotes, inside = self._quotes, self._inside
        edges = self._marks | quotes
        closers = edges
        if self._has_returns:
            closers = edges | self._equal_to(_RETURN) & bits.before(self._breaks)
        unfit = quotes & ~(inside & bits.after(edges) | ~inside & bits.before(closers))
        return not unfit.any() and not bits.is_set(inside, np.array(block.edges)).any()

    @cached_property
    def widths(self) -> pl.Series:
        if self._table is None:
            return steps(self._firsts)
        return pl.Series(np.full(len(self._table), self._table.shape[1] - 1, np.uint32))

    @cached_property
    def edges(self) -> pl.Series:
        if not self.quoted or not (self._breaks & self._inside).any():
            return counting(len(self.widths) + 1)
        return positions(self._mask(~self._inside).filter(self._mask(self._breaks)))

    def texts(self, places: Iterable[int], skipped: pl.Series) -> list[pl.Series]:
        widths = self.widths.to_numpy().copy()
        widths[skipped.to_numpy()] = 0
        fewest, columns = widths.min(initial=1 << 30), []
        separators = cache(self._before_field)
        for place in places:
            starts, ends = separators(place) + 1, separators(place + 1)
            if place >= fewest:
                starts, ends = (each * (place < widths) for each in (starts, ends))
            columns.append(self._field(starts, ends))
        return columns

    def _before_field(self, place: int) -> Array:
        """For each record, the separator before a field, or any one if it has no such field."""
        if self._table is not None:
            return self._table[:, min(place, self._table.shape[1] - 1)].astype(np.intp)
        firsts = self._firsts.to_numpy()[:-1].astype(np.intp)
        return self._field_ends.take(firsts + place, mode="clip").astype(np.intp)

    def _field(self, starts: Array, ends: Array) -> pl.Series:
        data = np.frombuffer(self.data, np.uint8)
        if self._has_returns:
            ends = ends - ((ends > starts) & (data.take(ends - 1) == _RETURN))
        lengths, quote = ends - starts, self.dialect.quote
        views = texts.views_of(data, starts, lengths)
        # The first byte of an empty field is zero, which may also be the quote.
        firsts, filled = texts.first_bytes(views), lengths > 0
        if not self.quoted or not (quoted := filled & (firsts == ord(quote))).any():
            return texts.strings(data, views, filled)
        views = texts.views_of(data, starts + quoted, lengths - 2 * quoted)
        text = texts.strings(data, views, filled)
        return text.str.replace_all(quote * 2, quote, literal=True) if self._escapes else text

    @cached_property
    def _table(self) -> Array | None:
        """If all records are as wide, a row for each, of the separators around its fields."""
        ends, records = self._field_ends, bits.count(self._outside(self._breaks)) - 1
        if not records or (len(ends) - 1) % records:
            return None
        width = (len(ends) - 1) // records
        if not bits.is_set(self._breaks, ends[::width].astype(np.intp)).all():
            return None
        return sliding_window_view(ends, width + 1)[::width]

    @cached_property
    def _field_ends(self) -> Array:
        """The position of each separator, from the line break that the data begins with."""
        return bits.positions(self._outside(self._marks), len(self.data))

    @cached_property
    def _firsts(self) -> pl.Series:
        """Among the ends of fields, the one before each record, and then the last."""
        return positions(self._mask(self._breaks).filter(self._mask(self._outside(self._marks))))

    def _outside(self, marks: Array) -> Array:
        return marks & ~self._inside if self.quoted else marks

    @cached_property
    def _breaks(self) -> Array:
        return self._equal_to(_BREAK)

    @cached_property
    def _marks(self) -> Array:
        return self._equal_to(ord(self.dialect.delimiter)) | self._breaks

    @cached_property
    def _quotes(self) -> Array:
        return self._equal_to(ord(self.dialect.quote))

    @cached_property
    def _inside(self) -> Array:
        """From each quote that opens a pair, to the byte before the one that closes it."""
        return bits.parity(self._quotes)

    @cached_property
    def _escapes(self) -> bool:
        """Whether a quote is written twice anywhere."""
        return bool((self._quotes & self._inside & bits.after(self._quotes)).any())

    @cached_property
    def _has_returns(self) -> bool:
        return b"\r" in self.data

    def _equal_to(self, byte: int) -> Array:
        return bits.bits_of(self.values == byte)

    def _mask(self, words: Array) -> pl.Series:
        return bits.mask_of(words, len(self.data))
