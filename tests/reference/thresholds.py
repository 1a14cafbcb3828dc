"""Lowers the engine's thresholds, so that a dozen rows take the paths meant for millions."""

from contextlib import contextmanager
from unittest import mock

from mrflow.runtime.core.thresholds import thresholds

_LOWERED = {
    "coded_rows": 1,
    "paged_rows": 1,
    "batch_bytes": 60,
    "batch_cells": 8,
    "joined_cells": 8,
    "result_elements": 2,
    "block_bytes": 40,
    "combiner_trial_rows": 3,
    "longest_pipeline": 4,
    "most_branches": 1,
    "value_repeats": 1,
    "one_reducer_bytes": 0,
    "costed_bytes": 0,
}


@contextmanager
def lowered():
    with (
        mock.patch.multiple(thresholds, **_LOWERED),
        mock.patch("mrflow.runtime.io.files.reader.Reader.columnar", True),
    ):
        yield
