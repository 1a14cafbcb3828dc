"""The manual stays true: its examples run, and its links lead somewhere."""

import re
import shutil

import polars as pl
import pytest

from benchmarks.chart import chart
from tests.support.oracle import agree
from tests.support.pages import matches, run_page
from tests.support.scripts import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_give_what_the_page_says(page, folder):
    for name in ("examples", "docs"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "README.md", folder)
    run_page((ROOT / page).read_text(encoding="utf-8"))


def links_of(page):
    """Each as a file, and a heading or else nothing."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "examples/README.md"])
def test_links_lead_to_files_and_headings(page):
    for file, anchor in links_of(ROOT / page):
        assert file.exists()
        assert not anchor or anchor in anchors_of(file)


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links_of(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} <= listed


@pytest.mark.parametrize(
    "page",
    [
        "```mrf\nDUMP (VALUES (1) AS (n));\n```\n```output\nn\n2\n```\n",
        "```mrf\nDUMP absent;\n```\n",
        "```python\nprint(1)\n```\n```error\n1\n```\n",
        "```console\n$ mrflow check absent.mrf\n...\n```\n",
    ],
)
def test_a_wrong_example_is_noticed(page, folder):
    with pytest.raises(AssertionError):
        run_page(page)


def test_dots_stand_for_text_or_for_lines():
    assert matches("a ... s\n...\nz\n", "a 1.5 s\nb\nc\nz\n")
    assert not matches("a ... s\nz\n", "a 1.5 s\nb s\nz\n")


IDIOMS = re.findall(r"(?m)^\| `(SELECT .*)` \| `(.*)` \|$", (ROOT / "docs/sql.md").read_text())


@pytest.mark.parametrize(("sql", "script"), IDIOMS)
def test_an_idiom_means_what_its_sql_does(sql, script):
    hits = [("ann", "/a", 100, 1), ("ann", "/b/c", 500, 2), ("bob", "/a", None, 3)]
    h = pl.DataFrame([*hits, ("bob", "/a", 450, 1)], ["name", "url", "ms", "day"], orient="row")
    u = pl.DataFrame({"who": ["ann", "cy"], "city": ["Oslo", "Rome"]})
    agree(f"{script};", sql, {"h": h, "u": u}, {})


def test_the_chart_shows_the_figures_of_the_benchmarks_page():
    assert (ROOT / "docs/speed.svg").read_text() == chart()
