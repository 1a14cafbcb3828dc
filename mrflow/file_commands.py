"""Carries out a script's file commands and `sh`, on local paths and URLs alike."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from mrflow.planner.lowering.actions import Explain, FileCommand, Shell
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.compression import decompressed, split_codec
from mrflow.runtime.fs.listing import expand
from mrflow.runtime.fs.storage import Entry
from mrflow.runtime.operators.stream import ending


def perform(action: FileCommand | Shell, out: BinaryIO) -> None:
    """What the command prints goes to `out`. Raises `RunError`."""
    name = "sh" if isinstance(action, Shell) else _SPELLED.get(action.command, action.command)
    with _blamed_on(f"{action.site}: {name}"):
        if isinstance(action, Shell):
            _shell(action, out)
        else:
            _COMMANDS[action.command](action.arguments, out)


def written_by(action: FileCommand) -> Sequence[str]:
    """The paths at or below which it may change something."""
    if action.command in ("cat", "text", "ls", "lsr", "test", "cd", "pwd"):
        return ()
    return action.arguments[-1:] if action.command in ("cp", "cpf") else action.arguments


def save_plan(action: Explain, text: str) -> None:
    """For EXPLAIN's `-out`, which names a file, or a folder to put one in."""
    assert action.out is not None
    with _blamed_on(f"{action.site}: explain"):
        entry = storage.stat(path := storage.absolute(action.out))
        if entry is not None and entry.is_folder:
            path = storage.join(path, "plan.dot" if action.style == "dot" else "plan.txt")
        storage.write_bytes(path, text.encode())


@contextmanager
def _blamed_on(place: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except RunError as error:
        message = storage.redacted(error.message)
        raise RunError(f"{place}: {message}", error.hint) from None
    except OSError as error:
        cause = f"'{error.filename}': {error.strerror}" if error.filename else str(error)
        raise RunError(f"{place}: {storage.redacted(cause)}") from None


def _shell(action: Shell, out: BinaryIO) -> None:
    command = ["/bin/sh", "-c", action.command]
    # It gets no input, since the script's own may be waiting there for a LOAD.
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=action.folder, bufsize=0
    ) as process:
        assert process.stdout is not None
        try:
            shutil.copyfileobj(process.stdout, out)
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise RunError(f"`{action.command.strip()}` {ending(process.returncode)}")


def _existing(patterns: Sequence[str]) -> list[Entry]:
    found = []
    for pattern in patterns:
        if not (entries := expand(pattern)):
            raise RunError(f"there is no file or folder '{pattern}'")
        found += sorted(entries)
    return found


def _files(patterns: Sequence[str]) -> Iterator[Entry]:
    """A folder stands for the files in it, but for markers such as `_SUCCESS`."""
    for entry in _existing(patterns):
        inside = sorted(storage.children(entry.path)) if entry.is_folder else [entry]
        for each in inside:
            if each is entry or not (each.is_folder or storage.name(each.path)[0] in "._"):
                yield each


def _cat(paths: Sequence[str], out: BinaryIO) -> None:
    for file in _files(paths):
        with storage.open_read(file.path) as stream:
            shutil.copyfileobj(stream, out)


def _text(paths: Sequence[str], out: BinaryIO) -> None:
    for file in _files(paths):
        codec = split_codec(file.path)[1]
        with storage.open_read(file.path) as stream:
            shutil.copyfileobj(decompressed(stream, codec, file.path) if codec else stream, out)


def _getmerge(paths: Sequence[str], out: BinaryIO) -> None:
    sources = [file.path for file in _files(paths[:1])]
    with storage.open_write(_vacant(paths[1])) as target:
        _cat(sources, target)


def _ls(paths: Sequence[str], out: BinaryIO, below: bool = False) -> None:
    for entry in _existing(paths):
        pending = sorted(storage.children(entry.path))[::-1] if entry.is_folder else [entry]
        while pending:
            each = pending.pop()
            if below and each.is_folder and not os.path.islink(each.path):
                pending += sorted(storage.children(each.path))[::-1]
            size = "<dir>" if each.is_folder else each.size
            out.write(os.fsencode(f"{storage.redacted(storage.absolute(each.path))}\t{size}\n"))


def _test(paths: Sequence[str], out: BinaryIO) -> None:
    _existing(paths)


def _cd(paths: Sequence[str], out: BinaryIO) -> None:
    """Later paths were resolved as the script was planned, so there is only the folder to check."""
    entry = storage.stat(storage.absolute(paths[0]))
    if entry is None or not entry.is_folder:
        raise RunError(f"there is no folder '{paths[0]}'")


def _pwd(paths: Sequence[str], out: BinaryIO) -> None:
    out.write(os.fsencode(f"{storage.redacted(storage.absolute(paths[0]))}\n"))


def _mkdir(paths: Sequence[str], out: BinaryIO) -> None:
    for path in paths:
        storage.make_folder(storage.absolute(path))


def _touchz(paths: Sequence[str], out: BinaryIO) -> None:
    for path in map(storage.absolute, paths):
        entry = storage.stat(path)
        if entry is None or entry.size or entry.is_folder:
            storage.write_bytes(_vacant(path), b"")


def _vacant(path: str) -> str:
    if storage.stat(path := storage.absolute(path)):
        raise RunError(f"'{path}' exists already", "remove it first, with rmf")
    return path


def _moves(paths: Sequence[str], forced: bool = False) -> list[tuple[Entry, str]]:
    """Each source, and where it goes: into the target if that is a folder."""
    sources, target = _existing(paths[:-1]), storage.absolute(paths[-1])
    folder = storage.stat(target)
    if folder is not None and folder.is_folder:
        found = [(each, storage.join(target, storage.name(each.path))) for each in sources]
    elif len(sources) > 1:
        raise RunError(f"'{paths[-1]}' has to be a folder, to take several files")
    else:
        found = [(sources[0], target)]
    if len({destination for _, destination in found}) < len(found):
        raise RunError(f"several of these would have the same name in '{paths[-1]}'")
    for source, destination in found:
        if not forced:
            _vacant(destination)
        if f"{destination}/".startswith(f"{storage.absolute(source.path)}/"):
            raise RunError(f"'{source.path}' cannot go into itself")
    return found


def _cp(paths: Sequence[str], out: BinaryIO, forced: bool = False) -> None:
    pending = _moves(paths, forced)
    while pending:
        source, target = pending.pop()
        if source.is_folder:
            storage.make_folder(target)
            inside = storage.children(source.path)
            pending += [(each, storage.join(target, storage.name(each.path))) for each in inside]
        elif os.path.realpath(source.path) == os.path.realpath(target):
            raise RunError(f"'{source.path}' and '{target}' are the same file")
        else:
            storage.copy(source.path, target)


def _mv(paths: Sequence[str], out: BinaryIO) -> None:
    for source, target in _moves(paths):
        storage.rename(_removable(source), target)


def _removable(entry: Entry) -> str:
    """An empty parameter easily turns `rmf $out/` into the end of everything."""
    path = storage.absolute(entry.path)
    if storage.is_url(path):
        if "/" not in path.partition("://")[2]:
            raise RunError(f"'{entry.path}' is a whole bucket or host, and is left alone")
    elif not os.path.islink(path):
        real = os.path.realpath(path)
        for what, kept in (("current", os.getcwd()), ("home", os.path.expanduser("~"))):
            if os.path.commonpath([real, os.path.realpath(kept)]) == real:
                raise RunError(f"'{entry.path}' holds the {what} folder, and is left alone")
    return path


def _rmdir(paths: Sequence[str], out: BinaryIO) -> None:
    for entry in _existing(paths):
        if not entry.is_folder or list(storage.children(entry.path)):
            raise RunError(f"'{entry.path}' is not an empty folder")
        storage.remove(_removable(entry))


def _remover(folders: bool, missing: bool) -> Callable[[Sequence[str], BinaryIO], None]:
    def remove(paths: Sequence[str], out: BinaryIO) -> None:
        entries = [e for path in paths for e in expand(path)] if missing else _existing(paths)
        for entry in entries:
            if entry.is_folder and not folders:
                raise RunError(f"'{entry.path}' is a folder", "add -r to remove it")
        for path in [_removable(entry) for entry in entries]:
            storage.remove(path)

    return remove


_SPELLED = {"cpf": "fs -cp -f", "unlink": "fs -rm", "unlinkf": "fs -rm -f"}
_COMMANDS: dict[str, Callable[[Sequence[str], BinaryIO], None]] = {
    "cat": _cat,
    "cd": _cd,
    "cp": _cp,
    "cpf": partial(_cp, forced=True),
    "getmerge": _getmerge,
    "ls": _ls,
    "lsr": partial(_ls, below=True),
    "mkdir": _mkdir,
    "mv": _mv,
    "pwd": _pwd,
    "rm": _remover(folders=True, missing=False),
    "rmdir": _rmdir,
    "rmf": _remover(folders=True, missing=True),
    "test": _test,
    "text": _text,
    "touchz": _touchz,
    "unlink": _remover(folders=False, missing=False),
    "unlinkf": _remover(folders=False, missing=True),
}
