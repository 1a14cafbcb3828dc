"""The engine agrees with the reference interpreter on generated scripts, however it runs them.

The scripts are the same in every run. `MRFLOW_SCRIPTS=200 pytest tests/reference` tries that many
fresh ones in each test instead. A failure prints the files and the script, cut down.
"""

import os
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from mrflow.planner.optimizer import RULE_NAMES
from tests.reference.comparison import disagreement, smallest
from tests.reference.generator.scripts import cases
from tests.reference.thresholds import lowered

WANTED = int(os.environ.get("MRFLOW_SCRIPTS", 0))
WAYS = {
    "optimized": {},
    "unoptimized": {"optimize": False},
    "tiny_splits": {"split_size": 8, "without": ["broadcast_joins"]},
    "spilling": {"memory": 1},
    "some_sides_fit": {"memory": 3000, "split_size": 25},
    "as_if_large": {"without": ["broadcast_joins"]},
    "as_if_large_in_splits": {"memory": 30_000, "split_size": 50},
    "as_if_large_and_broadcast": {},
    "as_if_large_on_parquet": {"parquet": True},
    "as_if_large_on_parquet_in_splits": {"parquet": True, "split_size": 200},
    **{f"without_{rule}": {"without": [rule], "split_size": 60} for rule in RULE_NAMES},
}


@pytest.mark.parametrize("name", WAYS)
@pytest.mark.parametrize("pig", [False, True], ids=["mrf", "pig"])
@settings(
    max_examples=WANTED or 3,
    derandomize=not WANTED,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_the_engine_agrees(folder, pig, name, data):
    case, way = data.draw(cases(pig, salt=name)), WAYS[name]
    with lowered() if name.startswith("as_if_large") else nullcontext():
        if disagreement(case, way):
            case = smallest(case, way)
            pytest.fail(f"{case}with {way}: {disagreement(case, way)}", pytrace=False)
