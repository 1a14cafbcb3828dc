"""The user's objects in; bytes that load on another machine, and a digest of them, out."""

from __future__ import annotations

import functools
import io
import linecache
import marshal
import os
import site
import sys
import sysconfig
from hashlib import blake2b
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from mrflow.runtime.udf.shipping.library import PREFIX, Library

_CACHED = type(functools.cache(len))
_PLAIN = {str, bytes, int, float, bool, type(None)}


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends by value what comes from the user's own modules, which a worker may lack."""

    def __init__(self, file: io.BytesIO, own_modules: bool = True) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}  # The lines of each file, for tracebacks.
        self._own_modules = own_modules
        self._registered: list[ModuleType] = []

    def dump(self, obj: object) -> None:
        try:
            super().dump(obj)
        finally:
            self.forget_modules()

    def forget_modules(self) -> None:
        """cloudpickle's list of modules to send by value is shared with the rest of the process."""
        while self._registered:
            cloudpickle.unregister_pickle_by_value(self._registered.pop())

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # cloudpickle would drop the name of its file.
            self.sources[obj.co_filename] = linecache.getlines(obj.co_filename)
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, _CACHED) and is_own(sys.modules.get(obj.__module__)):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if isinstance(obj, FunctionType | type | ModuleType):
            self._meet(obj if isinstance(obj, ModuleType) else sys.modules.get(obj.__module__))
        return super().reducer_override(obj)

    def _meet(self, module: ModuleType | None) -> None:
        if module is None or sys.modules.get(module.__name__) is not module or not is_own(module):
            return
        if not self._own_modules:
            path = getattr(module, "__file__", None) or ""
            self.sources[path] = linecache.getlines(path)
        elif module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registered.append(module)


class _Digester(Pickler):
    """Leaves out what differs between two processes that hold the same code."""

    def persistent_id(self, obj: object) -> object:
        if type(obj) in (set, frozenset):
            assert isinstance(obj, set | frozenset)
            parts = (part for item in obj for part in (item if type(item) is tuple else (item,)))
            if set(map(type, parts)) <= _PLAIN:
                return type(obj).__name__, sorted(map(repr, obj))
        return None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Library):
            return str, (obj.package,)
        if isinstance(obj, CodeType):
            names = obj.co_names, obj.co_varnames, obj.co_freevars, obj.co_argcount
            return tuple, ((obj.co_code, obj.co_consts, obj.co_exceptiontable, names),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # The arguments of a class sent by value end with a random id, and None.
            return reduced[0], reduced[1][:-2], *reduced[2:]
        return reduced


def pack(value: object) -> tuple[bytes, dict[str, list[str]], str]:
    """The pickle, the source files that it came from, and its digest."""
    try:
        return _pack(value, own_modules=True)
    except Exception:  # A module holds a lock, say. Workers can still import it by name.
        return _pack(value, own_modules=False)


def _pack(value: object, own_modules: bool) -> tuple[bytes, dict[str, list[str]], str]:
    payload, stable = io.BytesIO(), io.BytesIO()
    pickler, digester = Pickler(payload, own_modules), _Digester(stable, own_modules)
    pickler.dump(value)
    digester.dump((value, None if own_modules else list(pickler.sources.values())))
    digest = blake2b(stable.getvalue(), digest_size=16).hexdigest()
    return payload.getvalue(), pickler.sources, digest


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def is_own(module: ModuleType | None) -> bool:
    """Whether it is neither installed nor part of a registered library."""
    if module is None or module.__name__.startswith(PREFIX):
        return False
    if module.__name__ == "__main__":
        return True
    path = getattr(module, "__file__", None) or ""
    ours = module.__name__.partition(".")[0] == "mrflow"
    return path.endswith(".py") and not ours and not path.startswith(_installed())


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(folder, "") for folder in folders)
