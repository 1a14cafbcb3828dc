"""What the user may say about how a run is carried out."""

from typing import Any, NamedTuple

from mrflow.runtime.core.errors import UsageError

MOST_WORKERS = 1024


class Options(NamedTuple):
    """Sizes are in bytes. None leaves the choice to the run."""

    workers: int | None = None  # 0 runs every task in the calling process.
    memory: int | None = None  # For all of the run's processes on this machine.
    split_size: int | None = None
    work_dir: str | None = None  # The run makes a folder of its own in it.
    max_bad_records: int = 0
    bad_records: str | None = None  # A file to keep them in.
    task_timeout: float | None = None
    resume: bool = False
    overwrite: bool = False
    cluster: Any = None  # The address of a Dask scheduler, or a client of one.
    cache: str | None = None
    cache_size: int | None = None

    def check(self) -> None:
        for name, least in (
            ("workers", 0),
            ("max_bad_records", 0),
            ("memory", 1),
            ("split_size", 1),
        ):
            value = getattr(self, name)
            if value is None and name != "max_bad_records":
                continue
            if not isinstance(value, int) or isinstance(value, bool) or value < least:
                option = f"--{name.replace('_', '-')}"
                raise UsageError(f"{option} must be a whole number, {least} or more, not {value!r}")
        if self.workers is not None and self.workers > MOST_WORKERS:
            raise UsageError(f"--workers may be {MOST_WORKERS} at the most, not {self.workers}")
        if self.workers is not None and self.cluster is not None:
            raise UsageError(
                "--workers and --cluster do not go together",
                "a cluster runs one task on each thread of its Dask workers",
            )
        if (seconds := self.task_timeout) is not None:
            if not isinstance(seconds, int | float) or not seconds > 0:
                raise UsageError(f"--task-timeout must be more than 0 seconds, not {seconds!r}")
            if self.workers == 0:
                raise UsageError(
                    "--task-timeout cannot end a task that runs in the calling process",
                    "leave out --workers 0",
                )
