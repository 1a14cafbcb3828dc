import re
import time
from xml.etree import ElementTree

import mrflow
from tests.support.scripts import ROOT, run

MARKUP = "<img src=x>&\x1b"


def slow(n: int) -> int:
    until = time.thread_time() + 0.002
    while time.thread_time() < until:
        pass
    return n


def quick(n: int) -> int:
    return n


def test_profile_lists_the_costliest_function_first(capsys):
    script = "b = FOREACH a GENERATE quick(n), slow(n), quick(-n);"
    given = {"inputs": {"a": [{"n": n} for n in range(10)]}, "outputs": "b"}
    stats = run(script, functions={"slow": slow, "quick": quick}, profile=True, **given).stats
    assert [(f["function"], f["calls"]) for f in stats["python"]] == [("slow", 10), ("quick", 20)]
    assert stats["python"][0]["cpu_seconds"] >= 0.02
    shown = capsys.readouterr().err
    assert re.findall(r"^  (\w+) +(\d+) ", shown, re.MULTILINE) == [("slow", "10"), ("quick", "20")]


def test_a_table_draws_its_first_rows_as_text():
    rows = [{MARKUP: MARKUP, "n": None if n == 0 else n} for n in range(25)]
    html = ElementTree.fromstring(
        mrflow.query("b = a;", inputs={"a": rows})._repr_html_().replace("<br>", "<br/>")
    )
    spelled = "<img src=x>&\\x1b"
    assert [cell.text for cell in html.iter("th")] == [spelled, "n"]
    assert ["".join(cell.itertext()) for cell in html.iter("td")][:4] == [
        *(spelled, "null", spelled, "1")
    ]
    assert html.find("small").text == "the first 10 of 25 rows"


def test_a_plan_draws_each_node_in_a_place_of_its_own():
    plan = mrflow.explain(ROOT / "examples/pagerank.mrf", params={"data": ROOT / "examples/data"})
    boxes = ElementTree.fromstring(plan._repr_html_()).findall(".//{*}g")
    (step,) = plan.to_dict()["steps"]
    assert len({box.get("transform") for box in boxes}) == len(step["optimized"])


def test_names_in_a_plan_stay_text():
    plan = mrflow.explain("b = DISTINCT a;", inputs={"a": [{MARKUP: 1}]})
    html = ElementTree.fromstring(plan._repr_html_())
    assert "<img src=x>&" in "".join(html.itertext())
    assert not html.findall(".//{*}img")
