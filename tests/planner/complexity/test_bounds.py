"""What `explain` derives from a plan, and what `check` warns of."""

import re

import pytest

import mrflow
from tests.examples.catalog import DATA, EXAMPLES
from tests.support.scripts import ROOT, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")

WORDS = """lines = LOAD 'docs.txt' USING text();
words = FOREACH lines GENERATE FLATTEN(WORDS(line)) AS word;
groups = GROUP words BY word;
"""
COUNT = WORDS + "counts = FOREACH groups GENERATE group, COUNT(words);"
AB = """a = LOAD 'a.csv' AS (k: string, v: int);
b = LOAD 'b.csv' AS (j: string, w: int);
"""


def whole_bag(values: list[int]) -> int:
    return len(values)


def explained(script, **options):
    return mrflow.explain(script, functions={"f": whole_bag}, **options).to_dict()


def meanings(document):
    return {symbol: entry["meaning"] for symbol, entry in document["bounds"]["symbols"].items()}


def reducers(script, **options):
    return [r for job in explained(script, **options)["jobs"] for r in job["bounds"]["reducers"]]


@pytest.mark.parametrize(
    ("script", "without", "key"),
    [
        (COUNT, [], ("O(k)", "O(k)", "O(1)")),
        (COUNT, ["insert_combiners"], ("O(f)", "O(f)", "O(1)")),
        (WORDS, [], ("O(f)", "O(f)", "O(f)")),
    ],
)
def test_word_count_has_the_bounds_of_the_paper(script, without, key):
    document = explained(script, without=without)
    bounds, words = document["bounds"], meanings(document)
    assert tuple(bounds["key"].values()) == key
    assert bounds["sequential"] == {"size": "O(n1 + n2)", "time": "O(n1 + n2)"}
    assert (bounds["rounds"], bounds["most_rounds"]) == ("1", 1)
    assert words["f"] == "the most rows of `words` with one `word`"
    assert (words["n1"], words["n2"]) == ("the rows of `lines`", "the rows of `words`")


def test_a_loop_multiplies_the_sequential_bounds_and_the_rounds_but_not_the_key():
    script = """a = LOAD 'a.csv' AS (k: int, v: int);
        REPEAT 5 { REPEAT 3 {
            a = FOREACH (GROUP a BY v) GENERATE MAX(a.k) AS k, SUM(a.v) AS v;
        } }
        DUMP (DISTINCT a);"""
    bounds = explained(script)["bounds"]
    assert (bounds["rounds"], bounds["most_rounds"]) == ("r1·r2 + 1", 16)
    assert re.search(r"r1·r2·n\d", bounds["sequential"]["time"])
    assert bounds["key"]["time"] == "O(k)"


@pytest.mark.parametrize(
    ("statement", "text", "time"),
    [
        ("JOIN a BY k, b BY j", "joins `a` with `b` by `k`", "O(f1·f2)"),
        ("JOIN a BY k SEMI, b BY j", "joins `a` with `b` by `k`", "O(f1 + f2)"),
        ("JOIN a BY (k, v), (DISTINCT b) BY (j, w)", "joins `a` with", "O(f2)"),
        ("CROSS a, b", "crosses `a` with `b`", "O(n1·n2)"),
        ("GROUP a BY (LOWER(k), v)", "groups `a` by `LOWER(k), v`", "O(f)"),
        ("COGROUP a BY k, b BY j", "groups `a` and `b` by `k`", "O(f)"),
        ("GROUP (FILTER a BY v > 0) BY k", "groups the FILTER on line 3 by `k`", "O(f)"),
        ("FOREACH (GROUP a BY k) { s = ORDER a BY v; GENERATE s; }", "groups `a`", "O(f·log f)"),
        ("CUBE a BY CUBE(k, v)", "groups the FLATTEN on line 3 by `k, v", "O(f)"),
        ("ORDER a BY v", "sorts `a`", "O(1)"),
    ],
)
def test_each_reducer_is_told_in_the_words_of_the_script(statement, text, time):
    found = reducers(f"{AB}c = {statement};", no_optimize=True)
    assert [r["key"]["time"] for r in found if r["text"].startswith(text)] == [time]


@pytest.mark.parametrize("folder_name", ["examples", "benchmarks/scripts"])
def test_a_round_of_pagerank_is_bounded_by_its_links_and_their_greatest_degree(folder_name):
    write({"links.csv": "a,b\n1,2\n"})
    params = {"data": "." if folder_name == "examples" else "links.csv", "out": "out"}
    document = explained(ROOT / folder_name / "pagerank.mrf", params=params, no_optimize=True)
    jobs = [job["bounds"] for job in document["jobs"]]
    join, _ = (job for job in jobs if "joins" in str(job["reducers"]))
    words = meanings(document)
    (links,) = re.fullmatch(r"O\(r·(\w+)\)", document["bounds"]["sequential"]["size"]).groups()
    (degree,) = re.fullmatch(r"O\((\w+)\)", join["key"]["time"]).groups()
    assert words[links] == "the rows of `links`"
    assert re.fullmatch(r"the most rows of `(links|graph)` with one `(src|source)`", words[degree])


@pytest.mark.parametrize(
    ("step", "bounded", "unique"),
    [
        ("FILTER s BY v > 0", True, True),
        ("FOREACH (JOIN s BY k LEFT, (GROUP b BY j) BY group) GENERATE k, v", True, True),
        ("FOREACH (GROUP b BY j) GENERATE group AS k, COUNT(b) AS v", True, True),
        ("FOREACH s GENERATE LOWER(k) AS k, v", True, False),
        ("UNION s, s", False, False),
        ("FOREACH s GENERATE k, FLATTEN({v, v}) AS v", False, False),
        ("FOREACH (JOIN s BY k, b BY j) GENERATE k, v", False, False),
        ("FOREACH (JOIN s BY v, b BY w) GENERATE k, v", False, False),
        ("FOREACH (JOIN s BY k FULL, (GROUP b BY j) BY group) GENERATE k, v", False, False),
    ],
)
def test_a_loop_keeps_a_bound_or_a_key_only_if_every_round_does(step, bounded, unique):
    script = f"""{AB}s = FOREACH (GROUP a BY k) GENERATE group AS k, COUNT(a) AS v;
        REPEAT 9 {{ s = {step}; }} c = GROUP s BY k;"""
    document = explained(script, no_optimize=True)
    last, words = document["jobs"][-1]["bounds"], meanings(document)
    sizes = {words[symbol] for symbol in re.findall(r"n\d*", last["sequential"]["size"])}
    assert (sizes <= {"the rows of `a`", "the rows of `b`"}) == bounded
    assert (last["key"]["size"] == "O(1)") == unique


def test_a_group_s_keys_are_unique_only_together():
    script = AB + "g = FOREACH (GROUP b BY (j, w)) GENERATE FLATTEN(group); c = JOIN a BY "
    both, one = (reducers(script + on)[-1] for on in ("(k, v), g BY (j, w);", "k, g BY j;"))
    assert (both["key"]["time"], one["key"]["time"]) == ("O(f2)", "O(f2·f3)")


def test_a_table_is_told_by_its_emit():
    (found,) = reducers(AB + "TABLE t: sum[k];\nFOREACH a { IF (v > 0) { EMIT t[k] <- v; } }")
    assert found["text"] == "groups the EMIT on line 4 by `k`"


def test_a_sort_takes_a_logarithm_more():
    assert explained(AB + "c = ORDER a BY v;")["bounds"]["sequential"]["time"] == "O(n·log n)"


def test_statements_on_one_line_are_told_apart():
    script = AB.replace("j:", "k:").replace("\n", " ") + "DUMP (GROUP a BY k); DUMP (GROUP b BY k);"
    assert sorted(r["text"] for r in reducers(script)) == ["groups `a` by `k`", "groups `b` by `k`"]


def test_a_total_that_is_taken_from_the_rows_is_as_large_as_they_are():
    script = COUNT.replace("(words);", "(words) AS n;")
    script += "t = FOREACH (GROUP counts ALL) GENERATE SUM(counts.n);"
    assert reducers(script, without="insert_combiners")[-1]["text"].startswith("groups `words`")
    assert reducers(script, without="total_from_rows")[-1]["text"].startswith("groups `counts`")


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("c = FOREACH g GENERATE SUM(a.v), MEDIAN(a.v);", None),
        ("c = FOREACH g GENERATE COUNT(a), FLATTEN(a);", None),
        ("c = FOREACH g GENERATE f(a.v);", "`f` takes the whole bag on line 4"),
        ("STORE g INTO 'g.jsonl';", "the bag is stored on line 4"),
        ("c = JOIN g BY group, b BY j;", "the bag goes on into the JOIN on line 4"),
        ("c = FOREACH g GENERATE FLATTEN(a.k), FLATTEN(a.v);", "FLATTEN on line 4"),
    ],
)
def test_what_stops_a_reducer_from_streaming_is_named(rest, reason):
    found = reducers(f"{AB}g = GROUP a BY k;\n{rest}")[0]
    assert found["streams"] == (reason is None)
    assert reason is None or found["held_because"].endswith(reason)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("FOREACH (GROUP a ALL) GENERATE a.v", "must fit in its memory.*@mrflow.aggregate"),
        ("FOREACH (GROUP a BY 1) GENERATE MEDIAN(a.v)", "one reducer\n.*APPROX quantile"),
        ("FOREACH (GROUP a ALL) GENERATE COUNT(a), FLATTEN(a)", "one reducer\n.*`t.n`"),
        ("JOIN a BY 1, b BY 1", "`a` and `b` have one key.*join on a field"),
        ("FOREACH (GROUP a ALL) GENERATE COUNT(a), COUNT_DISTINCT(a.k)", None),
        ("FOREACH (GROUP a ALL) { s = ORDER a BY v; t = LIMIT s 3; GENERATE t; }", None),
        ("GROUP (LIMIT a 10) ALL", None),
        ("GROUP a BY RANDOM()", None),
        ("JOIN a BY 1, (FOREACH (GROUP b ALL) GENERATE COUNT(b)) BY 1", None),
        ("CROSS a, b", None),
    ],
)
def test_check_warns_of_a_pile_on_one_key_and_suggests_the_rewrite(statement, said):
    result = run_cli("check", "-c", f"{AB}  c = {statement};")
    assert result.code == 0, result.err
    assert ("<script>:3:3: warning[one-key]" in result.err) == (said is not None)
    assert said is None or re.search(said, result.err, re.DOTALL)


def test_a_pile_in_an_imported_macro_is_shown_in_its_own_file():
    write({"m.mrf": "DEFINE pile(x) RETURNS y {\n$y = GROUP $x ALL;\n};"})
    err = run_cli("check", "-c", f"{AB}IMPORT 'm.mrf'; c = pile(a);").err
    assert re.search(r"m\.mrf:2:1: warning\[one-key\].*\n  2 \| \$y = GROUP", err)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_symbol_in_the_bounds_of_an_example_is_explained(name):
    _, *arguments = EXAMPLES[name].arguments(DATA, "out")
    result = run_cli("explain", *arguments)
    assert (result.code, result.err) == (0, "")
    text = result.out.partition("Complexity:")[2]
    used = {
        s for bound in re.findall(r"O\(.*?\)", text) for s in re.findall(r"\b[a-z]\d*\b", bound)
    }
    assert used == set(re.findall(r"^ +(\w+) = ", text, re.MULTILINE))
    assert "#" not in text
