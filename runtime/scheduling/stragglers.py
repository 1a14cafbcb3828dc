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

    def note(self, current: RunningAttempt, now: float) -> None:
        if current.started is not None:
            self._peers[current.run.stage.name].append((now - current.started, current.weight))

    def worst(
        self, running: Iterable[RunningAttempt], now: float, spare: bool
    ) -> RunningAttempt | None:
        """Unless the slot is spare, only an attempt that is both late and stalled may take it.

        One that is late but busy may just have more to do, and then its backup is wasted.
        """
        found, longest = None, thresholds.straggler_seconds
        for current in running:
            if current.started is None or len(current.task.running) != 1 or not current.wanted:
                continue
            seconds = now - current.started
            if seconds > longest and self._is_late(current, seconds, spare) and current.run.can_run:
                found, longest = current, seconds
        return found

    def _is_late(self, current: RunningAttempt, seconds: float, spare: bool) -> bool:
        # One that makes progress is left alone: its backup would call the user's code again.
        patience = max(thresholds.straggler_seconds, _SLOWER * current.longest_pause)
        if (
            current.moved is not None
            and (current.started or 0) + seconds - current.moved < patience
        ):
            return False
        # A busy one with more rows than a peer may take that much longer: no backup mends skew.
        weight = 1 if current.stalled else current.weight
        found = self._peers[current.run.stage.name]
        peers = sorted(took * max(1, weight / theirs) for took, theirs in found)
        if not peers:
            return spare and current.stalled and seconds > thresholds.lone_straggler_seconds
        return seconds > _SLOWER * peers[len(peers) * 3 // 4]
