"""A relation used as a scalar is converted once for a batch, yet each row sees it as it is."""

import mrflow
from tests.support.scripts import write


def test_a_function_that_changes_a_scalar_harms_no_other_row(folder):
    def taken(n: int, pool: list[int]) -> int:
        mrflow.counter("calls").add(1)
        return pool.pop() if n == 2 else len(pool)

    write({"a.csv": "n\n1\n2\n3\n"})
    script = """a = LOAD 'a.csv'; all = FOREACH (GROUP a ALL) GENERATE a.n AS pool;
    out = FOREACH a GENERATE taken(n, all.pool);"""
    done = mrflow.run(script, outputs=["out"], functions={"taken": taken}, workers=0)
    assert done["out"].rows() == [(3,), (3,), (3,)]
    assert done.counters == {"calls": 3}
