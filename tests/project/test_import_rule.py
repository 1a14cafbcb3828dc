"""Which folder may import which, and what a worker must never load."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "grammar": {"grammar"},
    "runtime": {"runtime"},
    "planner": {"grammar", "runtime", "planner"},
}


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import, which this test cannot follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_the_folders_below_it(folder):
    allowed = tuple(f"mrflow.{name}." for name in MAY_IMPORT[folder])
    strays = [
        f"{file.relative_to(ROOT)} imports {module}"
        for file in (ROOT / folder).rglob("*.py")
        for module in imported_modules(file)
        if module.split(".")[0] == "mrflow" and not f"{module}.".startswith(allowed)
    ]
    assert strays == []


def packages_loaded_by(statement):
    program = f"import sys; {statement}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.split(".")[0] for name in done.stdout.split()}


def test_importing_the_package_loads_no_library():
    assert not packages_loaded_by("import mrflow") & {"polars", "lark", "networkx", "click", "rich"}


def test_workers_can_be_started_before_polars_is_imported():
    modules = "mrflow.cli.commands, mrflow.cli.running, mrflow.session.forecast, mrflow.api"
    assert "polars" not in packages_loaded_by(f"import {modules}, mrflow.grammar.parser")


def test_a_plain_run_loads_nothing_that_only_observes():
    script = "mrflow.cli.exit_code_of(['run', '-c', 'DUMP (VALUES (1) AS (n));'])"
    observers = ("mrflow.status", "mrflow.planner.complexity", "mrflow.planner.explain")
    check = f"assert not any(name.startswith({observers}) for name in sys.modules)"
    assert not packages_loaded_by(f"import mrflow.cli; {script}; {check}") & {"apprise", "http"}


def test_a_task_needs_no_library_of_the_planner_or_the_command_line():
    loaded = packages_loaded_by("import mrflow.runtime.executors.task")
    assert not loaded & {"lark", "networkx", "click", "rich"}
