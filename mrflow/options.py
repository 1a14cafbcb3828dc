"""Checks the flags of `mrflow run` or the keywords of the API, and makes `Options` of them."""

from __future__ import annotations

import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from datetime import date, datetime
from numbers import Number
from pathlib import Path
from typing import Any, Literal, TypedDict

from mrflow.errors import UsageError
from mrflow.grammar import diagnostics
from mrflow.grammar.text.parameters import Literals
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.sizes import bytes_in

FORMATS = ("table", "csv", "jsonl")


@frozen
class Options:
    """None leaves the choice to mrflow. A new option is here, in `Keywords` and in `_READERS`."""

    params: Mapping[str, str] = field(default_factory=dict)
    param_files: tuple[Path, ...] = ()
    pig: bool = False
    seed: int | None = None
    optimize: bool = True
    without: tuple[str, ...] = ()  # Rules of the optimizer.
    overwrite: bool = False
    store: bool = True
    format: str | None = None
    workers: int | None = None
    memory: int | None = None
    split_size: int | None = None
    work_dir: str | None = None
    max_bad_records: int = 0
    bad_records: str | None = None
    task_timeout: float | None = None
    resume: bool = False
    cluster: Any = None  # An address, or a Dask client or cluster.
    cache: str | None = None
    cache_size: int | None = None
    stats: str | None = None
    report: str | None = None
    ui: bool = False
    notify: tuple[str, ...] = field(default=(), repr=False)  # URLs, which may hold passwords.
    profile: bool = False
    quiet: bool = False


StrPath = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """The options as a caller in Python gives them."""

    params: Mapping[str, Any] | None
    param_files: StrPath | Iterable[StrPath] | None
    pig: bool
    seed: int | None
    optimize: bool
    no_optimize: bool
    without: str | Iterable[str]
    overwrite: bool
    store: bool
    format: Literal["table", "csv", "jsonl"] | None
    workers: int | None
    memory: int | str | None
    split_size: int | str | None
    work_dir: StrPath | None
    max_bad_records: int
    bad_records: StrPath | None
    task_timeout: float | None
    resume: bool
    cluster: Any
    cache: StrPath | None
    cache_size: int | str | None
    stats: StrPath | None
    report: StrPath | None
    ui: bool
    notify: str | Iterable[str] | None
    profile: bool
    quiet: bool


def in_keywords(text: str) -> str:
    """A message about flags, for a caller in Python."""

    def keyword(found: re.Match[str]) -> str:
        if (name := found[1].replace("-", "_")) not in _READERS:
            return found[0]
        if _READERS[name] is _FLAG:
            return f"{name}=True{found[2] or ''}"
        return f"{name}={found[2].strip()}" if found[2] else f"`{name}`"

    text = re.sub(r"(?<![\w-])-p (\w+)=\S*[^\s`,;]", r"params={'\1': ..}", text)
    return re.sub(r"(?<![\w-])--([a-z][a-z-]+)( (?:[A-Z]+|\d+)\b)?", keyword, text)


def read_options(given: Mapping[str, Any], spell: Callable[[str], str] = "`{}`".format) -> Options:
    """`spell` words an option's name as the user wrote it."""
    values = {}
    for name, value in given.items():
        if name not in _READERS:
            raise UsageError(f"there is no option {spell(name)}", suggestion(name, _READERS))
        if value is None:
            continue
        expected, read = _READERS[name]
        try:
            values[name] = read(value)
        except (TypeError, ValueError):
            instead = "" if name == "notify" else f", not {value!r}"
            raise UsageError(f"{spell(name)} takes {expected}{instead}") from None
    if values.pop("no_optimize", False):
        values["optimize"] = False
    return Options(**values)


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    return diagnostics.suggestion(name, names) or f"the choices are {', '.join(names)}"


def _require(holds: object) -> None:
    if not holds:
        raise ValueError


def _flag(value: Any) -> bool:
    _require(value in (True, False))
    return bool(value)


def _count(value: Any) -> int:
    count = int(value) if isinstance(value, str) else operator.index(value)
    _require(count >= 0 and not isinstance(value, bool))
    return count


def _size(value: Any) -> int:
    _require(size := _count(bytes_in(value) if isinstance(value, str) else value))
    return size


def _seconds(value: Any) -> float:
    _require(0 < float(value) < math.inf)
    return float(value)


def _text(value: Any) -> str:
    text = os.fspath(value)
    _require(isinstance(text, str) and text)
    return str(text)


def _cluster(value: Any) -> Any:
    is_dask = hasattr(value, "scheduler") or hasattr(value, "scheduler_address")
    return value if is_dask else _text(value)


def _format(value: Any) -> str:
    _require(value in FORMATS)
    return str(value)


def _several(read: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    """A lone name or path is a list of one, and not a list of its letters."""
    return lambda value: tuple(map(read, [value] if isinstance(value, str | Path) else value))


def _params(value: Any) -> dict[str, str]:
    _require(isinstance(value, Mapping))
    return {_text(name): _spelled(each) for name, each in value.items()}


def _spelled(value: object) -> str:
    """As a script would spell it, but for the quotes that the script puts around `$name`."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | tuple | set | frozenset):
        _require(value)
        return Literals(", ".join(map(_literal, value)))
    _require(not isinstance(value, bytes | Mapping))
    return value.isoformat() if isinstance(value, date) else str(value)


def _literal(item: object) -> str:
    """An item of a list, which the script cannot put quotes around."""
    _require(not isinstance(item, list | tuple | set | frozenset))
    text = _spelled(item)
    if item is None or isinstance(item, Number):
        _require(not isinstance(item, float) or math.isfinite(item))
        return text
    escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
    kind = "DATETIME " if isinstance(item, datetime) else "DATE " if isinstance(item, date) else ""
    return f"{kind}'{text.translate(str.maketrans(escapes))}'"


_FLAG = ("True or False", _flag)
_COUNT = ("a whole number from 0", _count)
_BYTES = ("a size such as 1B, 32MB or 2GiB", _size)
_PATH = ("a path", _text)
_READERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "params": ("a dict of strings, numbers, dates, paths or lists of them, not empty", _params),
    "param_files": ("paths", _several(Path)),
    "pig": _FLAG,
    "seed": _COUNT,
    "optimize": _FLAG,
    "no_optimize": _FLAG,
    "without": ("names of rules", _several(_text)),
    "overwrite": _FLAG,
    "store": _FLAG,
    "format": (f"one of {', '.join(FORMATS)}", _format),
    "workers": _COUNT,
    "memory": _BYTES,
    "split_size": _BYTES,
    "work_dir": _PATH,
    "max_bad_records": _COUNT,
    "bad_records": _PATH,
    "task_timeout": ("a number of seconds above 0", _seconds),
    "resume": _FLAG,
    "cluster": ("an address or a Dask client", _cluster),
    "cache": _PATH,
    "cache_size": _BYTES,
    "stats": _PATH,
    "report": _PATH,
    "ui": _FLAG,
    "notify": ("URLs", _several(_text)),
    "profile": _FLAG,
    "quiet": _FLAG,
}
