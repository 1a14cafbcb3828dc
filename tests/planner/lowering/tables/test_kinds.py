"""Each exact kind of table against a plain Python answer, however the input is split."""

import json
import random
from collections import Counter, defaultdict
from unittest.mock import Mock

import polars as pl
import pytest

from mrflow.planner.optimizer import Tuning
from mrflow.runtime.expressions.aggregates import quantiles
from tests.support.scripts import rows, run, run_cli, write

pytestmark = pytest.mark.filterwarnings("ignore::mrflow.ScriptWarning")

KINDS = {
    "total": ("sum", "w"),
    "pairs": ("sum", "(1 , w)"),
    "every": ("collection", "v"),
    "few": ("set(5)", "v"),
    "most": ("maximum(3)", "v WEIGHT w"),
    "least": ("minimum(3)", "v WEIGHT w"),
    "common": ("top(2)", "v"),
    "heavy": ("top(2)", "v WEIGHT w"),
    "about": ("APPROX top(2)", "v WEIGHT w"),
    "different": ("unique", "v"),
    "roughly": ("APPROX unique", "v"),
    "points": ("quantile(5)", "w"),
    "nearly": ("APPROX quantile(5)", "w"),
    "drawn": ("sample(500)", "v"),
    "favoured": ("weightedsample(500)", "v WEIGHT w"),
    "values": ("distinctsample(50)", "v WEIGHT w"),
    "shares": ("inversehistogram(50)", "v"),
}
RNG = random.Random(3)
ROWS = [
    (key, RNG.choice([None, *"abcdefgh"[:variety]]), RNG.choice([None, *range(6)]))
    for key, variety in RNG.choices([("x", 8), ("y", 3), (None, 5)], k=120)
] + [("lone", "a", 4), ("nulls", None, None)]


def expected(emits):
    """The rows of each table for one index."""
    values = [v for v, _ in emits if v is not None]
    weights = sorted(w for _, w in emits if w is not None)
    both = [(v, w) for v, w in emits if v is not None and w is not None]
    counts, totals, n = Counter(values), Counter(), len(weights)
    for v, w in both:
        totals[v] += w

    def best(pairs, count, sign=-1):
        return sorted(pairs, key=lambda pair: (sign * pair[1], pair[0]))[:count]

    unique = [(len(counts),)] if counts else []
    points = [(i, weights[max(1, -(-i * n // 4)) - 1]) for i in range(5) if n]
    return {
        "total": [(sum(weights),)] if n else [],
        "pairs": [({"$0": len(emits), "w": sum(weights) if n else None},)],
        "every": [(v,) for v in values],
        "few": [(v,) for v in counts if len(counts) <= 5],
        "most": best(both, 3),
        "least": best(both, 3, sign=1),
        "common": best(counts.items(), 2),
        "heavy": best(totals.items(), 2),
        "about": best(totals.items(), 2),
        "different": unique,
        "roughly": unique,
        "points": points,
        "nearly": points,
        "drawn": [(v,) for v in values],
        "favoured": [(v,) for v, w in both if w],
        "values": list(totals.items()),
        "shares": [(w, times / len(counts)) for w, times in Counter(counts.values()).items()],
    }


def script(path, index):
    tables = "".join(f"TABLE {name}: {kind}{index};\n" for name, (kind, _) in KINDS.items())
    emits = "".join(f"EMIT {name}{index} <- {emit};\n" for name, (_, emit) in KINDS.items())
    return f"r = LOAD '{path}' AS (k: string, v: string, w: long);\n{tables} FOREACH r {{{emits}}}"


@pytest.fixture
def path(tmp_path):
    pl.DataFrame(ROWS, schema=["k", "v", "w"], orient="row").write_csv(tmp_path / "r.csv")
    return tmp_path / "r.csv"


@pytest.mark.parametrize(
    "options", [{"workers": 2}, {"split_size": "150B"}, {"optimize": False}], ids=str
)
def test_indexed(path, options):
    emits, wanted = defaultdict(list), defaultdict(list)
    for key, *emit in ROWS:
        emits[key].append(emit)
    for key in emits:
        for name, found in expected(emits[key]).items():
            wanted[name] += [(key, *row) for row in found]
    result = run(script(path, "[k]"), outputs=list(KINDS), **options)
    for name in KINDS:
        assert sorted(result[name].rows(), key=repr) == sorted(wanted[name], key=repr), name


def test_unindexed(path):
    result = run(script(path, ""), outputs=list(KINDS), split_size="300B")
    for name, wanted in expected([row[1:] for row in ROWS]).items():
        assert sorted(result[name].rows(), key=repr) == sorted(wanted, key=repr), name
    assert result["most"].rows() == expected([row[1:] for row in ROWS])["most"]


def test_without_emits_only_unindexed_sums_and_counts_have_a_row(path):
    write({path: "k,v,w\n"})
    result = run(script(path, ""), outputs=list(KINDS))
    assert {name: result[name].rows() for name in KINDS if result[name].rows()} == {
        "total": [(None,)],
        "pairs": [({"$0": None, "w": None},)],
        "different": [(0,)],
        "roughly": [(0,)],
    }


@pytest.mark.parametrize("index", ["", "[k]"])
def test_any_number_of_tables_are_one_job(path, index):
    text = f"""
        {script(path, index)[:-1]}
            IF (w > 2) {{ EMIT total{index} <- 1; EMIT common{index} <- 'big'; }}
            FOR (word IN WORDS(v)) {{ EMIT different{index} <- word; }}
        }}
    """ + "".join(f"STORE {name} INTO '{path.parent}/{name}.jsonl';" for name in KINDS)
    (job,) = json.loads(run_cli("explain", "-c", text, "--format", "json").out)["jobs"]
    assert job["combiner"]
    (stats,) = run(text).stats["jobs"]
    assert stats["input_bytes"] == path.stat().st_size


@pytest.mark.parametrize(
    "kind", ["set(3)", "maximum(9)", "top(9)", "quantile(2)", "sample(9)", "distinctsample(9)"]
)
def test_values_may_be_tuples_and_bags(kind):
    frame = pl.DataFrame({"v": [{"n": 1, "b": [None, "x"]}, {"n": None, "b": []}, None]})
    weight = "WEIGHT 1" if kind.startswith("max") else ""
    text = f"TABLE t: {kind}; FOREACH r {{ EMIT t <- v {weight}; }} o = FOREACH t GENERATE value;"
    found = [value for (value,) in rows(text, inputs={"r": frame})]
    assert sorted(found, key=repr) == frame["v"].to_list()[:2]


def test_an_index_with_more_values_than_memory_holds(monkeypatch):
    monkeypatch.setattr(quantiles, "select", selections := Mock(wraps=quantiles.select))
    count = 300_001
    frame = pl.DataFrame({"v": pl.int_range(count, eager=True).shuffle(seed=1)})
    text = """
        TABLE q: quantile(4); TABLE u: unique; TABLE t: top(1);
        FOREACH r { EMIT q <- v; EMIT u <- v; EMIT t <- v WEIGHT v; }
        m = FOREACH (GROUP r ALL) GENERATE MEDIAN(r.v);
    """
    result = run(text, inputs={"r": frame}, outputs=["q", "u", "t", "m"], memory="4MB")
    assert result["q"].rows() == [(0, 0), (1, 100_000), (2, 200_000), (3, 300_000)]
    assert result["u"].rows() == [(count,)]
    assert result["t"].rows() == [(300_000, 300_000)]
    assert result["m"].rows() == [(150_000.0,)]
    assert selections.call_count == 2


def test_the_values_of_a_large_input_are_spread_over_reducers(path, monkeypatch):
    monkeypatch.setattr(Tuning, "broadcast_limit", 0)
    result = run(script(path, ""), outputs=list(KINDS), split_size="300B")
    for name, wanted in expected([row[1:] for row in ROWS]).items():
        assert sorted(result[name].rows(), key=repr) == sorted(wanted, key=repr), name
    first, *gathering = result.stats["jobs"]
    assert gathering and first["input_bytes"] == path.stat().st_size
