"""Looks through a user's code for signs that equal arguments may not give equal results."""

from __future__ import annotations

import dis
import functools
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from types import CodeType, FunctionType, MethodType, ModuleType

from xxhash import xxh3_64_hexdigest

from mrflow.runtime.udf.shipping.library import PREFIX, Member
from mrflow.runtime.udf.shipping.pickling import is_own

CHANCE, CLOCK, FILES = "draws random numbers", "reads the clock", "reads files"
_OUTSIDE = "depends on the world outside"
_MODULES = {
    **dict.fromkeys(("random", "_random", "secrets", "faker"), CHANCE),
    **dict.fromkeys(("subprocess", "socket", "sqlite3", "psycopg", "psycopg2"), _OUTSIDE),
}
_NAMES = {
    **dict.fromkeys(("random", "urandom", "uuid1", "uuid4", "uuid7", "default_rng"), CHANCE),
    **dict.fromkeys(("rand", "randn", "randint", "shuffle", "getpid"), CHANCE),
    **dict.fromkeys(("now", "utcnow", "today", "time_ns", "monotonic", "perf_counter"), CLOCK),
    **dict.fromkeys(("open", "read_text", "read_bytes", "listdir", "glob", "exists"), FILES),
    **dict.fromkeys(("read_csv", "read_parquet", "read_json", "load", "loadtxt"), FILES),
    **dict.fromkeys(("environ", "getenv"), _OUTSIDE),
}
_CLOCKS = {"time", "localtime", "gmtime", "ctime", "asctime", "strftime"}  # Of the module `time`.
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF")


@functools.cache
def installed() -> str:
    """A digest of the packages that a function might call. These folders' names have versions."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    names = sorted(name for folder in folders for name in glob("*-info", root_dir=folder))
    return xxh3_64_hexdigest(ascii(names).encode())


def impurities(thing: object) -> set[str]:
    """What it, or the user's other code that it refers to, seems to do."""
    found: set[str] = set()
    if isinstance(thing, Member):  # Its file runs afresh in each run.
        for name, text in thing.library.sources.items():
            with suppress(SyntaxError, ValueError):
                found |= _in_code(compile(text, name, "exec"), {}, nested=False)[0]
        thing = thing.get()
    waiting, seen = [thing], {}
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType) and _is_users(value):
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            scope = dict(value.__globals__)
            for name, cell in cells:
                with suppress(ValueError):
                    scope[name] = cell.cell_contents
            signs, used = _in_code(value.__code__, scope, nested=True)
            found |= signs
            waiting += [*used, *(value.__defaults__ or ())]
        else:
            found |= _of_library(value)
        waiting += _held_by(value)
    return found


def _in_code(
    code: CodeType, scope: dict[str, object], nested: bool
) -> tuple[set[str], list[object]]:
    """Its signs, and the values that it names."""
    names, imported = set(), set()
    waiting = [code]
    while waiting:
        for step in dis.get_instructions(own := waiting.pop()):
            if step.opname in _LOADS:
                names.add(step.argval)
            elif step.opname in ("IMPORT_NAME", "IMPORT_FROM") and nested:
                imported.add(step.argval)
        waiting += (each for each in own.co_consts if nested and isinstance(each, CodeType))
    used = [scope[name] for name in names if name in scope]
    modules = [each for each in used if isinstance(each, ModuleType)]
    used += [vars(m)[name] for m in modules for name in names if name in vars(m)]
    signs = {_NAMES[name] for name in names | imported if name in _NAMES}
    signs |= {_MODULES[name] for name in imported if name in _MODULES}
    reaches_time = "time" in imported or (not nested and "time" in names)
    if reaches_time and (names | imported - {"time"}) & _CLOCKS:
        signs.add(CLOCK)
    return signs, used


def _of_library(value: object) -> set[str]:
    owner = getattr(value, "__self__", None)
    if isinstance(value, ModuleType):
        module, name = value.__name__, ""
    elif callable(value):
        module, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        module = module or type(owner).__module__
    else:
        module, name = type(value).__module__, ""
    if module == "time" and name in _CLOCKS:
        return {CLOCK}
    sign = CHANCE if "numpy.random" in str(module) else _MODULES.get(str(module).partition(".")[0])
    sign = sign or (None if _is_users(value) else _NAMES.get(str(name)))
    return {sign} if sign else set()


def _held_by(value: object) -> Iterator[object]:
    if isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, type):
        yield from (v for cls in value.__mro__ if _is_users(cls) for v in vars(cls).values())
    elif isinstance(value, staticmethod | classmethod) or callable(value):
        yield getattr(value, "__wrapped__", None)
    if _is_users(type(value)):
        yield from (type(value), *getattr(value, "__dict__", {}).values())


def _is_users(value: object) -> bool:
    name = str(getattr(value, "__module__", ""))
    return name.startswith(PREFIX) or name not in sys.modules or is_own(sys.modules[name])
