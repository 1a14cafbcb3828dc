"""The kernels that cut texts, against Python's own `split` and the `regex` package."""

import os
import random

import polars as pl
import pytest

from mrflow.runtime.data.kernels import pieces
from mrflow.runtime.data.kernels.arrow import Column
from mrflow.runtime.functions.regex.runs import row_of
from mrflow.runtime.functions.regex.syntax import translate

ROUNDS = int(os.environ.get("MRFLOW_FUZZ", 40))
ATOMS = ["a", "b", " ", "1", ".", r"\S", r"\d", r"\w", "[^ ]", "[ab]", r"[^\sa]", "[aé]", r"\p{L}"]
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "{2}", "{1,3}", "{2,}", "??"]


def texts_by(chance):
    letters = chance.choice(["ab 1", "ab 1é\u2028日", "a "])
    lengths = [chance.choice([0, 1, 3, 6, 14, 150]) for _ in range(60)]
    return [None, *("".join(chance.choices(letters, k=length)) for length in lengths)]


@pytest.mark.parametrize("separator", [" ", "a", "aa", "a b", "é"])
def test_pieces_between_a_separator(separator):
    for seed in range(ROUNDS // 8):
        texts = texts_by(random.Random(seed))
        column, by = Column(pl.Series(texts)), separator.encode()
        expected = [None if text is None else text.split(separator) for text in texts]
        assert pieces.split(column, by).to_list() == expected
        for n in (1, 2, 30, -1, -3):
            picked = [p[n - (n > 0)] if p and len(p) >= abs(n) else None for p in expected]
            assert pieces.piece(column, by, n).to_list() == picked


def test_what_the_runs_decide_is_what_backtracking_finds():
    decided = 0
    for seed in range(10 * ROUNDS):
        chance = random.Random(seed)
        parts = [chance.choice(ATOMS) + chance.choice(REPEATS) for _ in range(chance.randint(1, 4))]
        source = "".join(chance.choice(["{}", "({})", "(?:{})"]).format(part) for part in parts)
        regex = translate(chance.choice(["{}", "^{}", "{}$", "^({})$"]).format(source))
        if (row := row_of(regex.pattern)) is None:
            continue
        texts, reference = [text and text[:20] for text in texts_by(chance)], regex.compiled()
        runs = pieces.Runs(row.runs, row.anchored, row.to_end)
        groups, undecided = runs.groups(Column(pl.Series(texts)), row.spans)
        for text, open_, *found in zip(texts, undecided, *groups, strict=True):
            match = None if text is None else reference.search(text)
            expected = [match[0], *match.groups()] if match else [None] * len(groups)
            assert open_ or found == expected, (regex.pattern, text)
            decided += bool(match) and not open_
    assert decided > 50 * ROUNDS


@pytest.mark.parametrize("source", ["a|b", "(ab)+", "(?i)a", r"a\b", "a^", "a+?", "é"])
def test_other_patterns_are_left_to_the_general_engine(source):
    assert row_of(translate(source).pattern) is None
