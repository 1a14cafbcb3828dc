"""The examples in the manual of release 0.1 keep working.

`manual/` has the examples of each page, without the text of `explain` and of summaries. They are
frozen: edit one only with a break that the changelog lists.
"""

import shutil
from functools import cache
from pathlib import Path

import pytest

from tests.support.pages import blocks_of, matches, run_page
from tests.support.scripts import ROOT

PAGES = sorted(Path(__file__).with_name("manual").glob("*.md"))


def examples_of(page):
    """Each is a list of blocks: a script or a file, then any output that is expected of it."""
    examples = []
    for block in blocks_of(page):
        if block.words in (["output"], ["error"]):
            examples[-1].append(block)
        else:
            examples.append([block])
    return examples


@cache
def current_examples():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    return [each for page in pages for each in examples_of(page.read_text(encoding="utf-8"))]


def is_current(example):
    """Whether today's manual has the same example, so that its own tests run it."""
    if (name := file_of(example)) and name.startswith("examples/"):
        return (ROOT / name).exists() and (ROOT / name).read_text("utf-8") == example[0].text
    return any(
        len(example) == len(other) and all(map(covers, example, other))
        for other in current_examples()
    )


def covers(old, new):
    if old.words != new.words:
        return False
    expects = old.words in (["console"], ["output"], ["error"])
    return old.text == new.text or (expects and matches(old.text, new.text))


def file_of(example):
    words = example[0].words
    return words[1].removeprefix("file=") if words[1:] and words[1].startswith("file=") else None


def only_prints(example):
    return example[0].words == ["mrf"] and "STORE" not in example[0].text


def left_to_run(examples, is_current):
    """Those that are gone or read a changed file, and the earlier ones that set their scene."""
    stale, changed_file = [], False
    for example in examples:
        changed = not is_current(example)
        changed_file |= changed and file_of(example) is not None
        stale.append(changed or changed_file)
    return [
        example
        for number, example in enumerate(examples)
        if stale[number] or (any(stale[number:]) and not only_prints(example))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_released_examples_still_work(page, folder, state):
    shutil.copy(ROOT / "README.md", folder)
    examples = left_to_run(examples_of(page.read_text(encoding="utf-8")), is_current)
    run_page("".join(f"```{' '.join(b.words)}\n{b.text}```\n" for each in examples for b in each))


def test_an_example_is_run_once_the_manual_drops_or_changes_it():
    data, shown, stored, dropped, last = examples = examples_of(
        "```csv file=a.csv\nn\n```\n```mrf\nDUMP a;\n```\n```mrf\nSTORE a INTO 'b';\n```\n"
        "```mrf\nDUMP b;\n```\n```output\nn\n```\n```mrf\nDUMP c;\n```\n"
    )
    assert left_to_run(examples, lambda each: True) == []
    assert left_to_run(examples, lambda each: each is not dropped) == [data, stored, dropped]
    assert left_to_run(examples, lambda each: each is not data) == examples
    assert not any(map(is_current, (data, shown, last)))
