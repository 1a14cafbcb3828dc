"""The files that describe a run, such as that of `--stats`: checked before, written after."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from mrflow.errors import RunError, UsageError
from mrflow.runtime.fs import storage


class Clash(UsageError):
    """One of these files is also something else."""


def check_writable(option: str, name: str, script: Path | None = None) -> None:
    """Before the run, so that hours of work do not end in a slip of the pen."""
    if storage.is_url(name):
        return
    path = Path(name).absolute()
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if name == "-":
        raise UsageError(f"{option} takes a file", "standard output is /dev/stdout")
    if path.is_dir() or name.endswith("/"):
        raise UsageError(f"{option} takes a file, and `{name}` is a folder")
    if nearest == path and script is not None and path.samefile(script):
        raise UsageError(f"{option} would replace the script")
    if nearest == path and path.suffix in (".mrf", ".pig", ".py"):
        raise UsageError(f"{option} would replace the script `{name}`")
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        raise UsageError(f"{option} cannot write `{name}`", f"`{nearest}` does not allow it")


def check_is_page(option: str, name: str) -> None:
    """A report replaces only a web page, since a slip could name a script or its data."""
    if os.path.isfile(name) and os.path.getsize(name) and not name.endswith((".html", ".htm")):
        with open(name, "rb") as file:
            if not file.read(15).lower().startswith(b"<!doctype html"):
                hint = "name a new file, or one that ends in .html"
                raise UsageError(f"{option} would replace `{name}`, which is not a report", hint)


def check_apart(files: Mapping[str, str], data: Iterable[str]) -> None:
    """`files` are by option, and `data` are the paths that the script loads and stores."""
    if not files:
        return
    taken = {_real(path): "a file of the script's data" for path in data}
    for option, name in files.items():
        path = _real(name)
        if path in taken and (os.path.isfile(name) or not os.path.exists(name)):
            raise Clash(f"{option} would replace `{name}`, which is {taken[path]}")
        taken[path] = f"the file of {option}"


def _real(path: str) -> str:
    return (
        path if storage.is_url(path) or "\0" in path else os.path.realpath(os.path.expanduser(path))
    )


def write_file(option: str, name: str, content: bytes) -> None:
    try:
        with storage.open_write(name) as file:
            file.write(content)
    except OSError as error:
        cause = storage.redacted(f"{name}: {error.strerror or error}")
        raise RunError(f"the run is over, but {option} cannot write {cause}") from error
