"""Which keys bring a reducer the most records."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import polars as pl

from mrflow.runtime.data.keys import hashed, key_text, matching
from mrflow.runtime.operators.reducer import HOT_KEYS, hottest, key_counts
from mrflow.runtime.shuffle.context import Context

_COUNTED_IN_FULL = 100_000  # Records into a task.
_SAMPLE_ROWS = 256
_TELLING = 3  # A key that a sample has fewer times is there by chance.


def note_hot_keys(context: Context, counts: Iterable[Sequence[object]], row_bytes: float) -> None:
    """Takes rows of a key's values and then its number of records."""
    found = {key: (key, n, size) for key, n, size in context.measurements.hot_keys}
    for *values, records in counts:
        assert isinstance(records, int)
        key = key_text(values) if values else "all"
        if key not in found or found[key][1] < records:
            found[key] = (key, records, round(records * row_bytes))
    context.measurements.hot_keys = sorted(found.values(), key=lambda k: -k[1])[:HOT_KEYS]


class HotKeyTracker:
    """The hottest keys of a join. Counting every key would cost more than joining.

    So in a large task each batch is sampled, and a key is counted from the batch in which it first
    stands out. Where no key does, the sample is all that is paid for.
    """

    def __init__(self, context: Context, held: Sequence[pl.Series], rows: int) -> None:
        self._context = context
        self._exact = max(rows, context.measurements.read_records.total()) <= _COUNTED_IN_FULL
        self._held = held
        self._streamed: list[pl.DataFrame] = []  # If exact.
        self._candidates: dict[Hashable, pl.DataFrame] = {}
        self._counts: Counter[Hashable] = Counter()
        self._began = False

    def add(self, keys: Sequence[pl.Series]) -> None:
        if not keys:
            return
        if self._exact:
            self._streamed.append(_frame(keys))
            return
        self._context.measurements.hot_keys_exact = False
        sides = [keys] if self._began else [keys, self._held]
        self._began = True
        step = sum(side[0].len() for side in sides) // _SAMPLE_ROWS + 1
        for side in sides:
            self._nominate(side, step)
        self._count(keys)

    def note(self, row_bytes: float) -> None:
        if self._exact and self._held:
            frame = pl.concat([_frame(self._held), *self._streamed])
            counts = hottest(key_counts(frame, frame.columns)).rows()
            note_hot_keys(self._context, counts, row_bytes)
        elif self._candidates:
            self._count(self._held)
            counts = [(*key.row(0), self._counts[code]) for code, key in self._candidates.items()]
            note_hot_keys(self._context, counts, row_bytes)

    def _nominate(self, keys: Sequence[pl.Series], step: int) -> None:
        rows = range(0, keys[0].len(), step)
        codes = _codes(keys, pl.Series(rows, dtype=pl.UInt32))
        # One ordinary key stands for them all, in a task that has no hotter one to show.
        least = _TELLING if self._candidates or self._context.measurements.hot_keys else 1
        if len(codes) - len(set(codes)) < least - 1:
            return
        for code, times in Counter(codes).most_common(HOT_KEYS):
            if times >= least and code not in self._candidates:
                self._candidates[code] = _frame(keys).slice(rows[codes.index(code)], 1)
            least = _TELLING

    def _count(self, keys: Sequence[pl.Series]) -> None:
        if not self._candidates:
            return
        frame = _frame(keys)
        for code, key in self._candidates.items():
            self._counts[code] += int(matching(frame, frame.columns, key).sum())
        for code, _ in self._counts.most_common()[HOT_KEYS:]:
            del self._candidates[code], self._counts[code]


def _codes(keys: Sequence[pl.Series], rows: pl.Series) -> list[Hashable]:
    """Equal for equal keys."""
    return hashed(column[rows] for column in keys).to_list()


def _frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Under names that the two sides share."""
    return pl.DataFrame([column.alias(str(n)) for n, column in enumerate(columns)])
