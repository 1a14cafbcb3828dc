"""Keys of a frame as one series: hashed to choose a partition, or encoded to compare."""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, Place, pick, shown

_KEY = "key"  # Most methods of a series fail if its name looks like a pattern.
_LONGEST_KEY_TEXT = 200
_LARGEST_INDEX = 2**62  # Differences of smaller keys cannot overflow.


@frozen
class SortKey:
    """Null is the smallest value."""

    name: str
    descending: bool = False

    def __str__(self) -> str:
        return shown(self.name) + (" DESC" if self.descending else "")


def ascending(names: Sequence[str]) -> tuple[SortKey, ...]:
    return tuple(SortKey(name) for name in names)


def hashed(frame: pl.DataFrame, keys: Sequence[str], seed: int = 0) -> pl.Series:
    """Equal keys of one type hash alike, as do 0.0 and -0.0, and all NaNs."""
    if len(keys) == 1:
        return frame[keys[0]].alias(_KEY).hash(seed)
    return pick(frame, keys).hash_rows(seed)


def encoded(frame: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """Bytes that compare as the rows sort."""
    directions = [key.descending for key in keys]
    columns = pick(frame, (key.name for key in keys))
    rows = columns._row_encode(descending=directions, nulls_last=directions)
    return rows.alias(_KEY).cast(pl.Binary)


def integer_span(keys: pl.Series) -> tuple[int, int] | None:
    """The least and greatest of keys that could index an array; None for any other keys."""
    if keys.dtype not in (pl.Int32, pl.Int64):
        return None
    low, high = keys.min(), keys.max()
    if not (isinstance(low, int) and isinstance(high, int)):
        return None
    return (low, high) if max(-low, high) < _LARGEST_INDEX else None


def matching(frame: pl.DataFrame, keys: Sequence[str], key: pl.DataFrame) -> pl.Series:
    """The rows that have the key held by a frame of one row. Nulls are equal."""
    pairs = zip(keys, key, strict=True)
    masks = [frame[name].alias(_KEY).eq_missing(value) for name, value in pairs]
    for mask in masks[1:]:
        masks[0] &= mask
    return masks[0]


def key_text(values: Sequence[object]) -> str:
    texts = ["null" if v is None else repr(v) if isinstance(v, str) else str(v) for v in values]
    text = texts[0] if len(texts) == 1 else f"({', '.join(texts)})"
    return text if len(text) <= _LONGEST_KEY_TEXT else text[:_LONGEST_KEY_TEXT] + "..."


def keyed(frame: pl.DataFrame, keys: Sequence[str]) -> Batch:
    """Rows out of a reducer, whose place in a message is their key."""
    if not keys:
        return Batch(frame)
    return Batch(frame, lambda row: Place(key=key_text([frame[key][row] for key in keys])))
