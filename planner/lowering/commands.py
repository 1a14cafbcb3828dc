"""SET and the file commands in, settings and actions out. Nothing is carried out here."""

from __future__ import annotations

import os
import re
from zoneinfo import ZoneInfo

from mrflow.grammar import syntax
from mrflow.grammar.diagnostics import reject, suggestion
from mrflow.planner.lowering import actions
from mrflow.planner.lowering.context import Context
from mrflow.planner.lowering.shuffles import MOST_REDUCERS
from mrflow.runtime.fs import storage

_ZONE = "pig.datetime.default.tz"
_PARALLEL = "default_parallel"
_ANY = 10**9
# For each command, the least and the most paths that it takes.
_PATHS = {
    "cat": (1, _ANY),
    "cd": (0, 1),
    "cp": (2, _ANY),
    "get": (1, _ANY),
    "getmerge": (2, 2),
    "ls": (0, _ANY),
    "lsr": (0, _ANY),
    "mkdir": (1, _ANY),
    "mv": (2, _ANY),
    "put": (1, _ANY),
    "pwd": (0, 0),
    "rm": (1, _ANY),
    "rmdir": (1, _ANY),
    "rmf": (1, _ANY),
    "test": (1, 1),
    "text": (1, _ANY),
    "touchz": (1, _ANY),
}
_SYNONYMS = {
    "copyfromlocal": "put",
    "copytolocal": "get",
    "movefromlocal": "mv",
    "rmr": "rm",
    "touch": "touchz",
}
# The flags of `fs`, in lower case, that are obeyed or that change nothing here.
_FLAGS = {
    "cp": ("-f", "-p"),
    "get": ("-f", "-p"),
    "ls": ("-h", "-r"),
    "mkdir": ("-p",),
    "put": ("-f", "-p"),
    "rm": ("-r", "-f", "-skiptrash"),
    "test": ("-e",),
}
_ONLY_FOR_HDFS = ("-chgrp", "-chmod", "-chown", "-expunge", "-setrep")


def set_(context: Context, written: syntax.Set) -> None:
    if written.key == _PARALLEL:
        digits = written.value.isascii() and written.value.isdigit() and len(written.value) < 9
        if not (digits and 1 <= int(written.value) <= MOST_REDUCERS):
            raise reject("bad-setting", f"{_PARALLEL} takes 1 to {MOST_REDUCERS:,}", written.span)
        context.default_parallel = int(written.value)
    elif written.key == _ZONE:
        try:
            context.zone = ZoneInfo(_zone_name(written.value)).key
        except (KeyError, ValueError, OSError):
            message = f"there is no time zone '{written.value}'"
            raise reject(
                "bad-setting", message, written.span, "name one, as in 'Asia/Tokyo'"
            ) from None
    elif context.pig:  # Nearly all of these are for Hadoop.
        context.properties[written.key] = written.value
    elif written.key not in ("job.name", "cache"):
        hint = suggestion(written.key, (_PARALLEL, _ZONE, "cache"))
        context.warn("unknown-setting", f"`{written.key}` has no effect", written.span, hint)


def _zone_name(text: str) -> str:
    """An offset of whole hours has a name in the zone database, with its sign reversed."""
    if offset := re.fullmatch(r"([+-])(\d\d):?00", text):
        return f"Etc/GMT{-int(offset[1] + offset[2]):+d}"
    return text


def file_command(context: Context, written: syntax.FileCommand) -> None:
    if written.command == "fs" and "".join(written.arguments[:1]).lower() in _ONLY_FOR_HDFS:
        message = f"`fs {written.arguments[0]}` is for HDFS, and is ignored"
        context.warn("command-ignored", message, written.span)
        return
    command, forced, paths = _plain(written)
    least, most = _PATHS["rm" if command == "unlink" else command]
    if not least <= len(paths) <= most:
        wanted = f"at least {least}" if len(paths) < least else f"at most {most}"
        raise reject("bad-command", f"`{command}` takes {wanted} path(s)", written.span)
    if any(not path or "\0" in path for path in paths):
        raise reject("bad-path", "one of these paths is empty, or holds a NUL", written.span)
    schedule = context.schedule
    here = schedule.folder or os.curdir
    paths = [schedule.resolve(path) for path in paths]
    if command in ("put", "get"):
        *sources, target = paths if len(paths) > 1 else [*paths, here]
        sources = [each for each in sources if _travels(context, written, each, target)]
        if not sources:
            schedule.flush()
            return
        command, paths = "cp", [*sources, target]
    if command == "cd":
        schedule.folder = storage.absolute(paths[0]) if paths else None
    command += "f" * forced
    schedule.command(actions.FileCommand(command, tuple(paths or [here]), context.here))


def _travels(context: Context, written: syntax.FileCommand, source: str, target: str) -> bool:
    """What a cluster copies between HDFS and the local disk may here be in its place already."""
    path = storage.absolute(source)
    if storage.absolute(target) not in (path, storage.parent(path)):
        return True
    if context.schedule.has_removed(source):
        message = f"a command above would remove the only copy of '{source}'"
        hint = "HDFS and the local disk are one here, so take out both commands"
        raise reject("bad-command", message, written.span, hint)
    return False


def _plain(written: syntax.FileCommand) -> tuple[str, bool, list[str]]:
    """The one command that all of its spellings come to, whether it has `-f`, and its paths."""
    name, words = written.command, list(written.arguments)
    if name != "fs":
        return _SYNONYMS.get(name, name), False, words
    name = words.pop(0).lower().removeprefix("-") if words else ""
    command = _SYNONYMS.get(name, name)
    if command not in _PATHS:
        hint = f"it has {', '.join(f'-{each}' for each in sorted({*_PATHS, *_SYNONYMS}))}"
        raise reject("bad-command", f"`fs` has no command `-{name}`", written.span, hint)
    flags = set()
    while words and words[0].startswith("-"):
        if words[0].lower() not in _FLAGS.get(command, ()):
            raise reject("bad-command", f"`fs -{name}` has no flag `{words[0]}`", written.span)
        flags.add(words.pop(0).lower())
    if name == "rm" and "-r" not in flags:
        command = "unlink"
    elif name == "ls" and "-r" in flags:
        command = "lsr"
    return command, "-f" in flags, words
