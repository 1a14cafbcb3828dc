"""Workers that are unfit, crash, hang or leave, and a store that falters."""

import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
import pytest

import mrflow
from mrflow.runtime.events.types import AttemptEnded, ProgramStarted
from tests.cluster.servers import HUB, S3_PORT, SCHEDULER, listening, until
from tests.faults import rig
from tests.support.scripts import COMMAND, ROOT, rows, run, run_cli, write

TRIVIAL = "a = VALUES (1) AS (n); STORE a INTO 'out.csv';"


@pytest.fixture
def job(cluster, folder):
    """Runs the job that the local faults are tried on. Afterwards the cluster is as it was."""
    rig.lay_out()
    before = set(cluster.nthreads())
    yield lambda *flags: run_cli("run", "job.mrf", *rig.OPTIONS, "--cluster", SCHEDULER, *flags)
    assert set(cluster.nthreads()) == before
    until(lambda: not any(cluster.processing().values()))


def test_a_work_folder_that_workers_cannot_see_is_refused_before_any_work(cluster, folder):
    write({"old": "kept"})
    with pytest.raises(mrflow.Error, match=r"worker tcp://.* cannot use the work folder memory://"):
        run(f"rmf old; {TRIVIAL}", cluster=cluster, workers=None, work_dir="memory://work")
    assert [path.name for path in folder.iterdir()] == ["old"]


def test_workers_whose_hashes_differ_are_refused(cluster, folder, monkeypatch):
    from mrflow.runtime.executors.cluster import executor

    ours = executor.versions() | {"the hash function": "another"}
    monkeypatch.setattr(executor, "versions", lambda: ours)
    with pytest.raises(mrflow.RunError, match=r"is refused: the hash function is \w+ there"):
        run(TRIVIAL, cluster=cluster, workers=None)


def test_a_record_that_crashes_its_process_is_a_bad_record(job):
    rig.set_trap("map", 13, "crash", times=9)
    assert job("--max-bad-records", 1).code == 0
    assert rig.output() == ["0,180", "1,177", "2,200", "3,210"]
    assert rig.stats()["bad_records"] == 1


def test_the_loser_of_a_backup_is_ended(job):
    rig.set_trap("reduce", 2, "sleep_with_the_gil")
    rig.assert_right(job())
    assert rig.stats()["tasks"]["backup"] >= 1
    assert not psutil.pid_exists(int(Path("sprung/reduce-2").read_text()))


def test_a_timeout_says_where_the_task_hung(job):
    rig.set_trap("map", 5, "sleep")
    rig.assert_right(job("--task-timeout", 1.5))
    assert any("in _sleep" in (event.error or "") for event in rig.events(AttemptEnded))


def test_memory_follows_the_limit_of_the_workers(job):
    rig.assert_right(job())
    settings = rig.events(ProgramStarted)[0].settings
    assert 1e9 < settings["memory"] + settings["reserve"] < 2e9 * 2 / 3
    assert settings["slots"] == 2


def test_a_path_that_only_the_driver_has_is_named(servers, cluster, remote, folder):
    write({"in.csv": "n\n1\n"})
    address, enter, _ = servers.host(folder)
    scheduler = servers.scheduler(8790)
    other = f"tcp://{HUB}:8790"
    worker = servers.worker("far", host=address, enter=enter, scheduler=other)
    until(lambda: listening(8790))
    with pytest.raises(mrflow.Error, match=r"(?s)on worker far: .*in\.csv.*every worker has"):
        rows("a = LOAD 'in.csv';", **remote | {"cluster": other})
    worker.kill()
    scheduler.kill()


def test_a_run_that_loses_its_scheduler_resumes_on_another(job, servers):
    scheduler, other = servers.scheduler(8791), f"tcp://{HUB}:8791"
    worker = servers.worker("orphan", scheduler=other)
    rig.set_trap("reduce", 3, "sleep")
    until(lambda: listening(8791))
    threading.Thread(target=lambda: rig.sprung("reduce", 3) and scheduler.kill()).start()
    result = run_cli("run", "job.mrf", *rig.OPTIONS, "--cluster", other)
    worker.kill()
    assert result.code == 1 and "lost the Dask scheduler" in result.err, result.err
    rig.assert_right(job("--resume"))
    assert rig.stats()["tasks"]["reused"] >= 4


def test_a_killed_driver_leaves_nothing_running_and_can_be_resumed(job):
    rig.set_trap("reduce", 3, "sleep")
    flags = (*rig.OPTIONS, "--cluster", SCHEDULER)
    with subprocess.Popen([*COMMAND, "run", "job.mrf", *flags]) as driver:
        sleeper = rig.sprung("reduce", 3)
        driver.kill()
    until(lambda: rig.is_gone(sleeper), seconds=50)
    rig.assert_right(job("--resume"))
    assert rig.stats()["tasks"]["reused"] >= 4


def test_a_newcomer_with_other_code_is_refused(job, servers, cluster, folder):
    other = folder / "other" / "mrflow"
    shutil.copytree(ROOT / "mrflow", other, ignore=shutil.ignore_patterns("__pycache__"))
    (other / "runtime" / "extra.py").write_text("# Another version.\n")
    rig.set_trap("map", 0, "sleep", times=9)
    started = []

    def join():
        rig.sprung("map", 0)
        started.append(servers.worker("other", PYTHONPATH=str(other.parent)))

    (thread := threading.Thread(target=join)).start()
    result = job()
    thread.join()
    started[0].kill()
    until(lambda: len(cluster.nthreads()) == 2)
    assert result.code == 1 and "is refused: mrflow is" in result.err


@contextmanager
def faltering_store(faults):
    """A proxy. It spoils every third GET with the next of these faults."""
    numbers = count()
    body = "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
    throttled = f"HTTP/1.1 503 Slow Down\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    def copy(source, target, cut):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data[:-10] if cut.is_set() else data)
                if cut.is_set():
                    target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HUB, S3_PORT)) as store, suppress(OSError):
                cut = threading.Event()
                threading.Thread(target=copy, args=(store, self.request, cut), daemon=True).start()
                while data := self.request.recv(1 << 16):
                    due = data.startswith(b"GET ") and faults and next(numbers) % 3 == 0
                    fault = faults.pop() if due else None
                    if fault in ("throttle", "drop"):
                        self.request.sendall(throttled if fault == "throttle" else b"")
                        break
                    if fault == "cut":
                        cut.set()
                    store.sendall(data)
                store.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_throttling_and_dropped_connections_are_outlasted(s3, url, monkeypatch):
    from fsspec.config import conf

    s3.pipe(f"{url}/in.csv", ("k\n" + "".join(f"{n % 2}\n" for n in range(4000))).encode())
    script = f"a = LOAD '{url}/in.csv'; b = FOREACH (GROUP a BY k) GENERATE group, COUNT(a);"
    faults = ["throttle", "drop", "cut"] * 2
    with faltering_store(faults) as endpoint:
        monkeypatch.setitem(conf, "s3", {"endpoint_url": endpoint})
        found = rows(script, work_dir=f"{url}/work", split_size="2kB")
    assert (sorted(found), faults) == ([(0, 2000), (1, 2000)], [])


def test_a_range_past_the_end_of_an_object_is_empty(s3, url):
    from mrflow.runtime.fs import storage

    s3.pipe(f"{url}/file", b"abc")
    assert [storage.read_range(f"{url}/file", at, 5) for at in (1, 3, 9)] == [b"bc", b"", b""]
