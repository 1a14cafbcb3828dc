"""A dataflow language that compiles to MapReduce jobs.

Each name is imported on first use. Every worker imports this package, and needs none of the parser
or the planner.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrflow.api import Session as Session
    from mrflow.api import explain as explain
    from mrflow.api import query as query
    from mrflow.api import run as run
    from mrflow.api import stream as stream
    from mrflow.errors import Error as Error
    from mrflow.errors import RunError as RunError
    from mrflow.errors import ScriptError as ScriptError
    from mrflow.errors import ScriptWarning as ScriptWarning
    from mrflow.errors import UsageError as UsageError
    from mrflow.results import Run as Run
    from mrflow.results import Table as Table
    from mrflow.runtime.udf.declare import aggregate as aggregate
    from mrflow.runtime.udf.declare import counter as counter
    from mrflow.runtime.udf.declare import loader as loader
    from mrflow.runtime.udf.declare import storer as storer
    from mrflow.runtime.udf.declare import udf as udf

UNSUPPORTED = "mrflow runs on Linux and macOS; on Windows, install it under WSL"

_NAMES = {
    "mrflow.api": ("Session", "explain", "query", "run", "stream"),
    "mrflow.errors": ("Error", "RunError", "ScriptError", "ScriptWarning", "UsageError"),
    "mrflow.results": ("Run", "Table"),
    "mrflow.runtime.udf.declare": ("aggregate", "counter", "loader", "storer", "udf"),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}


def load_ipython_extension(ipython: Any) -> None:
    """For `%load_ext mrflow`, which adds the cell magic `%%mrflow`."""
    import_module("mrflow.tools.magic").register(ipython)


if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mrflow' has no attribute '{name}'")
        if os.name != "posix" and name in _NAMES["mrflow.api"]:
            raise import_module("mrflow.errors").UsageError(UNSUPPORTED)
        value = globals()[name] = getattr(import_module(_MODULES[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
