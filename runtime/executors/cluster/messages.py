"""What the driver and a Dask worker say to each other. It is all small: rows go through storage."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from mrflow.runtime.shuffle.context import Attempt, Settings


class Sealed:
    """A value that Dask carries without opening it. Dask logs arguments, and paths hold secrets."""

    def __init__(self, value: object) -> None:
        self._data = pickle.dumps(value)

    def open(self) -> Any:
        return pickle.loads(self._data)


class Terms(NamedTuple):
    """What a worker must meet to serve one try at a run."""

    token: str
    versions: Mapping[str, str]
    work: str
    marker: str  # A file in the work folder, which holds the token.
    current: str  # The driver's current folder.


class Shipment(NamedTuple):
    pickled: bytes  # A stage.
    has_code: bool  # Of the user's, after which a process is not fit for another run.


class Order(NamedTuple):
    terms: Terms
    stage: str
    shipment: Shipment | None  # Left out once the worker has it.
    attempt: Attempt
    settings: Settings


class NeedsShipment(NamedTuple):
    """The answer of a worker that has restarted, or has been idle for long."""

    attempt: str
