# What mypy takes Cython's names to mean. C numbers are Python's, and pointers are left to Cython's
# compiler, which checks them. Cython's own hints describe how it emulates them when not compiled.

import builtins
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

bint: TypeAlias = builtins.int
char: TypeAlias = builtins.int
uchar: TypeAlias = builtins.int
short: TypeAlias = builtins.int
ushort: TypeAlias = builtins.int
int: TypeAlias = builtins.int
uint: TypeAlias = builtins.int
long: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
ulonglong: TypeAlias = builtins.int
size_t: TypeAlias = builtins.int
Py_ssize_t: TypeAlias = builtins.int
float: TypeAlias = builtins.float
double: TypeAlias = builtins.float
void: TypeAlias = None
compiled: bool

def cfunc(function: _T) -> _T: ...
def ccall(function: _T) -> _T: ...
def cclass(cls: _T) -> _T: ...
def final(cls: _T) -> _T: ...
def inline(function: _T) -> _T: ...
def exceptval(value: object = ..., *, check: bool = ...) -> Callable[[_T], _T]: ...

class _Nogil:
    def __call__(self, function: _T) -> _T: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

nogil: _Nogil

def __getattr__(name: str) -> Any: ...
