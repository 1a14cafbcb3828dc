import json
import re

import pytest

from tests.support.scripts import ROOT, run_cli, write

INCOMES = (ROOT / "examples/average_income.mrf", "-p", f"data={ROOT}/examples/data")
WORDS = (ROOT / "examples/word_count.mrf", "-p", f"docs={ROOT}/README.md")


def jobs(*arguments):
    result = run_cli("explain", "--format", "json", *arguments)
    assert result.code == 0, result.err
    return json.loads(result.out)["jobs"]


def test_word_count_is_one_job_with_a_combiner():
    (job,) = jobs(*WORDS)
    assert (job["shuffle"], job["combiner"], job["reducer"]) == (True, True, "streaming")


def test_the_average_income_is_one_job_with_a_merge_join_and_two_without():
    assert [job["joins"] for job in jobs(*INCOMES)] == [["merge"]]
    assert [job["joins"] for job in jobs(*INCOMES, "--no-optimize")] == [["shuffle"], []]
    for flags in ([], ["--no-optimize"]):
        header, *lines = run_cli("run", *INCOMES, *flags).out.splitlines()
        assert header == "city,income"
        assert sorted(lines) == ["Austin,76000.0", "Duluth,41500.0", "Portland,55500.0"]


def test_text_has_both_plans_and_the_jobs():
    text = run_cli("explain", *INCOMES).out
    assert re.findall(r"^\w.*", text, re.MULTILINE) == [
        "Plan as written:",
        "Plan after optimizing:",
        "Jobs:",
        "Complexity:",
    ]
    assert "merge" in text.partition("Plan after")[2]


def test_text_says_why_a_join_or_a_combiner_was_not_chosen(folder):
    write({"a.csv": "k,v\n1,2\n"})
    script = "a = LOAD 'a.csv'; b = LOAD 'a.csv'; DUMP (GROUP (JOIN a BY k, b BY k) BY a::v);"
    text = run_cli("explain", "-c", script, "--without", "broadcast_joins").out
    assert re.search("# no merge join: .*sorted", text)
    assert "# no combiner: " in text
    assert text.endswith("Rules turned off: broadcast_joins\n")


def test_dot_draws_the_stages_of_a_job_and_the_shuffle_between_them():
    drawing = run_cli("explain", "--format", "dot", *WORDS).out.partition('label="job 1')[2]
    mapper, reducer = re.findall(r'(\w+) \[label="(?:map|reduce): ', drawing)
    assert f"{mapper} -> {reducer}" in drawing


def test_jobs_are_numbered_through_the_steps(folder):
    script = "STORE (VALUES (1) AS (n)) INTO 'a.csv'; DUMP (DISTINCT (LOAD 'a.csv'));"
    assert [(job["number"], job["step"]) for job in jobs("-c", script)] == [(1, 1), (2, 2)]


def test_a_script_without_an_output_explains_its_last_relation():
    assert len(jobs("-c", "a = DISTINCT (VALUES (1) AS (n));")) == 1
    assert jobs("-c", "") == []


@pytest.mark.parametrize("style", ["text", "json", "dot"])
def test_names_stay_text(style, folder):
    write({"a.csv": '"\x1b[2J""\\N&lt;"\n1\n'})
    text = run_cli("explain", "--format", style, "-c", "DUMP (DISTINCT (LOAD 'a.csv'));").out
    assert "\x1b" not in text
    if style == "dot":
        assert r"\\x1b[2J\"\\N&amp;lt;" in text
        outside_labels = re.sub(r'"(?:[^"\\]|\\.)*"', "", text)
        assert "2J" not in outside_labels
        assert outside_labels.count("{") == outside_labels.count("}")
        assert "->" in outside_labels


def test_jobs_say_which_they_wait_for(folder):
    count = "FOREACH (GROUP {0} BY {1}) GENERATE COUNT({0}) AS n".format
    write({"a.csv": "k\n1\n", "b.csv": "k\n1\n"})
    script = f"""a = LOAD 'a.csv'; b = LOAD 'b.csv'; sizes = {count("a", "k")};
        STORE ({count("b", "k")}) INTO 'x'; STORE ({count("sizes", "n")}) INTO 'y';"""
    assert [job["after"] for job in jobs("-c", script)] == [[], [], [2]]
    assert "Critical path: job 2 -> job 3." in run_cli("explain", "-c", script).out
