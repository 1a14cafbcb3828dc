"""Parts that hold plain rows, for an output that only the driver can write, such as a workbook."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl

from mrflow.runtime.data.buffer import serialized
from mrflow.runtime.fs import storage


class StagedRows:
    """Writes each frame as its length and an Arrow stream."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, frame: pl.DataFrame) -> None:
        data = serialized(frame)
        self._file.writelines((len(data).to_bytes(8), data))

    def close(self) -> None:
        self._file.write(bytes(8))


def staged_frames(path: str) -> Iterator[pl.DataFrame]:
    with storage.open_read(path) as file:
        while size := int.from_bytes(file.read(8)):
            yield pl.read_ipc_stream(file.read(size))
