"""A registered file in; a picklable `Library` of its source and its siblings' out.

A library is imported from those sources, never from disk, as a package of a private name. So it
loads on any machine, and its `helpers.py` meets neither another folder's nor an earlier version.
"""

from __future__ import annotations

import ast
import builtins
import linecache
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import cached_property
from hashlib import blake2b
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.udf import pig_util

PREFIX = "_mrflow_"


@frozen
class Library:
    folder: str
    entry: str  # The registered file.
    sources: dict[str, bytes]  # By path within the folder, with `/`.
    pig: bool  # It was written for Pig's `jython` or `streaming_python`.
    # Each REGISTER runs the file afresh, since it may read data as it loads.
    token: bytes = field(default_factory=lambda: os.urandom(8))

    @staticmethod
    def read(path: Path, pig: bool) -> Library:
        folder, sources, waiting = path.parent, {}, [path]
        while waiting:
            file = waiting.pop()
            if (key := file.relative_to(folder).as_posix()) not in sources:
                sources[key] = file.read_bytes()
                waiting += [s for name in _imports(sources[key]) for s in _siblings(folder, name)]
        return Library(str(folder), path.name, dict(sorted(sources.items())), pig)

    @cached_property
    def package(self) -> str:
        """The same in a resumed run, whose saved aggregates may name the library's classes."""
        text = repr((self.folder, self.entry, self.sources, self.pig))
        return PREFIX + blake2b(text.encode(), digest_size=12).hexdigest()

    def load(self) -> ModuleType:
        with _FINDER.lock:
            _FINDER.install(self)
            return import_module(f"{self.package}.{_module_name(self.entry)}")


@frozen
class Member:
    """Something that a library defines. It unpickles as the thing itself."""

    library: Library
    name: str

    def get(self) -> Any:
        return _member(self.library, self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _member, (self.library, self.name)


def _member(library: Library, name: str) -> Any:
    return getattr(library.load(), name)


def remember_source(filename: str, lines: list[str]) -> None:
    """For tracebacks, where the file is missing or has changed."""
    linecache.cache[filename] = (sum(map(len, lines)), None, lines, filename)


def _imports(source: bytes) -> Iterator[str]:
    """The top-level names that it may import, inside functions too."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Running it reports that.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name.partition(".")[0] for alias in node.names)


def _siblings(folder: Path, name: str) -> list[Path]:
    """As in Python, a folder without `__init__.py` comes after all that is installed."""
    package, module = folder / name, folder / f"{name}.py"
    if name in ("mrflow", "pig_util"):
        return []
    if not (package / "__init__.py").is_file():
        if module.is_file():
            return [module]
        if not package.is_dir() or ((spec := find_spec(name)) and spec.origin):
            return []
    return [file for file in package.rglob("*.py") if file.is_file()]


def _module_name(key: str) -> str:
    parts = [part.replace(".", "_") for part in key.removesuffix(".py").split("/")]
    return ".".join(parts[:-1] if parts[1:] and parts[-1] == "__init__" else parts)


class _Loader:
    """Runs the modules of one library, with an `import` that looks among them first."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._keys = {f"{library.package}.{_module_name(key)}": key for key in library.sources}
        self._tops = {name.split(".")[1] for name in self._keys}
        extra = pig_util.BUILTINS if library.pig else {}
        self._builtins = {**vars(builtins), **extra, "__import__": self._import}

    def spec(self, name: str) -> ModuleSpec | None:
        key = self._keys.get(name)
        if key is None and not any(each.startswith(f"{name}.") for each in self._keys):
            return None
        is_package = key is None or key.endswith("/__init__.py")
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if key := self._keys.get(module.__name__):
            source, path = self._library.sources[key], os.path.join(self._library.folder, key)
            vars(module).update(__file__=path, __builtins__=self._builtins)
            code = compile(source, path, "exec", dont_inherit=True)
            remember_source(path, [f"{line}\n" for line in decode_source(source).split("\n")])
            exec(code, vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        top, package = name.partition(".")[0], self._library.package
        if not level and name == "pig_util":
            return pig_util
        if level or top not in self._tops:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{package}.{top}"]


class _Finder:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._loaders: dict[str, _Loader] = {}
        self._tokens: set[bytes] = set()

    def install(self, library: Library) -> None:
        if library.token in self._tokens:
            return
        if not self._tokens:
            sys.meta_path.insert(0, self)
        self._tokens.add(library.token)
        self._loaders[library.package] = _Loader(library)
        for name in [name for name in list(sys.modules) if name.startswith(library.package)]:
            del sys.modules[name]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader = self._loaders.get(name.partition(".")[0])
        return loader.spec(name) if loader else None


_FINDER = _Finder()
