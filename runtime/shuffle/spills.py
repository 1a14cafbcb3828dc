"""Rows that a task sets aside on local disk, and how a backup attempt takes them over.

A finished spill leaves a note in its attempt's scratch folder, named for the rows that went in and
the way they were arranged. Another attempt on the same machine that needs the same finds the note
and links the file into its own folder, where it outlives the first attempt.
"""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

import polars as pl

from mrflow.runtime.fs import storage
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.files import Block, Segment, Written, blocks_of
from mrflow.runtime.shuffle.partitioned import Choose, PartitionedWriter


def spill_path(context: Context) -> str:
    os.makedirs(context.scratch, mode=0o700, exist_ok=True)
    return storage.join(context.scratch, context.file_name())


def spilled_blocks(context: Context, written: Written) -> list[Block]:
    context.measurements.spilled_bytes += written.bytes
    return _blocks(written.runs)


def spill(
    context: Context,
    label: str | None,
    frames: Callable[[], Iterable[pl.DataFrame]],
    parts: int,
    choose: Choose,
) -> list[Block]:
    """Spills with equal labels hold the same rows in the same parts. The blocks are of one file."""
    path = spill_path(context)
    if label is not None and (taken := _taken_over(context, label, path)) is not None:
        return taken
    writer = PartitionedWriter(context, path, parts, choose)
    for frame in frames():
        writer.write(frame)
    written = writer.close()
    if label is not None and written.runs:
        note = json.dumps([astuple(run) for run in written.runs])
        storage.write_bytes(storage.join(context.scratch, label), note.encode())
    return spilled_blocks(context, written)


def _taken_over(context: Context, label: str, path: str) -> list[Block] | None:
    # The other attempt may end at any moment, and some file systems have no links.
    with suppress(OSError):
        for note in Path(context.scratch).parent.glob(f"spill-{context.settings.run}-*/{label}"):
            runs = [Segment(*fields) for fields in json.loads(note.read_bytes())]
            os.link(runs[0].path, path)
            return _blocks(replace(run, path=path) for run in runs)
    return None


def _blocks(runs: Iterable[Segment]) -> list[Block]:
    return [block for run in runs for block in blocks_of("", run)]
