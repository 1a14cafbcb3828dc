"""Turns the scan of a sorted input into tasks that each hold a range of its keys."""

from dataclasses import replace

from mrflow.planner.compiler.drafts import StageBuilder
from mrflow.planner.properties.partitioning import Partitioning
from mrflow.runtime.operators.scan.files import Scan
from mrflow.runtime.operators.scan.ranges import KeyRanges
from mrflow.runtime.operators.scan.shuffled import Shuffled


def keep_together(draft: StageBuilder, spread: Partitioning) -> None:
    """Has the draft's tasks really hold whole keys, as the spread says that they can."""
    if spread.by_range:
        draft.source = key_ranges(draft, spread)
    else:
        assert isinstance(draft.source, Shuffled)
        draft.source = replace(draft.source, whole=True)


def key_ranges(draft: StageBuilder, spread: Partitioning) -> KeyRanges:
    scan, width = draft.source, len(spread.keys)
    if isinstance(scan, KeyRanges):
        return scan
    assert isinstance(scan, Scan)
    # An order that comes from a manifest is verified too, now that the answer depends on it.
    order = scan.sorted_by or scan.input.sorted_by[:width]
    request = replace(scan.request, predicate=None)
    return KeyRanges((replace(scan, sorted_by=order, request=request),), width)
