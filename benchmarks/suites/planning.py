"""Long scripts on a hundred rows, against the same at half the length."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.cases import Bench, Case, Command, mrflow

_TWO_WAYS = """low = FILTER a BY n < {0};
high = FOREACH (FILTER a BY n >= {0}) GENERATE k, n + 1 AS n;
a = UNION low, high;
"""


def _repeated(template: str, glue: str, whole: str = "{}") -> Callable[[int], str]:
    return lambda count: whole.format(glue.join(map(template.format, range(count))))


_TOTALS = "a = FOREACH (GROUP a BY k) GENERATE {};"
SCRIPTS = {
    "filter_two_ways": (20, _repeated(_TWO_WAYS, "")),
    "case": (2000, _repeated("WHEN n == {0} THEN {0}", " ", "a = FOREACH a GENERATE CASE {} END;")),
    "count_distinct": (200, _repeated("COUNT_DISTINCT(a.n + {0}) AS c{0}", ", ", _TOTALS)),
    "average": (1000, _repeated("AVG(a.n + {0}) AS c{0}", ", ", _TOTALS)),
    "added_columns": (500, _repeated("a = FOREACH a GENERATE *, n + {0} AS c{0};", "\n")),
}


def cases(bench: Bench) -> Iterator[Case]:
    for name in SCRIPTS:
        yield Case(name, partial(_commands, name, bench), check=None)


def _commands(name: str, bench: Bench) -> dict[str, Command]:
    bench.data.mkdir(parents=True, exist_ok=True)
    rows = bench.data / "hundred.csv"
    rows.write_text("k,n\n" + "".join(f"{n % 3},{n}\n" for n in range(100)))
    (length, body), commands = SCRIPTS[name], {}
    for label, count in (("whole", length), ("half", length // 2)):
        script = bench.data / f"{name}-{label}.mrf"
        script.write_text(f"a = LOAD '$data';\n{body(count)}\nSTORE a INTO '$out/r.csv';")
        commands[label] = mrflow(str(script), {"data": rows})
    return commands
