"""The grammar's LALR tables, and a way to try terminals against them.

Generating them takes far longer than a small run, and even importing lark is a good part of one. So
they are plain data, and are kept in the user's cache.
"""

from __future__ import annotations

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from mrflow.grammar.text.scanner import END

_CACHE_VERSION = 1  # Goes up with any change to what `Rule` and `Tables` hold.

Stack = tuple[int, ...]
"""The states of the parser, without the trees."""


class Rule(NamedTuple):
    """One alternative of a rule, with the shape that the grammar gives its tree."""

    name: str
    length: int
    method: str
    """What builds it: the name after `->`, or else its own."""
    kept: tuple[int | None, ...]
    """The symbols that become children, and None for each part in `[..]` that is left out."""
    gives_way: bool
    """Whether an only child takes its place, as in a rule that is marked with `?`."""


class Tables(NamedTuple):
    actions: dict[int, dict[str, int | Rule]]
    """For a state and a symbol, the state to go to or the rule to reduce."""
    start_states: dict[str, int]
    final_states: set[int]
    terminals: dict[str, str]
    """The terminal of each symbol and of each keyword in upper case."""

    def may_accept(self, stack: Stack, terminal: str) -> bool:
        """A quick test. LALR merges lookaheads, so only `False` is certain."""
        return terminal in self.actions[stack[-1]]

    def after(self, stack: Stack, terminal: str) -> Stack | None:
        """The stack once `terminal` is read, or None if it cannot come next."""
        return transition(stack, terminal)[0]

    def expected(self, stack: Stack) -> set[str]:
        """What can come next: keywords and symbols as spelled, and the declared terminals."""
        spelling = {terminal: text for text, terminal in self.terminals.items()}
        return {
            spelling.get(terminal, terminal)
            for terminal in self.actions[stack[-1]]
            if terminal.isupper() and self.after(stack, terminal)
        }


@lru_cache(4096)
def transition(before: Stack, terminal: str) -> tuple[Stack | None, tuple[Rule, ...]]:
    """The stack once `terminal` is read, and the rules that end before it and build something."""
    actions, stack, reduced = tables().actions, list(before), list[Rule]()
    while (action := actions[stack[-1]].get(terminal)) is not None:
        if isinstance(action, int):
            return (*stack, action), tuple(reduced)
        if not (action.gives_way and action.length == 1 and action.kept == (0,)):
            reduced.append(action)
        del stack[len(stack) - action.length :]
        state = actions[stack[-1]][action.name]
        assert isinstance(state, int)
        stack.append(state)
        if terminal == END and state in tables().final_states:
            return tuple(stack), tuple(reduced)
    return None, tuple(reduced)


@cache
def tables() -> Tables:
    return load_tables(_cache_folder())


def load_tables(folder: Path | None) -> Tables:
    """Reads them from `folder`, or else generates them and tries to leave them there."""
    grammar = Path(__file__).with_name("mrflow.lark").read_text(encoding="utf-8")
    if folder is None or not _make_private(folder):
        return _generated(grammar)
    digest = hashlib.sha256(grammar.encode()).hexdigest()[:16]
    file = folder / f"tables-{_CACHE_VERSION}-{digest}.pickle"
    # Unpickling a damaged file can raise nearly anything, and the cure is always to generate again.
    with suppress(Exception):
        saved: Tables = pickle.loads(file.read_bytes())
        return saved
    generated = _generated(grammar)
    _publish(generated, file)
    return generated


def _generated(grammar: str) -> Tables:
    from mrflow.grammar.lalr.generate import generate

    return generate(grammar)


def _cache_folder() -> Path | None:
    for base in os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"):
        if os.path.isabs(base):
            return Path(base, "mrflow", "grammar")
    return None


def _make_private(folder: Path) -> bool:
    """Loading a pickle runs code, so nobody else may be able to write to the folder."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _publish(generated: Tables, file: Path) -> None:
    """By rename, so that no other start reads half a file."""
    draft = file.with_suffix(f".{os.urandom(8).hex()}")
    with suppress(OSError):
        try:
            draft.write_bytes(pickle.dumps(generated))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
