"""Compiles the patterns that log lines are usually cut with, for the kernel that matches runs.

Such a pattern is a row of characters and classes, each perhaps repeated, with groups around some
of them. It has no alternative, flag or repeated group.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from mrflow.runtime.data.kernels.pieces import NO, UNKNOWN, YES

_TOKEN = re.compile(
    r"""(?x)
      (?P<start> \^ | \\A ) | (?P<end> \\z ) | (?P<open> \( (?:\?:)? ) | (?P<close> \) )
    | (?P<atom> [0-9A-Za-z] | \\x[0-7][0-9a-f] | \[ (?: [^\[\]] | \[ [^\[\]]* \] )* \] )
      (?: (?P<repeat> [*+?] | \{ (?P<least>[0-9]+) (?: , (?P<most>[0-9]*) )? \} ) (?P<lazy>\?)? )?
    """
)
_OF_ASCII = re.compile(r"(?:[0-9A-Za-z_\[\]-]|\\x[0-7][0-9a-f]|\\[tnfr])*")
_ENDLESS = 1 << 40
_REPEATS = {None: (1, 1), "?": (0, 1), "*": (0, _ENDLESS), "+": (1, _ENDLESS)}


class Run(NamedTuple):
    table: bytes
    least: int
    most: int
    lazy: bool


class Row(NamedTuple):
    runs: list[Run]
    anchored: bool
    to_end: bool
    spans: list[tuple[int, int]]  # Of each group from 0: its first run, and that after its last.


@lru_cache(maxsize=256)
def row_of(pattern: str) -> Row | None:
    """Of a translated pattern. None if it is not of that form."""
    runs: list[Run] = []
    spans, opened = [(0, 0)], list[int | None]()
    anchored = to_end = False
    at = 0
    while token := _TOKEN.match(pattern, at):
        at = token.end()
        if (token["start"] and runs) or (token["atom"] and to_end):
            return None
        anchored, to_end = anchored or bool(token["start"]), to_end or bool(token["end"])
        if token["open"]:
            opened.append(len(spans) if token["open"] == "(" else None)
            spans += [(len(runs), 0)] * (token["open"] == "(")
        elif token["close"] and (group := opened.pop()) is not None:
            spans[group] = (spans[group][0], len(runs))
        elif token["atom"]:
            runs.append(_run(token))
    # A lazy run ends where the next one can start, or else with the text.
    followed = [each.least > 0 for each in runs[1:]] + [to_end]
    if (
        at < len(pattern)
        or not runs
        or any(r.lazy > f for r, f in zip(runs, followed, strict=True))
    ):
        return None
    return Row(runs, anchored, to_end, [(0, len(runs)), *spans[1:]])


def _run(token: re.Match[str]) -> Run:
    if token["least"] is None:
        least, most = _REPEATS[token["repeat"]]
    else:
        least = int(token["least"])
        most = least if token["most"] is None else int(token["most"] or _ENDLESS)
    atom = token["atom"]
    beyond = UNKNOWN  # Of the bytes of other characters than ASCII's.
    if _OF_ASCII.fullmatch(atom):
        beyond = NO
    elif (
        atom.startswith("[^") and _OF_ASCII.fullmatch(atom[2:]) and least <= 1 and most == _ENDLESS
    ):
        beyond = YES  # Then bytes need not be counted as characters.
    return Run(_members(atom) + bytes([beyond] * 127 + [NO]), least, most, bool(token["lazy"]))


@lru_cache(maxsize=256)
def _members(atom: str) -> bytes:
    """The general engine says which of the ASCII characters it matches."""
    found = pl.Series([chr(code) for code in range(128)]).str.contains(atom)
    return bytes(YES if each else NO for each in found)
