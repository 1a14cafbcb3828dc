"""A bag that is flattened again holds only the fields that are read afterwards."""

import pytest

from tests.support.scripts import rows, run_cli, write

LOADS = """
a = LOAD 'a.csv' AS (k: long, n: long, note: string);
b = LOAD 'b.csv' AS (j: long, m: long, remark: string);
"""
BESIDE = "f = FOREACH (GROUP a BY k) GENERATE FLATTEN(a), MAX(a.n) AS most;"


@pytest.fixture(autouse=True)
def files(folder):
    write({"a.csv": "k,n,note\n1,5,x\n1,7,y\n2,,z\n", "b.csv": "j,m,remark\n1,8,p\n3,9,q\n"})


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("script", "answer"),
    [
        (BESIDE + "r = FOREACH f GENERATE n, most;", [(5, 7), (7, 7), (None, None)]),
        (BESIDE + "r = FOREACH (FILTER f BY n == most) GENERATE note;", [("y",)]),
        (BESIDE + "r = FOREACH f GENERATE most;", [(7,), (7,), (None,)]),
        (BESIDE, [(1, 5, "x", 7), (1, 7, "y", 7), (2, None, "z", None)]),
        (
            "f = FOREACH (COGROUP a BY k, b BY j) GENERATE FLATTEN(a), FLATTEN(b);"
            "r = FOREACH f GENERATE n, remark;",
            [(5, "p"), (7, "p")],
        ),
        (
            "f = FOREACH (GROUP b BY j) GENERATE FLATTEN(b), b AS whole;"
            "r = FOREACH f GENERATE m, TO_JSON(whole);",
            [(8, '[{"j":1,"m":8,"remark":"p"}]'), (9, '[{"j":3,"m":9,"remark":"q"}]')],
        ),
        (
            "f = FOREACH (GROUP a BY k) { s = ORDER a BY note DESC; GENERATE FLATTEN(s); }"
            "r = FOREACH (FILTER f BY k == 1) GENERATE n;",
            [(5,), (7,)],
        ),
    ],
)
def test_answers(script, answer, optimize):
    assert sorted(rows(LOADS + script, optimize=optimize), key=repr) == answer


def test_other_fields_are_not_loaded():
    script = f"{LOADS} {BESIDE} r = FOREACH f GENERATE n, most; DUMP r;"
    assert "a.csv: k, n)" in run_cli("explain", "-c", script).out
