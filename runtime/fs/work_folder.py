"""Where in a run's work folder attempts put the files that the driver looks for."""

from mrflow.runtime.fs import storage


def shuffle_folder(work: str) -> str:
    return storage.join(work, "shuffle")


def bad_records_file(work: str, attempt: str) -> str:
    return storage.join(work, "bad", attempt)


def attempt_of(path: str) -> str:
    """The attempt that wrote a file, whose name came from `Context.file_name`."""
    return storage.name(path).rpartition("-")[0]
