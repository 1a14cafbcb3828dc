"""Frames held in memory, with an honest count of their bytes."""

import io
from collections.abc import Iterable, Iterator

import polars as pl

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.kernels.arrow import text_buffers
from mrflow.runtime.data.packed import compacted

_VIEW_BYTES = 16
_MOST_PINNED_BATCHES = 6
_MAY_HAVE_TEXT = frozenset({pl.String, pl.Binary, pl.List, pl.Array, pl.Struct, pl.Map})


def size_of(frame: pl.DataFrame) -> int:
    kinds = list(map(type, frame.dtypes))
    views = kinds.count(pl.String) + kinds.count(pl.Binary)
    # A frame reports just once a value that Polars holds once for all rows. Its columns do not.
    varying = not _MAY_HAVE_TEXT.isdisjoint(kinds)
    size = sum(c.estimated_size() for c in frame) if varying else frame.estimated_size()
    return int(size) + max(1, views * _VIEW_BYTES) * frame.height


def concat(frames: list[pl.DataFrame], contiguous: bool = True) -> pl.DataFrame:
    """The copy that makes rows contiguous pays if they are then picked out of order."""
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=contiguous)


def coalesced(frames: Iterable[pl.DataFrame], size: int | None = None) -> Iterator[pl.DataFrame]:
    """The same rows in order, with small frames joined and large ones cut."""
    size = size or thresholds.batch_bytes
    buffer = Buffer(compacting=False)
    for frame in frames:
        buffer.add(frame)
        if buffer.bytes >= size:
            yield from sliced(buffer.take(), 2 * size)
    if buffer.rows:
        yield buffer.take()


def sliced(frame: pl.DataFrame, size: int | None = None) -> Iterator[pl.DataFrame]:
    slices = size_of(frame) // (size or 2 * thresholds.batch_bytes) + 1
    if slices == 1 or frame.height == 1:
        yield from [frame] if frame.height else ()
        return
    step = max(1, -(-frame.height // slices))
    for start in range(0, frame.height, step):
        yield frame.slice(start, step)


def cut_by_weight(frame: pl.DataFrame, weights: pl.Series, most: int) -> Iterator[pl.DataFrame]:
    """Slices that each weigh about `most` at the most, unless one row alone is heavier."""
    if weights.sum() <= most:
        yield frame
        return
    start = 0
    for length in (weights.fill_null(1).cum_sum() // most).rle().struct.field("len"):
        yield frame.slice(start, length)
        start += length


class Buffer:
    def __init__(self, compacting: bool = True) -> None:
        """Frames that were just read from a file own their memory, and need no compacting."""
        self._compacting = compacting
        self.frames: list[pl.DataFrame] = []
        self.bytes = 0
        self.rows = 0
        self._owned = self._owned_bytes = 0  # The first frames, which own their memory.
        self._pinned: dict[int, int] = {}  # The text that the others keep alive.

    def add(self, frame: pl.DataFrame, alone: bool = False) -> None:
        """`alone` says that it is all that is left of many batches, which it must not pin."""
        if not frame.height:
            return
        self.frames.append(frame)
        self.bytes += size_of(frame)
        self.rows += frame.height
        if not self._compacting or not has_text(frame):
            return
        # A few filtered strings keep their whole batch alive, which no size reports.
        for column in frame:
            self._pinned |= text_buffers(column) if type(column.dtype) in _MAY_HAVE_TEXT else {}
        slack = 0 if alone else _MOST_PINNED_BATCHES * thresholds.batch_bytes
        if sum(self._pinned.values()) > 3 * (self.bytes - self._owned_bytes) // 2 + slack:
            self.frames[self._owned :] = [compacted(pl.concat(self.frames[self._owned :]))]
            self._owned, self._owned_bytes, self._pinned = len(self.frames), self.bytes, {}

    def take(self, contiguous: bool = True) -> pl.DataFrame:
        """All of the rows, of which there must be some. The buffer is then empty."""
        frames, self.frames, self._pinned = self.frames, [], {}
        self.bytes = self.rows = self._owned = self._owned_bytes = 0
        return concat(frames, contiguous)


def has_text(frame: pl.DataFrame) -> bool:
    return not _MAY_HAVE_TEXT.isdisjoint(map(type, frame.dtypes))


def serialized(frame: pl.DataFrame) -> bytes:
    # String views are larger, and a slice of a nested column would carry its parent's whole buffer.
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()
