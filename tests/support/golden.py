"""Golden files: inputs, a script and what it must give, in one file.

After any `#` comments, the file is sections, each under a line that starts with `--- `:

    file NAME           an input
    parquet NAME        an input, written here as CSV
    options             flags of `mrflow run`
    script
    as if large         has no text; the rules that are meant for large inputs apply
    unchanged by RULE   has no text; the jobs must be the same with that rule off
    also with workers   has no text; the answers must match with worker processes too

The others are answers. `pytest --regenerate` writes them under their headings, for review:

    plan                the optimized plan
    plan after RULE     the plan once that rule has last run
    jobs
    jobs without RULE   which must differ from the jobs with it
    rows                standard output
    rows in any order   the same, with the lines after a CSV header sorted
    stored PATH         a file, or the parts of a folder joined
    error               standard error of a run that fails or is rejected

Rows, stored files and failures must also match with the optimizer off and with tiny splits.
"""

import re
import shlex
import tempfile
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from mrflow.cli.commands import run as run_command
from mrflow.cli.flags import script_and_options
from mrflow.runtime.core.thresholds import thresholds
from mrflow.session.preparation import plans_of, prepare, tuning_of
from tests.support.scripts import run_cli, write

_HEADING = re.compile(r"^--- (.*)\n", re.MULTILINE)
_GIVEN = re.compile(r"(file|parquet|unchanged by) .+|options|script|as if large|also with workers")
_OF_THE_PLAN = re.compile(r"plan|plan after \w+|jobs|jobs without \w+")
_OF_THE_RUN = re.compile(r"rows|rows in any order|stored .+|error")
_NOTE = re.compile(r"\n *# .*")
_WAYS = {
    "as it is": ["--workers", "0"],
    "with the optimizer off": ["--workers", "0", "--no-optimize"],
    "with tiny splits": ["--workers", "0", "--split-size", "7B"],
    "with workers": ["--workers", "2", "--split-size", "16B"],
}


class Golden:
    def __init__(self, text):
        self.comment, *parts = _HEADING.split(text if text.endswith("\n") else text + "\n")
        self.sections = dict(zip(parts[::2], parts[1::2], strict=True))
        assert len(self.sections) * 2 == len(parts), "a heading stands twice"
        for heading in self.sections:
            known = (kind.fullmatch(heading) for kind in (_GIVEN, _OF_THE_PLAN, _OF_THE_RUN))
            assert any(known), f"unknown section `--- {heading}`"
        assert not all(map(_GIVEN.fullmatch, self.sections)), "there is no answer to check"
        flags = shlex.split(self.sections.get("options", ""))
        self._pig = "--pig" in flags
        self._script = "script.pig" if self._pig else "script.mrf"
        self._arguments = [*flags, self._script]

    def __str__(self):
        return self.comment + "".join(f"--- {h}\n{text}" for h, text in self.sections.items())

    def regenerate(self):
        self.sections |= self._planned() | self._ran("as it is")

    def check(self):
        self._compare(self._planned(), "in planning")
        for way in _WAYS:
            if way != "with workers" or "also with workers" in self.sections:
                answers = self._ran(way)
                if way != "as it is":  # Which of several faults is met first may differ.
                    answers.pop("error", None)
                self._compare(answers, way)

    def _compare(self, answers, way):
        for heading, text in answers.items():
            expected = self.sections[heading].splitlines()
            changes = unified_diff(expected, text.splitlines(), "expected", "found", lineterm="")
            message = "\n".join([f"`--- {heading}` differs {way}", *changes])
            assert text == self.sections[heading], message

    @contextmanager
    def _laid_out(self):
        large = mock.patch.multiple(thresholds, costed_bytes=0, value_repeats=1)
        with (
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
            large if "as if large" in self.sections else nullcontext(),
        ):
            files = {h[5:]: text for h, text in self.sections.items() if h.startswith("file ")}
            write(files | {self._script: self.sections["script"]})
            for heading, text in self.sections.items():
                if heading.startswith("parquet "):
                    pl.read_csv(text.encode()).write_parquet(heading.removeprefix("parquet "))
            yield

    def _planned(self):
        headings = list(filter(_OF_THE_PLAN.fullmatch, self.sections))
        if not headings:
            return {}
        answers = {}
        with self._laid_out():
            flags = run_command.make_context("run", list(self._arguments)).params
            del flags["watch"]
            source, options = script_and_options(flags)
            for plan in plans_of(prepare(source, options)):
                stages = _stages_of_planning(plan, tuning_of(options))
                stages |= self._without_rules(plan, tuning_of(options), stages["jobs"])
                for heading, value in stages.items():
                    answers[heading] = answers.get(heading, "") + f"{value}".rstrip("\n") + "\n"
        assert set(headings) <= set(answers), f"only these can be given: {', '.join(answers)}"
        return {heading: answers[heading] for heading in headings}

    def _without_rules(self, plan, tuning, jobs):
        from mrflow.planner.compiler import compile_plan

        found = {}
        for heading in self.sections:
            if named := re.fullmatch(r"(jobs without|unchanged by) (\w+)", heading):
                found[heading] = compile_plan(plan, replace(tuning, disabled={named[2]}))
                same = _NOTE.sub("", str(found[heading])) == _NOTE.sub("", str(jobs))
                assert same == (named[1] == "unchanged by"), f"`--- {heading}` is untrue:\n{jobs}"
        return found

    def _ran(self, way):
        headings = list(filter(_OF_THE_RUN.fullmatch, self.sections))
        if not headings:
            return {}
        with self._laid_out():
            result = run_cli("run", "--quiet", *_WAYS[way], *self._arguments)
            expected = (1, 3) if "error" in headings else (0,)
            assert result.code in expected, f"exit code {result.code} {way}\n{result.err}"
            return {heading: self._answer(heading, result) for heading in headings}

    def _answer(self, heading, result):
        if heading == "rows in any order":
            lines, header = result.out.splitlines(keepends=True), 0 if self._pig else 1
            return "".join(lines[:header] + sorted(lines[header:]))
        if heading.startswith("stored "):
            path = Path(heading.removeprefix("stored "))
            files = sorted(path.rglob("part-*")) if path.is_dir() else [path]
            return "".join(file.read_text(encoding="utf-8") for file in files)
        return result.out if heading == "rows" else result.err


def _stages_of_planning(plan, tuning):
    # Late, so that tests of the parts below run whatever state the planner is in.
    from mrflow.planner.compiler import compile_plan
    from mrflow.planner.optimizer import optimize

    stages = {}
    optimized = optimize(
        plan, tuning, lambda rule, plan: stages.update({f"plan after {rule}": plan})
    )
    return stages | {"plan": optimized, "jobs": compile_plan(plan, tuning)}


class GoldenFile(pytest.File):
    def collect(self):
        yield GoldenTest.from_parent(self, name=self.path.stem)


class GoldenTest(pytest.Item):
    def runtest(self):
        golden = Golden(self.path.read_text(encoding="utf-8"))
        if self.config.getoption("regenerate"):
            golden.regenerate()
            self.path.write_text(str(golden), encoding="utf-8")
        golden.check()

    def reportinfo(self):
        return self.path, 0, self.path.name

    def repr_failure(self, excinfo):
        if excinfo.errisinstance(AssertionError) and excinfo.traceback[-1].path == Path(__file__):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style="short")
