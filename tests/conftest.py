import atexit
import shutil
import tempfile

import pytest

from tests.support.golden import GoldenFile


def pytest_addoption(parser):
    parser.addoption("--regenerate", action="store_true", help="rewrite the golden answers")


def pytest_collect_file(parent, file_path):
    return GoldenFile.from_parent(parent, path=file_path) if file_path.suffix == ".golden" else None


def pytest_configure(config):
    """Work folders and the history of runs, those of subprocesses too, go when the tests end."""
    folder, patch = tempfile.mkdtemp(prefix="mrflow-tests-"), pytest.MonkeyPatch()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # After the runs' own handlers.
    config.add_cleanup(patch.undo)
    _keep_runs_in(folder, patch)


@pytest.fixture
def state(tmp_path_factory, monkeypatch):
    """A folder that holds the logs and work folders of this test's runs alone."""
    return _keep_runs_in(tmp_path_factory.mktemp("state"), monkeypatch)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder, which is also the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def _keep_runs_in(folder, patch):
    patch.setenv("MRFLOW_HOME", str(folder))
    patch.setenv("TMPDIR", str(folder))
    patch.setattr(tempfile, "tempdir", str(folder))
    return folder
