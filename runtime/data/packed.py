"""Frames as blocks of bytes, for shuffles and spills. A nested column is packed as flat ones."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl

from mrflow.runtime.data.batches import zeros
from mrflow.runtime.data.kernels import packing
from mrflow.runtime.data.kernels.arrow import Column, Memory


def packed(
    frame: pl.DataFrame, ids: pl.Series | None, blocks: int
) -> tuple[Memory, list[tuple[int, int]]]:
    """As `packing.pack`. `ids` has the block of each row, unless there is one."""
    own = Column(zeros(frame.height) if ids is None else ids)
    columns = [flat for column in frame for flat in _flat(column, own)]
    return packing.pack(columns or [(own, own)], blocks)  # No block may seem empty.


def unpacked(blocks: Sequence[tuple[bytes, int]], schema: pl.Schema) -> pl.DataFrame:
    """Each block is some bytes, and its position in them."""
    unpacker = packing.Unpacker(blocks)
    columns = [_column(unpacker, dtype).alias(name) for name, dtype in schema.items()]
    return pl.DataFrame(columns or None, height=None if columns else _height(unpacker))


def compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy that holds just its own rows. A few filtered strings pin their whole batch."""
    return unpacked([(bytes(packed(frame, None, 1)[0].view()), 0)], frame.schema)


def _flat(values: pl.Series, ids: Column) -> Iterator[tuple[Column, Column]]:
    dtype = values.dtype
    if isinstance(dtype, pl.Struct | pl.Null):
        present = values.is_not_null()
        yield Column(present.set(~present, None) if values.has_nulls() else present), ids
        for field in values.struct.unnest() if getattr(dtype, "fields", ()) else ():
            yield from _flat(field, ids)
    elif isinstance(dtype, pl.List | pl.Map):
        lists = values.alias("").map.entries() if isinstance(dtype, pl.Map) else values.alias("")
        lengths, items = (
            Column(lists.list.len()),
            lists.explode(empty_as_null=False, keep_nulls=False),
        )
        yield lengths, ids
        yield from _flat(items, Column(packing.repeated(ids, lengths, len(items))))
    else:
        yield Column(values), ids


def _column(unpacker: packing.Unpacker, dtype: Any) -> pl.Series:
    if isinstance(dtype, pl.Struct):
        present = Column(unpacker.column(_like(pl.Boolean)))
        fields = [_column(unpacker, field.dtype).alias(field.name) for field in dtype.fields]
        return packing.structs(present, fields)
    if isinstance(dtype, pl.Map):
        entry = pl.Struct({"key": dtype.key, "value": dtype.value})
        return _column(unpacker, pl.List(entry)).list.to_map()
    if isinstance(dtype, pl.List):
        lengths = Column(unpacker.column(_like(pl.UInt32)))
        return packing.lists(lengths, _column(unpacker, dtype.inner))
    if dtype == pl.Null:
        return pl.Series(dtype=pl.Null).clear(len(unpacker.column(_like(pl.Boolean))))
    return unpacker.column(_like(dtype))


def _height(unpacker: packing.Unpacker) -> int:
    return len(unpacker.column(_like(pl.UInt32)))


@cache
def _like(dtype: Any) -> Column:
    return Column(pl.Series(dtype=dtype))
