"""Keeps a function's results for each batch in the cache.

A task is reused only if all of its steps are unchanged. These entries outlive an edit of the steps
that follow the function.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import polars as pl
from xxhash import xxh3_128

from mrflow.runtime.core import counters
from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.data.packed import packed
from mrflow.runtime.fs.cache import Cache
from mrflow.runtime.udf.calls import Columns, Results, Routine
from mrflow.runtime.udf.purity import installed


def remembered(
    place: str, routine: Routine, columns: Columns, call: Callable[[Columns], Results]
) -> Results:
    frame = pl.DataFrame([column.alias(str(n)) for n, column in enumerate(columns)])
    digest = xxh3_128(repr((routine, installed(), frame.schema, frame.height)).encode())
    digest.update(packed(frame, None, 1)[0].view())
    cache, key, whole = Cache(place), digest.hexdigest(), counters.current()
    if (found := cache.get(key)) is not None:
        data, faults, counted, warnings = found
        whole.add(counters.Tally(counted, warnings))
        return Results(pl.read_ipc_stream(data).to_series(), faults)
    with counters.tallying(tally := counters.Tally()):
        results = call(columns)
    whole.add(tally)
    if not (results.faults and routine.code.waits):  # A service may be back next time.
        with suppress(OSError):
            data = serialized(results.values.to_frame())
            cache.put(key, (data, results.faults, tally.counters, tally.warnings))
    return results
