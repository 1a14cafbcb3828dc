"""Lowers the engine's thresholds, so that a dozen rows take the paths meant for millions."""

from contextlib import ExitStack, contextmanager
from unittest import mock

_BATCHING = ("shuffle.buffer", "shuffle.partitioned", "shuffle.rows", "reducers.join")
_LOWERED = {
    **{f"runtime.{module}.BATCH_BYTES": 60 for module in _BATCHING},
    "runtime.io.files.reader.Reader.columnar": True,
    "runtime.data.kernels.pays": lambda size: True,
    "runtime.operators.aggregate.combiner.BATCH_BYTES": 60,
    "runtime.operators.aggregate.accumulators.MANY_KEYS": 1,
    "runtime.operators.aggregate.combiner.MANY_KEYS": 1,
    "runtime.operators.aggregate.combiner._ROWS_TO_JUDGE": 3,
    "runtime.operators.in_place.BATCH_BYTES": 60,
    "runtime.operators.in_place._FEW_BYTES": 20,
    "runtime.operators.rowwise._CELLS": 8,
    "runtime.operators.aggregate.reducer._ELEMENTS": 2,
    "runtime.operators.join.table._CELLS": 8,
    "runtime.data.ordering._FEW_ROWS": 1,
    "runtime.shuffle.partitioned._BLOCK_BYTES": 40,
    "planner.compiler.builder._LONGEST_PIPELINE": 4,
    "planner.compiler.sorts._ONE_REDUCER_BYTES": 0,
}


@contextmanager
def lowered():
    with ExitStack() as stack:
        for name, value in _LOWERED.items():
            stack.enter_context(mock.patch(f"mrflow.{name}", value))
        yield
