"""Picks the attempt that most deserves a backup."""

from collections import defaultdict, deque
from collections.abc import Iterable

from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.scheduling.graph import RunningAttempt

_SLOWER = 3  # Times as long as most of its peers.
_PEERS = 64


class Stragglers:
    """The peers of a task are those of its stage, in this round or an earlier one."""

    def __init__(self) -> None:
        self._peers: dict[str, deque[tuple[float, int]]] = defaultdict(lambda: deque(maxlen=_PEERS))

    def note(self, flight: RunningAttempt, now: float) -> None:
        if flight.started is not None:
            self._peers[flight.run.stage.name].append((now - flight.started, flight.weight))

    def worst(
        self, flights: Iterable[RunningAttempt], now: float, spare: bool
    ) -> RunningAttempt | None:
        """Unless the slot is spare, only an attempt that is both late and stalled may take it.

        One that is late but busy may just have more to do, and then its backup is wasted.
        """
        found, longest = None, thresholds.straggler_seconds
        for flight in flights:
            if flight.started is None or len(flight.task.flights) != 1 or not flight.wanted:
                continue
            seconds = now - flight.started
            if seconds > longest and self._is_late(flight, seconds, spare) and flight.run.can_run:
                found, longest = flight, seconds
        return found

    def _is_late(self, flight: RunningAttempt, seconds: float, spare: bool) -> bool:
        # A busy one with more rows than a peer may take that much longer: no backup mends skew.
        weight = 1 if flight.stalled else flight.weight
        found = self._peers[flight.run.stage.name]
        peers = sorted(took * max(1, weight / theirs) for took, theirs in found)
        if not peers:
            return spare and flight.stalled and seconds > thresholds.lone_straggler_seconds
        return seconds > _SLOWER * peers[len(peers) * 3 // 4]
