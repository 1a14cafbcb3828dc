"""Prepares keys of any type for the kernels, which hash them, sort them or encode them."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, Place, shown, take
from mrflow.runtime.data.kernels import hashing, sorting
from mrflow.runtime.data.kernels.arrow import Column

_KEY = "key"  # Most methods of a series fail if its name looks like a pattern.
_LONGEST_KEY_TEXT = 200
_NARROW = (pl.Null, pl.Int8, pl.Int16, pl.UInt8, pl.UInt16)


@frozen
class SortKey:
    """Null is the smallest value."""

    name: str
    descending: bool = False

    def __str__(self) -> str:
        return shown(self.name) + (" DESC" if self.descending else "")


def ascending(names: Sequence[str]) -> tuple[SortKey, ...]:
    return tuple(SortKey(name) for name in names)


def flat_columns(values: pl.Series) -> list[pl.Series]:
    """Columns without nesting that are equal and sort as the values do. Null stays null."""
    values, dtype = values.alias(_KEY), values.dtype
    if not dtype.is_nested():
        return [values.cast(pl.Int32) if dtype in _NARROW else values]
    present = pl.Series([True]).new_from_index(0, len(values))
    present = present.set(values.is_null(), None) if values.has_nulls() else present
    if isinstance(dtype, pl.Struct):
        fields = values.struct.unnest() if dtype.fields else ()
        return [present, *flat_keys(fields)]
    lists = values.map.entries() if isinstance(dtype, pl.Map) else values
    items = flat_columns(lists.explode(empty_as_null=False, keep_nulls=False))
    lengths = Column(lists.list.len().fill_null(0))
    return [
        present,
        sorting.joined_codes(Column(sorting.codes(items, [False] * len(items))), lengths),
    ]


def flat_keys(columns: Iterable[pl.Series]) -> list[pl.Series]:
    return [flat for column in columns for flat in flat_columns(column)]


def _directed(
    columns: Iterable[pl.Series], descending: Iterable[bool]
) -> tuple[list[pl.Series], list[bool]]:
    pairs = [
        (f, down) for c, down in zip(columns, descending, strict=True) for f in flat_columns(c)
    ]
    return [flat for flat, _ in pairs], [down for _, down in pairs]


def hashed(columns: Iterable[pl.Series], seed: int = 0) -> pl.Series:
    """64 even bits for each row. Equal keys of one type hash alike, as do 0.0 and -0.0."""
    return hashing.hashes(flat_keys(columns), seed)


def partition_of(frame: pl.DataFrame, keys: Sequence[str], parts: int, seed: int = 0) -> pl.Series:
    return hashing.partitions(flat_keys(frame[key] for key in keys), seed, parts)


def encoded(frame: pl.DataFrame, keys: Sequence[SortKey]) -> pl.Series:
    """Bytes that compare as the rows sort."""
    columns = _directed((frame[key.name] for key in keys), (key.descending for key in keys))
    return sorting.codes(*columns).alias(_KEY)


def prefixes(values: pl.Series, descending: bool) -> pl.Series:
    """A number for each value, which never descends as the values sort."""
    return sorting.prefixes(Column(flat_columns(values)[0]), descending)


def has_whole_prefixes(dtype: pl.DataType) -> bool:
    """Whether unequal values have unequal prefixes."""
    return dtype.is_temporal() or dtype.is_float() or dtype in (pl.Int32, pl.Int64)


class Ranks:
    """Gives numbers that compare with those of some values exactly as the values would."""

    def __init__(self, values: pl.Series) -> None:
        narrow = has_whole_prefixes(values.dtype)
        self._sorted = None if narrow else values.alias(_KEY).drop_nulls().sort()

    def of(self, values: pl.Series, descending: bool = False) -> pl.Series:
        """The number of a null means nothing."""
        if self._sorted is not None:
            first, after = (self._sorted.search_sorted(values, side) for side in ("left", "right"))
            values = first.cast(pl.Int64) + after
        return prefixes(values, descending)


def order_of(columns: Iterable[pl.Series], descending: Iterable[bool]) -> pl.Series:
    """The numbers of the rows as they sort. Ties keep their order."""
    return sorting.order(*_directed(columns, descending))


def sort(frame: pl.DataFrame, keys: Sequence[SortKey]) -> pl.DataFrame:
    return take(frame, order_of((frame[k.name] for k in keys), (k.descending for k in keys)))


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


def bounds(values: pl.Series) -> tuple[Any, Any]:
    """The least and the greatest, with a time as its number. None for other than exact values."""
    values = values.to_physical() if values.dtype.is_temporal() else values
    if values.dtype in (pl.Int32, pl.Int64, pl.String) or values.dtype.is_decimal():
        return values.min(), values.max()
    return None, None
