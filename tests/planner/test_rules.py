"""Each rule has a golden in which it fires, and one in which it must not."""

from pathlib import Path

import pytest

from mrflow.planner.optimizer import RULE_NAMES

GOLDENS = "".join(path.read_text() for path in Path(__file__).parent.rglob("*.golden"))


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_a_rule_has_both_goldens(rule):
    assert f"--- jobs without {rule}\n" in GOLDENS or f"--- plan after {rule}\n" in GOLDENS
    assert f"--- unchanged by {rule}\n" in GOLDENS
