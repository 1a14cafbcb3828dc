"""Installed outside the checkout, from a wheel built from a git URL, the examples and the API work.

Nothing is downloaded: each new environment borrows the dependencies of the one that runs the tests.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.scripts import ROOT

SOURCES = ("grammar", "planner", "runtime", "mrflow")
OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
PROGRAM = """
import mrflow
script = "s = FOREACH (GROUP t ALL) GENERATE SUM(t.n);"
print(mrflow.query(script, inputs={"t": [{"n": 1}, {"n": 2}]}, workers=1).rows(), mrflow.__file__)
"""


def output_of(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_"))}
    environment["CFLAGS"] = "-O0 -g0"  # Compiles in a third of the time.
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """A commit of the files as they are now, less whatever .gitignore hides."""
    copy = tmp_path / "repository"
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, symlinks=True)
    for name in ("pyproject.toml", "setup.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0")
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "Copy"]):
        output_of("git", *arguments, cwd=copy)
    return copy


def test_an_installed_mrflow_works(repository, tmp_path):
    home, user = tmp_path / "environment", tmp_path / "user"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/python*/site-packages")
    # A folder that a .pth file names is searched, but its own .pth files are not run.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, command = home / "bin/python", home / "bin/mrflow"
    url = f"git+{repository.as_uri()}"
    output_of(sys.executable, "-m", "pip", "wheel", *OFFLINE, url, cwd=tmp_path)
    (package,) = tmp_path.glob("*.whl")
    install = ("install", *OFFLINE, "--no-compile", "--ignore-installed", package)
    output_of(python, "-m", "pip", *install, cwd=tmp_path)

    expected = {
        str(file.relative_to(repository)).removeprefix("mrflow/")
        for name in SOURCES
        for file in (repository / name).rglob("*")
        if file.is_file() and file.suffix not in (".pyc", ".so") and not file.name.startswith(".")
    }
    assert {name for name in expected if not (packages / "mrflow" / name).exists()} == set()
    shutil.rmtree(repository)

    shutil.copytree(ROOT / "examples", user / "examples")
    (user / "words.txt").write_text("to be or not\nto BE\n")
    (user / "runtime.py").write_text("raise SystemExit('the package must not import this')")
    counts = output_of(command, "run", "examples/word_count.mrf", "-p", "docs=*.txt", cwd=user)
    assert sorted(counts.splitlines()) == ["be,2", "not,1", "or,1", "to,2", "word,n"]
    incomes = output_of(command, "run", "examples/average_income.mrf", cwd=user)
    assert incomes.startswith("city,income\n") and "\nAustin,76000" in incomes
    assert output_of(python, "-c", PROGRAM, cwd=user).startswith(f"[(3,)] {packages}")
