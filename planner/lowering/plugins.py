"""Functions and formats that installed packages offer through entry points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from mrflow.runtime.core.errors import BindError


def offered(kind: str) -> dict[str, list[EntryPoint]]:
    """By name. `kind` is "function", "aggregate", "loader" or "storer"."""
    return _group("mrflow.functions" if kind == "aggregate" else f"mrflow.{kind}s")


@cache
def _group(name: str) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for each in entry_points(group=name):
        found.setdefault(each.name, []).append(each)
    return found


def load(name: str, kinds: Sequence[str]) -> object | None:
    """Only the package that a script names something of is imported."""
    if not (found := offered(kinds[0]).get(name)):
        return None
    if len({each.value for each in found}) > 1:
        rivals = " and ".join(each.module for each in found)
        raise BindError(f"{rivals} each offer `{name}`", "uninstall one, or REGISTER your own")
    try:
        thing: object = found[0].load()
    except Exception as error:
        raise BindError(
            f"the plug-in `{name}` of {found[0].module} failed to load: {error}"
        ) from None
    return thing
