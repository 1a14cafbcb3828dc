"""What a task is given, and what it has to show afterwards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from mrflow.runtime.core.counters import Tally
from mrflow.runtime.core.errors import Error
from mrflow.runtime.core.frozen import frozen, record
from mrflow.runtime.data.bad_records import BadRecords
from mrflow.runtime.io.base import Part, RuntimeFilter
from mrflow.runtime.shuffle.files import Listing, Written

# The bytes of the largest record, about those of all records, and whether the first is exact.
Largest = tuple[int, int, bool]

_MOST_TABLE_BYTES = 1 << 30
_LARGEST_STRETCH = 64 << 20


@frozen
class Host:
    """The folders of an attempt on a cluster's machine."""

    local: str  # For spills and the cache.
    current: str  # Where relative paths start.


@frozen
class Settings:
    """The same for every task of a run, and for a run that resumes it."""

    run: str  # The run's id.
    work: str  # Its work folder, which every worker can reach.
    memory: int  # Bytes that one task may use beyond an idle worker's.
    split_size: int  # Bytes of input for one task.
    partitions: int  # Of every shuffle that does not state its own number.
    slots: int  # Tasks that run at once.
    max_bad_records: int = 0
    keep_bad_records: bool = False
    # Bytes that a task may take, beyond `memory`, for what it cannot spill, such as one bag.
    reserve: int = 0
    host: Host | None = None  # On a cluster, this and the memory follow the worker.
    current: str | None = None  # Where relative paths start, in a worker of this machine.
    cache: str | None = None
    split_size_given: bool = False
    earlier_bad_records: int = 0  # That earlier programs of the same step have skipped.
    placement: str = ""  # The same for the runs that may share what a user's class has set up.

    @property
    def operator_memory(self) -> int:
        """Bytes of rows that an operator may hold. Working on them takes several times that."""
        return max(1, self.memory // 6)

    @property
    def batch_scale(self) -> int:
        """Every step has a fixed cost for each batch, so a scan spends spare memory on fewer."""
        return 2 if self.reserve >= self.memory else 1

    @property
    def stretch(self) -> int:
        """Bytes for a task that reads an exchange, or that may have to hold its rows."""
        return min(self.split_size, _LARGEST_STRETCH)

    @property
    def table_memory(self) -> int:
        """Bytes of a hash table that lives for a whole task, which are worth the reserve too."""
        return max(1, min(_MOST_TABLE_BYTES, (self.memory + self.reserve) // 6))


@frozen
class Attempt:
    """One try at one task."""

    name: str  # Unique in the run, also across resumes, and fit for a file name.
    task: int  # The position of its piece in the stage.
    piece: Any
    listings: Mapping[str, Listing]  # For each exchange that the stage reads.
    isolated: bool = False  # An earlier attempt died, so user code runs in a process of its own.
    cached: tuple[str, ...] = ()  # The exchanges whose rows other attempts will read again.
    siblings: int = 1  # The tasks of its stage.


@record
class Measurements:
    """Always on, so each is cheap to take."""

    input_bytes: int = 0
    input_records: int = 0
    source_records: int = 0  # Those that the source has handed on, from files or a reducer.
    read_records: Counter[str] = field(default_factory=Counter)  # By exchange.
    read_bytes: Counter[str] = field(default_factory=Counter)
    spilled_bytes: int = 0
    # Of exchanges on an object store: what came from the host's cache, and what from the store.
    local_bytes: int = 0
    remote_bytes: int = 0
    cpu_seconds: float = 0.0
    shuffle_cpu_seconds: float = 0.0  # The part spent writing and reading exchanges.
    step_rows: list[int] = field(default_factory=list)  # Into each step, in `Pipeline.walk` order.
    # The keys with the most records into a reducer: (text, records, estimated bytes), most first.
    hot_keys: list[tuple[str, int, int]] = field(default_factory=list)
    hot_keys_exact: bool = True  # If not, counts may be too low, and a hotter key missed.
    # Of the records written to each sink and exchange and, under `SOURCE`, of the source's.
    largest: dict[str, Largest] = field(default_factory=dict)
    stepped_aside: bool = False  # A combiner did, since it removed too few rows.
    reused: bool = False  # It did not run: its outcome is from the cache.


@record
class Context:
    """The state of a running attempt. What it holds at the end is the attempt's `Outcome`."""

    settings: Settings
    attempt: Attempt
    bad: BadRecords
    scratch: str  # A local folder for spills, made on first use and removed with the attempt.
    measurements: Measurements = field(default_factory=Measurements)
    written: dict[str, Written] = field(default_factory=dict)  # By exchange.
    parts: dict[str, Part] = field(default_factory=dict)  # By sink.
    memo: dict[object, Any] = field(default_factory=dict)  # Handed on to the stage's next attempt.
    filters: list[RuntimeFilter] = field(default_factory=list)  # From its steps, for its scan.
    coded_keys: Mapping[str, str] = field(default_factory=dict)  # Those of its pipeline.
    boundary: Any = None
    files: int = 0

    def file_name(self) -> str:
        """One that nothing else in the run has."""
        self.files += 1
        return f"{self.attempt.name}-{self.files}"


@frozen
class Outcome:
    """What an attempt did. A failure has a boundary too, since it may come from a wrong guess."""

    error: Error | None
    boundary: Any
    written: Mapping[str, Written]
    parts: Mapping[str, Part]
    bad: BadRecords
    tally: Tally
    measurements: Measurements
