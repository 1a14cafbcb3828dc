"""`check`, `help`, `describe`, completion, colours, plug-ins and the cell magic."""

import os
import re
import subprocess
import sys

import pytest
from pygments import token

from mrflow.grammar.source import Source
from mrflow.options import Options
from mrflow.planner.lowering import plugins
from mrflow.session.memory import Memory
from mrflow.tools.analysis import analysed
from mrflow.tools.completion import completions
from mrflow.tools.highlighting import MrflowLexer, textmate_grammar
from mrflow.tools.statements import PETS, STATEMENTS
from tests.support.scripts import ROOT, rejection, rows, run_cli, write

pytestmark = pytest.mark.usefixtures("folder", "state")


def test_check_reports_each_independent_error_and_none_that_follows_from_one():
    script = """a = VALUES (1, 'x') AS (n, s);
        b = FILTER a BY m > 1;
        c = FOREACH b GENERATE anything;
        d = FOREACH a GENERATE n +;
        DUMP d;
        e = FOREACH a GENERATE n
        f = FOREACH (GROUP a BY s) { o = ORDER a; GENERATE o; }
        g = missing(a);
        b = FOREACH a GENERATE n + s;
        DUMP g;"""
    result = run_cli("check", "-c", script)
    assert result.code == 3
    assert re.findall(r"<script>:(\d+):\d+: error", result.err) == ["2", "4", "6", "7", "8", "9"]


@pytest.mark.parametrize(
    ("statement", "spelling"),
    [
        ("SELECT n FROM a", "FOREACH a GENERATE"),
        ("b = SELECT * FROM a", "FOREACH a GENERATE"),
        ("b = FOREACH a GENERATE n WHERE n > 1", "FILTER a BY"),
        ("b = FOREACH a GENERATE n GROUP BY n", "GROUP a BY k"),
        ("b = GROUP BY n", "GROUP a BY k"),
        ("b = ORDER BY n", "ORDER a BY"),
        ("b = LEFT JOIN a BY n, a BY n", "BY k LEFT"),
        ("b = a LEFT JOIN a ON n = n", "BY k LEFT"),
        ("b = JOIN a BY n LEFT JOIN a BY n", "BY k LEFT"),
        ("b = UNION ALL a, a", "UNION a, b"),
        ("b = a UNION ALL a", "UNION a, b"),
        ("b = FOREACH a GENERATE n AS 'a name'", 'AS "a name"'),
        ("b = FOREACH a GENERATE IF(n > 1, 1, 0)", "? a : b"),
        ("b = FOREACH (GROUP a ALL) GENERATE PERCENTILE(a.n, 0.5)", "QUANTILE("),
    ],
)
def test_a_habit_from_sql_gets_its_spelling(statement, spelling):
    assert spelling in rejection(f"a = VALUES (1) AS (n); {statement};").hint


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_example_of_a_statement_runs(name):
    write({"udfs.py": "def twice(n: int) -> int: return 2 * n", "macros.mrf": ""})
    result = run_cli("run", "-c", f"{PETS}\n{STATEMENTS[name][2]}", "--workers", 0)
    assert result.code == 0, result.err


def test_help_shows_and_searches():
    assert "mrf> " in run_cli("help", "substring").out
    assert "LOAD 'data.csv' USING csv()" in run_cli("help", "csv").out
    assert "URL_HOST" in run_cli("help", "ipv6").out and "access_log" in run_cli("help").out
    unknown = run_cli("help", "substrnig")
    assert unknown.code == 2 and "SUBSTRING" in unknown.err


def test_describe():
    write({"it's $x.csv": "name;born\n" + "ann;2001-02-03\n" * 12, "odd": "a\n"})
    out = run_cli("describe", "it's $x.csv").out
    assert "csv(), 1 file, 190 B" in out and "born  date" in out and "the first 10 rows" in out
    assert "--using csv()" in run_cli("describe", "odd").err
    assert "line  string" in run_cli("describe", "odd", "--using", "text").out


def test_a_shell_completes_the_command(monkeypatch):
    assert "_MRFLOW_COMPLETE" in run_cli("completion", "zsh").out
    variables = {"_MRFLOW_COMPLETE": "bash_complete", "COMP_WORDS": "mrflow run --cac"}
    for name, value in (variables | {"COMP_CWORD": "2"}).items():
        monkeypatch.setenv(name, value)
    assert run_cli().out.split() == ["plain,--cache", "plain,--cache-size"]


@pytest.mark.parametrize(
    ("before", "first"),
    [
        ("x = FILTER p", "pets"),
        ("x = FILTER pets BY k", "kind"),
        ("x = FOREACH g GENERATE MAX(pets.a", "age"),
        ("x = FOREACH pets GENERATE upp", "UPPER"),
        ("x = FOREACH pets gener", "GENERATE"),
        ("x = LOAD 'logs/m", "monday.csv"),
        ("x = LOAD 'a' USING acc", "access_log"),
    ],
)
def test_completion(before, first):
    write({"logs/monday.csv": ""})
    known = analysed(Source(f"{PETS} g = GROUP pets ALL;"), Options(), Memory(), True).before(999)
    assert completions(before, known, lambda alias: known[alias][1])[0].text == first


def test_no_prefix_of_an_example_breaks_the_analysis(monkeypatch):
    monkeypatch.chdir(ROOT)
    for file in (ROOT / "examples").rglob("*.mrf"):
        text, memory = file.read_text("utf-8"), Memory()
        stride = int(os.environ.get("MRFLOW_STRIDE", 97))
        for end in (*range(0, len(text), stride), len(text)):
            found = analysed(Source(text[:end], file.name, file), Options(), memory, inert=True)
        assert [each for each in found.diagnostics if each.severity == "error"] == []


def test_colours():
    found = [
        (kind, text) for kind, text in MrflowLexer().get_tokens("a = LOAD '$p' AS (n: int); --x")
    ]
    assert {(token.Keyword, "LOAD"), (token.Keyword.Type, "int"), (token.Name, "a")} <= set(found)
    assert (
        ROOT / "docs/editors/vscode/mrflow.tmLanguage.json"
    ).read_text() == textmate_grammar() + "\n"


def test_an_installed_package_offers_functions_and_formats(folder, monkeypatch):
    code = """if True:
        import mrflow
        def twice(n: int) -> int: return 2 * n
        @mrflow.aggregate
        class Total:
            n = 0
            def add(self, n: int): self.n += n
            def merge(self, other): self.n += other.n
            def result(self) -> int: return self.n
        @mrflow.loader
        def sizes(file): yield (len(file.read()),)"""
    offers = "[mrflow.functions]\ntwice = plug:twice\ntotal = plug:Total\nlost = plug:lost\n"
    write(
        {
            "plug.py": code,
            "plug-1.dist-info/METADATA": "Name: plug\nVersion: 1\n",
            "plug-1.dist-info/entry_points.txt": offers + "[mrflow.loaders]\nsizes = plug:sizes\n",
            "data": "abc",
        }
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(plugins, "_group", plugins._group.__wrapped__)
    load = "a = LOAD 'data' USING sizes() AS (n: long);"
    assert rows(f"{load} b = FOREACH (GROUP a ALL) GENERATE total(twice(a.n));") == [(6,)]
    assert "failed to load" in rejection(f"{load} b = FOREACH a GENERATE lost(n);").message


def test_the_magic_in_ipython():
    cells = [
        "%load_ext mrflow\nsales = [{'n': 1}, {'n': 5}]\nleast = 2",
        "def half(n: int) -> float: return n / 2",
        "%%mrflow\nbig = FILTER sales BY n >= $least;",
        "%%mrflow found workers=0\nr = FOREACH big GENERATE half(n);",
        "print(found.rows())",
        "%%mrflow\nDUMP absent;",
    ]
    program = f"""from IPython import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor")
for cell in {cells!r}: shell.run_cell(cell)"""
    variables = os.environ | {"IPYTHONDIR": "ipython"}
    out = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert "(1 row)" in out and "[(2.5,)]" in out
    assert "there is no relation `absent`" in out and len(out.splitlines()) < 15
