"""Three hosts that share only S3. In each job one is killed, one is cut off and a fourth joins."""

import io
import time
from contextlib import redirect_stdout

import pytest

from mrflow.options import read_options
from mrflow.runtime.events.types import AttemptStarted, Notice, ProgramStarted
from mrflow.session.execution import Runner
from mrflow.session.preparation import Extras, source_of
from tests.cluster.servers import ip, until
from tests.examples.catalog import EXAMPLES, make_data
from tests.support.scripts import run

QUICK = {"tolerance": "0.02"}


class Havoc:
    """A listener, which strikes each worker as it is given a task."""

    def __init__(self, servers, client, hidden, job):
        self.names = {role: f"{job}-{role}" for role in ("killed", "cut", "steady", "late")}
        self.notices, self.processes, self._cables = [], {}, {}
        self._servers, self._client, self._hidden = servers, client, hidden
        self._within = ".r" if job == "pagerank" else ""  # The stages of its rounds.
        self._turns = dict.fromkeys(self.names.values(), 0)
        for role in ("killed", "cut", "steady"):
            self._start(role)

    def __call__(self, now, event):
        cut = self.names["cut"]
        match event:
            case ProgramStarted() if "late" not in self.processes:
                self._start("late")
            case Notice(text):
                self.notices.append(text)
                if text.startswith(f"lost worker {cut}"):
                    ip(f"link set dev {self._cables['cut']} up")
            case AttemptStarted(stage=stage, worker=worker) if self._within in stage:
                self._turns[worker] += 1
                if self._turns[worker] == 3 and worker == self.names["killed"]:
                    self.processes["killed"].kill()
                elif self._turns[worker] == 3 and worker == cut:
                    ip(f"link set dev {self._cables['cut']} down")
                elif self._turns[cut] >= 3 and f"worker {cut} has joined" not in self.notices:
                    time.sleep(0.5)  # The job must outlast the cut, however fast the machine is.

    def _start(self, role):
        address, enter, self._cables[role] = self._servers.host(self._hidden)
        name, private = self.names[role], {"TMPDIR": str(self._hidden)}
        self.processes[role] = self._servers.worker(name, host=address, enter=enter, **private)
        until(lambda: name in self._present())

    def _present(self):
        return {worker["name"] for worker in self._client.scheduler_info(-1)["workers"].values()}

    def close(self):
        for process in self.processes.values():
            process.kill()
        ip(f"link set dev {self._cables['cut']} up")
        until(lambda: not self._present())


@pytest.mark.parametrize(
    ("name", "scale", "split_size"), [("terasort", 40, "16kB"), ("pagerank", 40, "2kB")]
)
def test_a_job_survives(name, scale, split_size, servers, client, s3, url, tmp_path):
    example, data = EXAMPLES[name], make_data(tmp_path / "data", scale)
    s3.put(str(data), f"{url}/data", recursive=True)
    with redirect_stdout(io.StringIO()) as expected:
        run(example.script, params=example.params(data, tmp_path / "out") | QUICK)

    havoc = Havoc(servers, client, tmp_path, name)
    params = example.params(f"{url}/data", f"{url}/out") | QUICK
    options = {"cluster": client, "work_dir": f"{url}/work", "split_size": split_size}
    session = Runner(source_of(example.script), read_options(options | {"params": params}), [havoc])
    try:
        with redirect_stdout(io.StringIO()) as found:
            stats = session.run(Extras(), print).stats
    finally:
        havoc.close()

    wanted = example.answer(tmp_path / "out", expected.getvalue())
    assert example.answer(f"{url}/out", found.getvalue()) == wanted
    if name == "terasort":
        assert example.stored(f"{url}/out") == example.stored(tmp_path / "out")
    assert stats["workers"][havoc.names["late"]]["attempts"]["succeeded"]
    assert sorted(notice.partition(";")[0] for notice in havoc.notices) == [
        f"lost worker {name}-cut",
        f"lost worker {name}-killed",
        f"worker {name}-cut has joined",
        f"worker {name}-late has joined",
    ]
