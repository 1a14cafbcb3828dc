"""Steps that look at the size of a join's other side, once it is shuffled, and then choose."""

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Batch
from mrflow.runtime.operators.join.map_side import MapSideJoin
from mrflow.runtime.operators.shuffle import WriteByHash
from mrflow.runtime.operators.wiring import Relay
from mrflow.runtime.shuffle.context import Context
from mrflow.runtime.shuffle.job import Operator, Step

BROADCAST_BYTES = 16 << 20


@frozen
class IfSmall(Step):
    """Runs a join in the mapper if its side is small. If not, the rows pass on as they are."""

    join: MapSideJoin
    streamed_bytes: int  # An estimate, for all tasks together.

    @property
    def reads(self) -> tuple[str, ...]:
        return self.join.reads

    @property
    def regroups(self) -> bool:
        return True

    def is_small(self, context: Context) -> bool:
        listings = (context.attempt.listings[name] for name in self.reads)
        size = sum(run.size for listing in listings for run in listing.runs())
        settings = context.settings
        # Every worker builds a table of the side, which has to cost less than shuffling the rest.
        worthwhile = min(self.streamed_bytes // settings.slots, settings.table_memory // 2)
        return size <= max(worthwhile, min(BROADCAST_BYTES, settings.operator_memory))

    def open(self, context: Context, then: Operator) -> Operator:
        return self.join.open(context, then) if self.is_small(context) else then

    def __str__(self) -> str:
        return f"{self.join} if that is small"


@frozen
class JoinOrShuffle(IfSmall):
    """If the side is not small, the rows go to the reducers of the same join.

    The side's unmatched rows are not kept, so each row may take either way.
    """

    otherwise: WriteByHash

    @property
    def writes(self) -> tuple[str, ...]:
        return self.otherwise.writes

    def open(self, context: Context, then: Operator) -> Operator:
        shuffle = self.otherwise.open(context, then)
        if self.is_small(context):
            return _Either(self.join.open(context, then), shuffle)
        return _Either(shuffle, then)

    def __str__(self) -> str:
        return f"{super().__str__()}, else {self.otherwise}"


class _Either(Relay):
    """Gives the rows to one operator, and ends the other too."""

    def __init__(self, chosen: Operator, idle: Operator) -> None:
        super().__init__(chosen)
        self._idle = idle

    def push(self, batch: Batch) -> None:
        self.then.push(batch)

    def finish(self) -> None:
        super().finish()
        self._idle.finish()
