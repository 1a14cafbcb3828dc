"""Each kernel agrees with a few lines of Python. The scanners' tests are with their formats."""

import datetime as dt
import math
import random
import re
import statistics
from bisect import bisect_left
from collections import Counter, defaultdict
from decimal import Decimal as Exact

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mrflow.runtime.core import types
from mrflow.runtime.data import keys
from mrflow.runtime.data.groups import GroupIds, Groups
from mrflow.runtime.data.kernels import lines, sorting, totals
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.data.kernels.grouping import Repeats
from mrflow.runtime.data.kernels.key_table import KeyTable
from mrflow.runtime.expressions.aggregates.base import Count
from mrflow.runtime.expressions.aggregates.fold import Fold, GroupTable, Measure
from mrflow.runtime.expressions.aggregates.numbers import Max, Min, Sum, Variance, WideSum
from mrflow.runtime.functions.codecs.plain_values import plain_values

generated = settings(
    max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
LONGS = st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)
TEXTS = st.builds(
    str.__add__,
    st.sampled_from(["", "x" * 11, "x" * 21, "x" * 40, "x" * 300]),
    st.text("ab\0é", max_size=3),
)
KINDS = [
    (pl.Int64, LONGS),
    (pl.Int32, st.integers(-40, 40)),
    (pl.Int128, LONGS.map(lambda n: n * 2**60)),
    (pl.Float64, st.sampled_from([0.0, -0.0, 1.5, -2.0, math.inf, -math.inf, 1e-300])),
    (pl.String, TEXTS),
    (pl.Binary, st.binary(max_size=14)),
    (pl.Boolean, st.booleans()),
    (pl.Date, st.dates()),
    (pl.List(pl.String), st.lists(TEXTS | st.none(), max_size=2)),
    (pl.Struct({"a": pl.Int64}), st.fixed_dictionaries({"a": LONGS | st.none()})),
]


@st.composite
def tables(draw):
    """Columns in which values repeat, cut from longer ones at an odd place."""
    height, columns = draw(st.sampled_from([1, 7, 70, 600])), []
    for dtype, values in draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=3)):
        pool = draw(st.lists(values | st.none(), min_size=1, max_size=30))
        chosen = draw(st.randoms(use_true_random=True)).choices(pool, k=height + 3)
        columns.append(pl.Series(str(len(columns)), chosen, dtype).slice(3))
    return pl.DataFrame(columns)


def rank(value):
    """What compares and hashes as a key does."""
    if isinstance(value, dict | list | tuple):
        return (1, tuple(map(rank, value.values() if isinstance(value, dict) else value)))
    return (0, 0) if value is None else (1, value.encode() if isinstance(value, str) else value)


@generated
@given(tables(), st.sampled_from([1, 5, 300]))
def test_keys_get_ids_in_the_order_in_which_they_are_met(table, batch):
    groups, seen = Groups(), {}
    ids = [n for part in table.iter_slices(batch) for n in groups.add(part.get_columns()).ids]
    assert ids == [seen.setdefault(rank(row), len(seen)) for row in table.rows()]
    assert [rank(row) for row in pl.DataFrame(groups.keys()).rows()] == list(seen)


@generated
@given(tables())
def test_a_key_is_found_if_it_was_added_and_has_no_null(table):
    flat = pl.DataFrame({str(n): c for n, c in enumerate(keys.flat_keys(table))})
    held, known = flat.head(flat.height // 3 + 1), KeyTable()
    ids = dict(zip(held.rows(), known.add(held.get_columns()), strict=True))
    expected = [None if None in row else ids.get(row) for row in flat.rows()]
    assert known.find(flat.get_columns()).to_list() == expected
    assert known.contains(flat.get_columns()).to_list() == [n is not None for n in expected]
    likely = known.contains(flat.get_columns(), False)
    assert all(passed or n is None for passed, n in zip(likely, expected, strict=True))


@generated
@given(tables(), st.lists(st.booleans(), min_size=3, max_size=3))
def test_the_order_is_stable_and_the_codes_compare_alike(table, descending):
    rows, expected = table.rows(), list(range(table.height))
    for n in reversed(range(table.width)):
        expected.sort(key=lambda row, n=n: rank(rows[row][n]), reverse=descending[n])
    assert keys.order_of(table, descending[: table.width]).to_list() == expected
    codes = keys.encoded(table, list(map(keys.SortKey, table.columns, descending))).to_list()
    assert sorted(range(table.height), key=codes.__getitem__) == expected
    assert keys.prefixes(table["0"], descending[0]).gather(expected).is_sorted()


@generated
@given(tables())
def test_a_hash_depends_on_the_key_alone(table):
    whole = keys.hashed(table).to_list()
    assert whole == [each for part in table.iter_slices(9) for each in keys.hashed(part)]
    ranks = list(map(rank, table.rows()))
    assert len(set(zip(ranks, whole, strict=True))) == len(set(ranks))


@pytest.mark.parametrize("values", [range(80_000), map("user{:020}".format, range(80_000))])
def test_partitions_are_even(values):
    counts = keys.partition_of(pl.DataFrame({"k": list(values)}), ["k"], 16).unique_counts()
    assert len(counts) == 16 and 4700 < counts.min() <= counts.max() < 5300


@generated
@given(st.lists(st.integers(0, 9)))
def test_rows_are_arranged_by_group(ids):
    order, starts = GroupIds(pl.Series(ids, dtype=pl.UInt32), 10).arranged()
    assert order.to_list() == sorted(range(len(ids)), key=ids.__getitem__)
    assert starts.to_list() == [sum(each < n for each in ids) for n in range(11)]


@generated
@given(st.lists(st.tuples(st.integers(0, 4), LONGS | st.none()), min_size=1), st.integers(1, 9))
def test_totals(rows, batch):
    aggregates = [Count(), Sum(types.BIGINTEGER), Min(types.LONG), Max(types.LONG), Variance(False)]
    fold = Fold(("k",), tuple(Measure(str(n), each, "v") for n, each in enumerate(aggregates)))
    table, values = GroupTable(fold), defaultdict(list)
    for part in pl.DataFrame(rows, {"k": pl.Int64, "v": pl.Int64}, orient="row").iter_slices(batch):
        table.merge(fold.partial(part))
    for key, value in rows:
        values[key] += [] if value is None else [value]
    for key, count, *others, variance in fold.finish(table.states()).rows():
        own = values.pop(key)
        assert [count, *others] == [len(own), *(f(own) if own else None for f in (sum, min, max))]
        if own:
            slack = 1e-12 * max(map(abs, own)) ** 2
            assert variance == pytest.approx(statistics.pvariance(map(float, own)), abs=slack)
    assert not values


@generated
@given(st.lists(st.tuples(st.integers(0, 3), TEXTS | st.none()), min_size=1), st.integers(1, 20))
def test_the_least_and_greatest_texts(rows, batch):
    extremes = (Measure("least", Min(types.STRING), "v"), Measure("most", Max(types.STRING), "v"))
    table = GroupTable(fold := Fold(("k",), extremes))
    frame = pl.DataFrame(rows, {"k": pl.Int64, "v": pl.String}, orient="row")
    for part in frame.iter_slices(batch):
        table.add(part)
    texts = {key: [text for k, text in rows if k == key and text is not None] for key, _ in rows}
    expected = [(k, min(own, default=None), max(own, default=None)) for k, own in texts.items()]
    assert fold.finish(table.states()).rows() == expected


@generated
@given(st.lists(st.sampled_from([1, -7, 2**61, 2**126, -(2**126), 2**127 - 1]), min_size=1))
def test_a_wide_sum_knows_whether_it_wrapped(values):
    table = GroupTable(fold := Fold((), (Measure("sum", WideSum(), "v"),)))
    for part in pl.Series("v", values, pl.Int128).to_frame().iter_slices(2):
        table.add(part)
    fits = -(2**127) <= sum(values) < 2**127
    assert fold.finish(table.states()).item() == (sum(values) if fits else WideSum.OVERFLOW)


def instant(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


NUMBER = r"-?[0-9]{1,20}(\.[0-9]{0,5})?"
DAY = r"(19|20|00)[0-9]{2}-[01][0-9]-[0-3][0-9]"


@pytest.mark.parametrize(
    ("type_", "parse", "pattern", "plain"),
    [
        (types.LONG, int, NUMBER, "-123456789012"),
        (types.DOUBLE, float, NUMBER, "0.3"),
        (types.Decimal(9, 2), Exact, NUMBER, "1234567.8"),
        (types.DATE, dt.date.fromisoformat, DAY, "2000-02-29"),
        (types.DATETIME, instant, DAY + r"[T ][0-2].:[0-6][0-9]:[0-6]0(\.[0-9]{0,7})?Z?", None),
    ],
    ids=["long", "double", "decimal", "date", "datetime"],
)
@generated
@given(data=st.data())
def test_plain_text_is_read_as_python_reads_it(type_, parse, pattern, plain, data):
    texts = st.from_regex(pattern, fullmatch=True) | st.text("0123456789-.: TZe", max_size=30)
    texts = [plain or "1969-12-31 23:59:59.25Z", *data.draw(st.lists(texts, max_size=20))]
    values = plain_values(pl.Series(texts), type_).to_list()
    assert values[0] is not None
    assert values == [None if v is None else parse(t) for t, v in zip(texts, values, strict=True)]


@generated
@given(st.lists(st.text("ab \t\u2003é", max_size=150) | st.none(), max_size=12))
def test_words(texts):
    found = lines.split_words(
        Column(pl.Series(texts, dtype=pl.String)), [c.encode() for c in " \t\u2003"]
    )
    assert found.to_list() == [None if t is None else re.findall("[abé]+", t) for t in texts]


@generated
@given(st.lists(st.integers(0, 2**64 - 1), min_size=1), st.lists(st.integers(0, 2**64 - 1)))
def test_a_stretch_is_found_as_by_bisection(pivots, numbers):
    pivots, numbers = sorted(pivots), numbers + pivots
    columns = (Column(pl.Series(each, dtype=pl.UInt64)) for each in (pivots, numbers))
    assert sorting.stretches(*columns).to_list() == [bisect_left(pivots, n) for n in numbers]


def test_an_item_is_dropped_only_if_its_register_is_as_high():
    chance, registers, highest = random.Random(0), totals.Registers(8, 3), Counter()
    for _ in range(5):
        rows = [
            (chance.randrange(5), chance.randrange(8), chance.randint(1, 51)) for _ in range(99)
        ]
        expected = []
        for group, register, rank in rows:
            expected.append(group >= 3 or rank > highest[group, register])
            highest[group, register] = max(rank, highest[group, register])
        ids = pl.Series([row[0] for row in rows], dtype=pl.UInt32)
        items = pl.Series([64 * row[1] + row[2] for row in rows], dtype=pl.Int32)
        assert registers.raising(Column(ids), 5, Column(items)).to_list() == expected


@generated
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 3)), min_size=1))
def test_the_first_row_with_some_codes_stands_for_the_others(rows):
    for width in (1, 2, 3):
        own = [row[:width] for row in rows]
        codes = [pl.Series(column, dtype=pl.UInt32) for column in zip(*own, strict=True)]
        found = Repeats(codes, [3, 2, 4][:width])
        assert found.firsts.to_list() == sorted({own.index(row) for row in own})
        assert found.spread(Column(found.firsts)).to_list() == [own.index(row) for row in own]
        assert found.firsts[found.spread()].to_list() == [own.index(row) for row in own]
