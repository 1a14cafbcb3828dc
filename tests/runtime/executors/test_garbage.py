"""An attempt frees its rows as it ends. Any in a cycle would use up the next one's memory."""

import gc
import re

import pytest

from mrflow.runtime.executors import inline
from mrflow.runtime.executors.task import run_attempt
from tests.examples.catalog import DATA, EXAMPLES
from tests.support.scripts import run


def in_cycles():
    """The classes of the unreachable objects that only the collector can free."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    gc.set_debug(0)
    classes = {f"{type(each).__module__}.{type(each).__name__}" for each in gc.garbage}
    gc.garbage.clear()
    return classes


@pytest.fixture
def left(monkeypatch):
    classes = set()

    def watched(*work):
        gc.freeze()  # The collector then sees only what the attempt makes.
        outcome = run_attempt(*work)
        classes.update(in_cycles())
        return outcome

    monkeypatch.setattr(inline, "run_attempt", watched)
    gc.disable()
    yield classes
    gc.enable()
    gc.unfreeze()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_attempt_leaves_no_operator_or_frame_in_a_cycle(folder, left, name):
    example = EXAMPLES[name]
    sooner = {"tolerance": "0.2"} if name == "pagerank" else {}
    run(example.script, params=example.params(DATA, "out") | sooner, workers=0)
    ours = {each for each in left if each.startswith(("mrflow.", "polars.dataframe."))}
    assert {each for each in ours if not re.search(r"\.(tree|types)\.", each)} == set()
