"""Estimates the statistics of a list of files, from their format's metadata and from samples."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

import polars as pl

from mrflow.runtime.core.counters import Tally, tallying
from mrflow.runtime.core.errors import Error
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.files.lines import TextReader
from mrflow.runtime.io.files.reader import BLOCK_SIZE, Piece, Reader
from mrflow.runtime.io.statistics import SAMPLE_BLOCK_BYTES, SAMPLE_BLOCKS, Statistics, from_samples
from mrflow.runtime.io.typed import TypedReader

_MOST_PIECES = 32  # A block of a sample may span many small files.

Read = Callable[[Piece], Iterator[Batch]]


def of_files(
    schema: Schema, reader: Reader, files: Sequence[File], columns: Sequence[str], read: Read
) -> Statistics | None:
    """`read` gives those columns of a piece, and ignores bad records."""
    place = _kept(repr(reader), tuple(files), tuple(columns), schema)
    try:
        with tallying(Tally()):
            place[:] = place or [_estimate(reader, files, columns, read)]
        return place[0]
    except (Error, OSError):  # The task that reads the file reports what is wrong with it.
        return None


@lru_cache(maxsize=256)
def _kept(*key: Hashable) -> list[Statistics | None]:
    """Where a session keeps an estimate for its later queries, until the files change."""
    return []


def _estimate(
    reader: Reader, files: Sequence[File], columns: Sequence[str], read: Read
) -> Statistics | None:
    if not isinstance(reader, TextReader | TypedReader):
        return None  # A user's loader must not run for the sake of an estimate.
    known = reader.metadata(files, columns) if isinstance(reader, TypedReader) else None
    if reader.can_cut(files):
        pieces = reader.samples(files, SAMPLE_BLOCKS, SAMPLE_BLOCK_BYTES)
        pieces = pieces[:: 1 + len(pieces) // _MOST_PIECES]
        blocks = [_rows(read(piece)) for piece in pieces]
        share = sum(piece.stored for piece in pieces) / max(1, sum(file.size for file in files))
    else:
        largest = max(files, key=reader.weigh)
        blocks = [_rows(islice(read(Piece(largest)), 1))]
        share = min(BLOCK_SIZE, reader.weigh(largest)) / max(1, sum(map(reader.weigh, files)))
    rows = sum(block.height for block in blocks) / share if share else 0
    return from_samples(known or Statistics(rows), blocks)


def _rows(batches: Iterator[Batch]) -> pl.DataFrame:
    frames = [batch.frame for batch in batches]
    if frames and frames[0].width:
        return pl.concat(frames)
    return pl.DataFrame(height=sum(frame.height for frame in frames))
