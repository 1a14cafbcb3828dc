"""Parquet's flat columns, decoded by our own kernel, against the same tables as they were given."""

import datetime as dt
import random
from collections import Counter
from decimal import Decimal as D

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from tests.support.scripts import run

pytestmark = pytest.mark.usefixtures("folder")
DAY, NOON = dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 12, tzinfo=dt.UTC)
# Each column's type, and its value for a number.
COLUMNS = {
    "tiny": (pa.int8(), lambda n: n % 256 - 128),
    "small": (pa.int32(), lambda n: n * 7919 % 2**32 - 2**31),
    "n": (pa.int64(), lambda n: n - 3),
    "huge": (pa.int64(), lambda n: n * 3**39 % 2**64 - 2**63),
    "single": (pa.float32(), lambda n: n / 4 - 1),
    "x": (pa.float64(), lambda n: n / 7),
    "day": (pa.date32(), lambda n: DAY + dt.timedelta(n % 9000 - 50)),
    "at": (pa.timestamp("ms", "UTC"), lambda n: NOON + dt.timedelta(seconds=n)),
    "cents": (pa.decimal128(9, 2), lambda n: D(n - 5) / 100),
    "price": (pa.decimal128(18, 2), lambda n: D(-n * 10**9)),
    "wide": (pa.decimal128(38, 0), lambda n: D((n - 4) * 10**24)),
    "s": (pa.string(), lambda n: ("", "a", "twelve bytes", "é" * 70)[n % 4] + str(n) * (n % 3)),
    "raw": (pa.binary(), lambda n: bytes([255, n % 256]) * (n % 9)),
    "flag": (pa.bool_(), lambda n: n % 2 == 0),
    "items": (pa.list_(pa.int64()), lambda n: [n] * (n % 3)),
}


def written(chance, path="in.parquet"):
    """A table of a random shape, saved in a random way."""
    count = chance.choice([1, 9, 300, 3000])
    columns = {"id": pa.array(range(count))}
    for name, (type_, value) in COLUMNS.items():
        distinct, nulls = chance.choice([1, 3, 40, 10**5]), chance.choice([0, 0, 0.1, 0.9, 1])
        numbers = [chance.randrange(distinct) for _ in range(count)]
        numbers = sorted(numbers) if chance.random() < 0.3 else numbers
        values = [None if chance.random() < nulls else value(n) for n in numbers]
        columns[name] = pa.array(values, type_)
    fields = [
        (name, c.type, bool(c.null_count) or chance.random() < 0.5) for name, c in columns.items()
    ]
    table = pa.table(columns, pa.schema([pa.field(*field) for field in fields]))
    group = chance.choice([70, 1000, 10**5])
    match chance.randrange(4):
        case 0:
            pl.from_arrow(table).write_parquet(path, row_group_size=group, data_page_size=500)
        case 1:
            duckdb.from_arrow(table).write_parquet(path)
        case _:
            pq.write_table(
                *(table, path, group),
                use_dictionary=chance.random() < 0.8,
                dictionary_pagesize_limit=chance.choice([100, 10**6]),
                compression=chance.choice(["none", "snappy", "zstd", "gzip"]),
                data_page_version=chance.choice(["1.0", "2.0"]),
                data_page_size=chance.choice([1, 1000, 10**6]),
                write_batch_size=chance.choice([37, 1024]),
                store_decimal_as_integer=chance.random() < 0.5,
            )
    return table


@pytest.fixture
def chance(request, monkeypatch):
    chance = random.Random(request.node.name)
    monkeypatch.setattr(thresholds, "coded_rows", 1)
    monkeypatch.setattr(thresholds, "paged_rows", chance.choice([1, 1, 1, 10**5]))
    monkeypatch.setattr(thresholds, "batch_bytes", chance.choice([20_000, 4 << 20]))
    monkeypatch.setattr(thresholds, "parquet_batch_bytes", chance.choice([50_000, 16 << 20]))
    return chance


def answer(script, chance, **options):
    options = {"workers": 0, "split_size": chance.choice([50_000, 10**8]), **options}
    return run(f"t = LOAD 'in.parquet'; out = {script};", outputs=["out"], **options)


CONDITIONS = {
    "true": lambda row: True,
    "n > 0": lambda row: row["n"] is not None and row["n"] > 0,
    "s IS NULL OR s LIKE 'é%'": lambda row: row["s"] is None or row["s"].startswith("é"),
    "cents < 0 AND flag": lambda row: row["flag"] and row["cents"] is not None and row["cents"] < 0,
    "tiny IS NOT NULL AND id % 100 == 7": lambda row: (
        row["tiny"] is not None and row["id"] % 100 == 7
    ),
    "x IS NULL OR day IS NULL": lambda row: None in (row["x"], row["day"]),
}


@pytest.mark.parametrize("seed", range(24))
def test_every_value_and_every_selection(seed, chance):
    rows = written(chance).to_pylist()
    for condition in ("true", *chance.sample(sorted(CONDITIONS), 2)):
        found = answer(f"FILTER t BY {condition}", chance)["out"].rows()
        assert found == [tuple(row.values()) for row in rows if CONDITIONS[condition](row)]


KEYS = ["s", "n", "day", "at", "cents", "wide", "raw", "x", "single", "flag", "UPPER(s)"]


@pytest.mark.parametrize("seed", range(40))
def test_work_on_codes_gives_what_work_on_rows_does(seed, chance, monkeypatch):
    monkeypatch.setattr(thresholds, "combiner_trial_rows", chance.choice([1, 10**6]))
    table = written(chance)
    keys = ", ".join(chance.sample(KEYS, chance.randint(1, 3)))
    kept = chance.choice(["true", "id % 3 > 0", "n > 0", "s IS NULL OR id > 5"])
    groups = f"GROUP (FILTER t BY {kept}) BY ({keys})"
    found = answer(f"FOREACH ({groups}) GENERATE FLATTEN(group), SUM($1.id), MAX($1.n)", chance)
    query = f"SELECT {keys.replace('at', 't.at')}, sum(id), max(n) FROM t WHERE {kept} GROUP BY ALL"
    expected = duckdb.from_arrow(table).query("t", query).to_arrow_table().columns
    assert Counter(found["out"].rows()) == Counter(
        zip(*(c.to_pylist() for c in expected), strict=True)
    )


@pytest.mark.parametrize("distinct", [3, 500])
def test_each_file_has_codes_of_its_own(distinct, folder):
    """They are decoded as one batch, and bad rows are dropped before the group."""
    chance, rows = random.Random(0), []
    for number in range(4):
        keys = chance.choices([None, *(f"k{n + number}" for n in range(distinct))], k=20_000)
        texts = ["x" if n == 7 else "2" for n in range(len(keys))]
        pq.write_table(pa.table({"k": keys, "v": texts}), f"{number}.parquet")
        rows += [key for key, text in zip(keys, texts, strict=True) if text != "x"]
    script = """
        t = FOREACH (LOAD '*.parquet') GENERATE k AS key, (long) v AS v;
        out = FOREACH (GROUP t BY key) GENERATE group, SUM(t.v);
    """
    done = run(script, outputs=["out"], workers=0, max_bad_records=4)
    assert dict(done["out"].rows()) == {key: 2 * n for key, n in Counter(rows).items()}


def test_a_file_that_is_named_twice_is_read_twice():
    pq.write_table(pa.table({"k": ["a", "b"] * 20_000}), "in.parquet", 20_000)
    script = "FOREACH (GROUP (UNION t, t) BY k) GENERATE group, COUNT_STAR($1)"
    assert dict(answer(script, random.Random(0))["out"].rows()) == {"a": 40_000, "b": 40_000}


@pytest.mark.parametrize("seed", range(14))
def test_runtime_filters_drop_no_row_that_is_wanted(seed, chance):
    written(chance)
    key, how = chance.choice(["s", "n", "day", "at", "cents", "x"]), chance.choice(["", "DESC"])
    few = f"FOREACH (FILTER u BY id % 97 == 3) GENERATE {key} AS k"
    kind = chance.choice(["", "SEMI", "ANTI", "LEFT"])
    pl.read_parquet("in.parquet").write_parquet("other.parquet")
    for script in (
        f"LIMIT (ORDER t BY {key} {how}, id) 5",
        f"LOAD 'other.parquet'; u = out; few = DISTINCT ({few});"
        f" out = ORDER (JOIN t BY {key} {kind}, few BY k) BY id",
    ):
        plain = answer(script, chance, without=["filter_scans"])
        assert answer(script, chance)["out"].rows() == plain["out"].rows()


@pytest.mark.parametrize(
    "script",
    [
        "LOAD 'keys.csv'; keys = out; out = JOIN t BY id SEMI, keys BY k",
        "LIMIT (ORDER t BY id) 2",
    ],
)
def test_a_runtime_filter_skips_row_groups(script):
    pq.write_table(pa.table({"id": range(10**6)}), "in.parquet", 250_000)
    pl.DataFrame({"k": [0, 1]}).write_csv("keys.csv")

    def read(**options):
        done = answer(script, random.Random(0), split_size=10**9, **options)
        assert done["out"].rows() == [(0,), (1,)]
        return sum(job["input_records"] for job in done.stats["jobs"]) // 250_000

    assert (read(), read(without=["filter_scans"])) == (1, 4)


def test_rows_that_a_scan_drops_still_count_and_keep_their_places():
    pq.write_table(pa.table({"n": [1, 2] * 50, "s": ["7"] * 99 + ["x"]}), "in.parquet")
    script = "FOREACH (FILTER t BY n == 2) GENERATE (long) s"
    with pytest.raises(mrflow.Error, match=r"in\.parquet.*row 100"):
        answer(script, random.Random(0))
    done = answer("FILTER t BY n == 2", random.Random(0))
    assert (len(done["out"].rows()), done.stats["jobs"][0]["input_records"]) == (50, 100)


@pytest.mark.parametrize("dictionary", [True, False])
def test_text_that_is_not_utf8_is_refused(dictionary, folder):
    options = {"compression": "none", "use_dictionary": dictionary, "write_statistics": False}
    pq.write_table(pa.table({"s": ["fine", "ab?"]}), "in.parquet", **options)
    file = folder / "in.parquet"
    file.write_bytes(file.read_bytes().replace(b"ab?", b"ab\xff"))
    with pytest.raises(mrflow.Error, match=r"in\.parquet cannot be read as Parquet: .*UTF-8"):
        answer("FILTER t BY true", random.Random(0))


@pytest.mark.parametrize("use", ["FOREACH t GENERATE (int) s", "FILTER t BY (int) s > 0"])
def test_a_warning_counts_for_each_row_and_not_for_each_code(use):
    pq.write_table(pa.table({"s": ["1", "x"] * 5000}), "in.parquet")
    script = f"t = LOAD 'in.parquet' USING ParquetLoader(); out = {use};"
    done = run(script, outputs=["out"], workers=0, pig=True)
    assert sum(done.warnings.values()) == 5000
