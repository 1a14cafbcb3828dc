"""`mrflow runs`, `mrflow report` and `mrflow clean`."""

from __future__ import annotations

import sys
import time

import click

from mrflow.display.text import columns, counted, duration, one_line, say
from mrflow.runtime.driver import history
from mrflow.runtime.events.log import read_log
from mrflow.runtime.fs.storage import redacted
from mrflow.session.files import check_is_page, check_writable, write_file
from mrflow.stats.history import History
from mrflow.status.page import page
from mrflow.status.timeline import film


def list_runs(work_dir: str | None) -> None:
    rows = [
        (
            run.id,
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.started)),
            "" if run.ended is None else duration(run.ended - run.started),
            run.status,
            run.script,
        )
        for run in history.past_runs(work_dir)
    ]
    if not rows:
        say("there are no past runs")
        return
    for line in columns([("run", "started", "took", "status", "script"), *rows]):
        click.echo(line.encode(errors="backslashreplace"))


def write_report(prefix: str | None, file: str | None, work_dir: str | None) -> None:
    """Without a file, a pipe gets the page itself, and a terminal the name of a new file."""
    run = history.find_run(prefix, work_dir)
    content = page(film(History(read_log(run.log)), run.status, time.time()))
    if file == "-" or (file is None and not sys.stdout.isatty()):
        click.echo(content, nl=False)
        return
    file = file or f"mrflow-{run.id}.html"
    check_writable("--output", file)
    check_is_page("--output", file)
    write_file("--output", file, content)
    say(f"wrote {one_line(redacted(file))} ({one_line(run.script)}, {run.status})")


def clean_up(work_dir: str | None) -> None:
    removed = history.clean(work_dir)
    for run in removed:
        say(f"removed {one_line(run.work)} ({one_line(run.script)}, {run.status})")
    say(f"cleaned up after {counted(len(removed), 'run')}")
