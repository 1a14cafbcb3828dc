"""Samples of an input, and sorted inputs cut at keys."""

import gzip
import random

import pytest

from mrflow.runtime.core.types import LONG, STRING
from mrflow.runtime.io.base import Request
from tests.support.inputs import load, read_splits
from tests.support.scripts import rows, write

pytestmark = pytest.mark.usefixtures("folder")
FIELDS = {"k": LONG, "t": STRING}
KEYS = [None] * 5 + [n // 3 * 2 for n in range(900)]
BOUNDS = [(None,), (-1,), (0,), (7,), (300,), (302,), (598,), (1000,)]


def table(keys, format):
    def line(n, key):
        key, text = "" if key is None else key, "w" * (700 if n % 97 == 0 else 1)
        return f'{key},"{text}\n0,0"\n' if format == "csv" else f"{key}\t{text}\n"

    lines = [line(*each) for each in enumerate(keys)]
    header = "k,t\n" if format == "csv" else ""
    cuts = [(0, 456), (456, 456), (456, len(keys))]
    write({f"d/{n}": header + "".join(lines[a:b]) for n, (a, b) in enumerate(cuts)})
    return load("d", format, FIELDS)


def keys_of(source, splits, verify=False):
    return [key for (key,) in read_splits(source, splits, Request(("k",)), verify=verify).rows]


@pytest.mark.parametrize("format", ["csv", "PigStorage"])
def test_each_range_holds_the_rows_of_its_keys(format):
    source = table(KEYS, format)
    ranges = source.cut(("k",), BOUNDS)
    expected = [[] for _ in ranges]
    for key in KEYS:
        passed = sum(bound is None or (key is not None and key >= bound) for (bound,) in BOUNDS)
        expected[passed].append(key)
    assert [keys_of(source, splits) for splits in ranges] == expected


@pytest.mark.parametrize("format", ["csv", "PigStorage"])
def test_ranges_tile_an_input_that_is_not_sorted(format):
    keys = random.Random(1).sample(KEYS, len(KEYS))
    source = table(keys, format)
    splits = [split for splits in source.cut(("k",), BOUNDS) for split in splits]
    assert keys_of(source, splits, verify=True) == keys


def test_samples_are_spread_and_in_order():
    source = table(KEYS, "csv")
    keys = keys_of(source, source.samples(10, 100))
    assert keys == sorted(keys, key=lambda key: -1 if key is None else key)
    assert 20 < len(keys) < 100
    assert keys[-1] > 500


def test_a_compressed_file_cannot_be_cut():
    write({"t.csv.gz": gzip.compress(b"k\n1\n"), "t.csv": "k\n1\n"})
    assert [load(name).can_cut() for name in ("t.csv.gz", "t.csv")] == [False, True]


@pytest.mark.parametrize("text", ['"a\n9,b"', '"\n9,b\n"'], ids=["guessed", "misleading"])
def test_a_merge_join_over_quoted_line_breaks(text):
    write({"t.csv": "k,t\n" + "".join(f"{n // 2},{text}\n" for n in range(20))})
    script = """
        a = LOAD 't.csv' SORTED BY k;
        b = LOAD 't.csv' SORTED BY k;
        keys = FOREACH (JOIN a BY k, b BY k) GENERATE a::k;
    """
    assert sorted(rows(script, split_size=47)) == [(n // 4,) for n in range(40)]
