"""Turns a program into runs of stages, one round of each loop at a time.

A name means another exchange in each round. So a stage is added only once all that it reads is
bound, and until then its scope holds those exchanges for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.events.types import Event, RoundDone
from mrflow.runtime.scheduling.graph import Exchange, Holds, StageRun
from mrflow.runtime.shuffle.job import Loop, Stage


class Producer(NamedTuple):
    add: Callable[[Stage, tuple[int, ...], dict[str, Exchange]], StageRun]
    holds: Holds
    emit: Callable[[Event], None]


class LoopScope:
    """A whole program, or one round of a loop. It holds the exchanges in `lasting` throughout."""

    def __init__(
        self,
        builder: Producer,
        parts: Iterable[Stage | Loop],
        names: dict[str, Exchange],
        lasting: set[str],
        rounds: tuple[int, ...] = (),
    ) -> None:
        self.names = names
        self.runs: list[StageRun] = []
        self._builder = builder
        self._waiting = [(part, _reads(part)) for part in parts]
        self._loops: list[_Looping] = []
        self._lasting = lasting
        self._rounds = rounds
        self._held: set[Exchange] = set()
        self._needed = lasting.union(*(reads for _, reads in self._waiting))

    def advance(self) -> bool:
        """Adds what can now be added. Returns whether every stage has its winners."""
        while self._end_loops() | self._add_parts():
            pass
        wanted = self._lasting.union(*(reads for _, reads in self._waiting))
        held = {self.names[name] for name in wanted if name in self.names}
        self._builder.holds.take(self, _in_order(held - self._held))
        self._builder.holds.release(self, _in_order(self._held - held))
        self._held = held
        return not self._waiting and not self._loops and all(run.decided for run in self.runs)

    def close(self) -> None:
        self._builder.holds.release(self, _in_order(self._held))

    def _add_parts(self) -> bool:
        waiting, self._waiting = self._waiting, []
        for part, reads in waiting:
            if not self.names.keys() >= reads:
                self._waiting.append((part, reads))
            elif isinstance(part, Loop):
                exports = self._needed & _writes(part)
                self._loops.append(_Looping(self._builder, part, self.names, exports, self._rounds))
            else:
                inputs = {name: self.names[name] for name in part.reads}
                self.runs.append(self._builder.add(part, self._rounds, inputs))
                self.names.update(self.runs[-1].outputs)
        if self._waiting and not self._loops and len(self._waiting) == len(waiting):
            unknown = sorted(self._waiting[0][1] - self.names.keys())
            raise ValueError(f"no stage writes {', '.join(unknown)}")
        return len(self._waiting) < len(waiting)

    def _end_loops(self) -> bool:
        loops, self._loops = self._loops, []
        for loop in loops:
            if (exports := loop.advance()) is None:
                self._loops.append(loop)
            else:
                self.names.update(exports)
        return len(self._loops) < len(loops)


class _Looping:
    def __init__(
        self,
        builder: Producer,
        loop: Loop,
        outer: dict[str, Exchange],
        exports: set[str],
        rounds: tuple[int, ...],
    ) -> None:
        self._builder = builder
        self._loop = loop
        self._exports = exports
        self._invariants = {name: outer[name] for name in _invariants(loop)}
        self._lasting = exports | _ends(loop) | self._invariants.keys()
        self._rounds = (*rounds, 0)
        self._start({carry.name: outer[carry.initial] for carry in loop.carries})

    def advance(self) -> dict[str, Exchange] | None:
        """The exchanges of the last round, once it is over."""
        while self._scope.advance():
            loop, names = self._loop, self._scope.names
            last = self._rounds[-1] >= loop.limit
            if loop.until is not None:
                condition = names[loop.until]
                if not condition.writer.decided:
                    return None
                condition.verdict = condition.rows > 0
                if last and not condition.verdict:
                    raise RunError(
                        f"{loop.site}: the loop's UNTIL condition was still not true at its limit"
                        f" of {loop.limit:,} round{'s' if loop.limit != 1 else ''}",
                        "raise the number after REPEAT, or loosen the condition",
                    )
                last = condition.verdict
            self._builder.emit(RoundDone(loop.name, list(self._rounds), last))
            self._scope.close()
            if last:
                return {name: names[name] for name in self._exports}
            self._start({carry.name: names[carry.next] for carry in loop.carries})
        return None

    def _start(self, carried: dict[str, Exchange]) -> None:
        self._rounds = (*self._rounds[:-1], self._rounds[-1] + 1)
        names = self._invariants | carried
        self._scope = LoopScope(self._builder, self._loop.body, names, self._lasting, self._rounds)


def stages_in(
    parts: Iterable[Stage | Loop], loops: tuple[Loop, ...] = ()
) -> Iterator[tuple[Stage, tuple[Loop, ...]]]:
    """Each stage, with the loops around it."""
    for part in parts:
        if isinstance(part, Loop):
            yield from stages_in(part.body, (*loops, part))
        else:
            yield part, loops


def _reads(part: Stage | Loop) -> set[str]:
    if isinstance(part, Stage):
        return set(part.reads)
    return _invariants(part) | {carry.initial for carry in part.carries}


def _writes(part: Stage | Loop) -> set[str]:
    if isinstance(part, Stage):
        return set(part.writes)
    return {carry.name for carry in part.carries}.union(*map(_writes, part.body))


def _ends(loop: Loop) -> set[str]:
    """What is read when a round ends."""
    return {carry.next for carry in loop.carries} | ({loop.until} if loop.until else set())


def _invariants(loop: Loop) -> set[str]:
    return _ends(loop).union(*map(_reads, loop.body)) - _writes(loop)


def _in_order(exchanges: set[Exchange]) -> list[Exchange]:
    """So that the same reports always lead to the same decisions."""
    return sorted(exchanges, key=lambda exchange: (exchange.writer.order, exchange.name))
