"""`mrflow run --watch`: runs a script again whenever it, or anything that it reads, changes."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mrflow.display.text import say
from mrflow.errors import Error, ScriptError, UsageError
from mrflow.grammar import syntax
from mrflow.grammar.source import Source
from mrflow.grammar.syntax.names import nodes_in
from mrflow.options import Options
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.listing import is_pipe, list_files
from mrflow.session.preparation import parsed, source_of

_PAUSE_SECONDS = 0.25
_IDLE_SHARE = 10  # It pauses this many times as long as a look takes.


def watch(source: Source, options: Options, run: Callable[[Source, Options], None]) -> None:
    """Until Ctrl-C. A run that fails is reported, and the next change is waited for."""
    written: set[str] = set()  # The targets of the last run that succeeded.
    while True:
        paths, targets = _touched(source, options)
        before = _versions(paths)
        try:
            source = source if source.path is None else source_of(Path(source.name))
            own = bool(targets) and targets <= written
            run(source, replace(options, overwrite=options.overwrite or own))
            options, written = replace(options, resume=False), written | targets
        except Error as error:
            say(str(error) if isinstance(error, ScriptError) else f"error: {error}")
        if not options.quiet:
            say("watching for changes; Ctrl-C ends this")
        _wait_for_change(paths, before)
        with suppress(Error):
            source = source if source.path is None else source_of(Path(source.name))


def _touched(source: Source, options: Options) -> tuple[set[str], set[str]]:
    """What it reads but does not write, and what it writes."""
    paths, targets = {str(file) for file in (source.path, *options.param_files) if file}, set()
    with suppress(ScriptError):
        script = parsed(source, options, run_commands=False)
        for node in nodes_in(script.statements):
            paths |= {str(node.span.source.path)} if node.span.source.path else set()
            if isinstance(node, syntax.Load):
                paths.add(str(node.path.value))
            elif isinstance(node, syntax.Register):
                paths.add(str((node.span.source.folder / str(node.path.value)).parent / "*.py"))
            elif isinstance(node, syntax.Store):
                targets.add(str(node.path.value).rstrip("/"))
                if node.mode == "append":
                    hint = "use OVERWRITE PARTITIONS, and --cache to spare the old work"
                    raise UsageError("--watch would APPEND the same rows at every change", hint)
    if any(not storage.is_url(path) and is_pipe(path) for path in paths):
        raise UsageError("--watch cannot read a pipe twice", "load a file")
    own = tuple(f"{target}/" for target in targets)
    return {path for path in paths if not f"{path}/".startswith(own)}, targets


def _versions(paths: set[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for path in paths:
        with suppress(Error, OSError, ValueError):
            found[path] = [(f.name, f.size, f.stamp, f.version) for f in list_files(path)]
    return found


def _wait_for_change(paths: set[str], before: dict[str, object]) -> None:
    """Looking works on every store, which a system's notifications do not."""
    while True:
        began = time.monotonic()
        changed = _versions(paths) != before
        time.sleep(max(_PAUSE_SECONDS, 0 if changed else _IDLE_SHARE * (time.monotonic() - began)))
        if changed:
            return
