"""A step that sends a task's rows through a command, and goes on with the rows that it prints.

The command reads one file and prints to another, which is read once it has ended. So it can neither
block the task nor fill its memory, and a command that fails passes no row on.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch, Locate, Place
from mrflow.runtime.fs import storage
from mrflow.runtime.io.base import Extent, Request
from mrflow.runtime.io.files.input import FileInput, FileSplit
from mrflow.runtime.io.outputs.storer import Encoder, Storer
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

_SHOWN_BYTES = 2000  # From the end of what a failed command complained of.
_WHOLE = 1 << 62


@frozen
class Stream(Step):
    command: str  # For `sh -c`.
    storer: Storer  # Writes the rows for the command.
    loader: FileInput  # Reads what it prints, once that has a path.
    folder: str  # Where the command runs, unless it needs a folder of its own.
    links: tuple[tuple[str, str], ...] = ()  # For that folder: each path, and its name there.
    input_file: str | None = None  # In place of the standard input.
    output_file: str | None = None

    @property
    def regroups(self) -> bool:
        return True

    def open(self, context: Context, then: Operator) -> Operator:
        return _Streamer(self, context, then)

    def __str__(self) -> str:
        return f"Stream(`{self.command}`)"


class _Streamer(Relay):
    def __init__(self, step: Stream, context: Context, then: Operator) -> None:
        super().__init__(then)
        self._step = step
        self._context = context
        self._home = os.path.join(context.scratch, context.file_name())
        self._own = os.path.join(self._home, "command")
        self._input = self._path(step.input_file, "stdin")
        self._buffer = BytesIO()
        self._encoder: Encoder = step.storer.open(self._buffer)
        os.makedirs(self._own)

    def push(self, batch: Batch) -> None:
        self._encoder.write(batch.frame)
        self._save()

    def finish(self) -> None:
        self._encoder.close()
        self._save()
        self._run()
        storage.remove(self._input)
        for batch in self._printed():
            self.then.push(batch)
        storage.remove(self._home)
        super().finish()

    def _path(self, named: str | None, standard: str) -> str:
        return os.path.join(self._own, named) if named else os.path.join(self._home, standard)

    def _save(self) -> None:
        with open(self._input, "ab") as file:
            file.write(self._buffer.getvalue())
        self._buffer.seek(0)
        self._buffer.truncate()

    def _run(self) -> None:
        step = self._step
        folder = self._own if step.links or step.input_file or step.output_file else step.folder
        environment = {**os.environ, "PATH": os.pathsep.join([*os.get_exec_path(), folder])}
        for path, name in step.links:
            if not os.path.exists(path):
                raise RunError(
                    f"{step.site}: `{step.command}` needs '{path}', which does not exist"
                )
            os.symlink(path, os.path.join(self._own, name))
        with (
            open(os.devnull if step.input_file else self._input, "rb") as stdin,
            open(self._path(None, "stdout"), "wb") as stdout,
            open(self._path(None, "stderr"), "w+b") as stderr,
        ):
            code = subprocess.call(
                ["/bin/sh", "-c", step.command],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=environment,
            )
            if code:
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _SHOWN_BYTES))
                said = "".join(
                    f"\n  {x}" for x in stderr.read().decode(errors="replace").splitlines()
                )
                raise RunError(f"{step.site}: `{step.command}` {ending(code)}{said}")

    def _printed(self) -> Iterator[Batch]:
        step = self._step
        path = self._path(step.output_file, "stdout")
        if not os.path.exists(path):
            raise RunError(f"{step.site}: `{step.command}` did not write '{step.output_file}'")
        source = replace(step.loader, path=path)
        request = Request(source.schema.names)
        # The file is gone by the time that a record is reported, and its path would mean nothing.
        name = f"the output of `{step.command}`"
        bad = self._context.bad.at(step.site).amending(
            lambda record: replace(record, place=replace(record.place, path=name))
        )
        for split in source.splits(_WHOLE, request):
            assert isinstance(split, FileSplit)
            for batch in source.read(split, request, bad, Extent()):
                yield Batch(batch.frame, partial(_renamed, batch.locate, name))


def _renamed(locate: Locate, name: str, row: int) -> Place:
    return replace(locate(row), path=name)


def ending(code: int) -> str:
    """How a command ended, from the code that `subprocess` gives."""
    return f"ended with status {code}" if code > 0 else f"was killed by signal {-code}"
