"""The order of joins follows the measured size of an input that no sample can estimate."""

import pytest

import mrflow
from mrflow.runtime.core.thresholds import thresholds
from tests.support.scripts import run, write

pytestmark = pytest.mark.usefixtures("folder", "state")

SCRIPT = """
REGISTER 'tests.py' AS my;
sales = LOAD 'sales.csv'{schema};
shops = FILTER (LOAD 'shops.csv' AS (id: long)) BY id < 25;
items = FILTER (LOAD 'items.csv' AS (name: long)) BY my.below(name, {most});
r = JOIN (JOIN sales BY shop, shops BY id) BY item, items BY name;
"""
BELOW = """
import mrflow
def below(n: int, most: int) -> bool:
    mrflow.counter("calls").add(1)
    return n < most
"""
TYPED = " AS (shop: long, item: long, n: long)"


@pytest.fixture(autouse=True)
def tables(folder, monkeypatch):
    monkeypatch.setattr(thresholds, "costed_bytes", 0)
    write(
        {
            "sales.csv": "shop,item,n\n" + "".join(f"{n % 100},{n % 97},1\n" for n in range(9700)),
            "shops.csv": "id\n" + "".join(f"{n}\n" for n in range(100)),
            "items.csv": "name\n" + "".join(f"{n}\n" for n in range(97)),
            "tests.py": BELOW,
        }
    )


def joins(done):
    steps = (step["text"] for job in done.stats["jobs"] for step in job["operators"])
    return ["items" if "item" in text else "shops" for text in steps if text.startswith("Join")]


@pytest.mark.parametrize(("most", "order"), [(1, ["items", "shops"]), (97, ["shops", "items"])])
def test_the_more_selective_join_goes_first(most, order):
    done = run(SCRIPT.format(schema=TYPED, most=most), outputs="r")
    assert joins(done) == order
    assert len(done["r"].rows()) == 25 * most
    assert done.counters == {"calls": 97}


def test_an_input_without_rows():
    assert run(SCRIPT.format(schema=TYPED, most=0), outputs="r")["r"].rows() == []


def test_both_parts_share_one_limit_of_bad_records():
    for name, line in (("sales.csv", "x,1,1\n"), ("items.csv", "x\n")):
        with open(name, "a") as file:
            file.write(line)
    script = SCRIPT.format(schema=TYPED, most=1)
    assert len(run(script, outputs="r", max_bad_records=2)["r"].rows()) == 25
    with pytest.raises(mrflow.RunError, match="x"):
        run(script, outputs="r", max_bad_records=1)


def test_a_schema_that_proves_wrong_later_counts_nothing_twice():
    lines = [f"{n % 100},{n % 97},1\n" for n in range(970_000)]
    lines[400_001] = "0,0,0.5\n"
    write({"sales.csv": "shop,item,n\n" + "".join(lines)})
    done = run(SCRIPT.format(schema="", most=1), outputs="r")
    assert (0, 0, 0.5, 0, 0) in done["r"].rows()
    assert done.counters == {"calls": 97}
    assert len({job["step"] for job in done.stats["jobs"]}) == 2


@pytest.mark.parametrize(("most", "order"), [(1, ["items", "shops"]), (97, ["shops", "items"])])
def test_a_filter_on_the_aggregates_of_the_largest_input(most, order):
    write({"all.csv": "name,n\n" + "".join(f"{n % 97},{n % 97}\n" for n in range(97_000))})
    script = f"""
        sales = LOAD 'sales.csv'{TYPED};
        shops = FILTER (LOAD 'shops.csv' AS (id: long)) BY id < 25;
        tops = FOREACH (GROUP (LOAD 'all.csv') BY name) GENERATE group AS name, MAX($1.n) AS top;
        r = JOIN (JOIN sales BY shop, shops BY id) BY item, (FILTER tops BY top < {most}) BY name;
    """
    done = run(script, outputs="r")
    assert joins(done) == order
    assert len(done["r"].rows()) == 25 * most
