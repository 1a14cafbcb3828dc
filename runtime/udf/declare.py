"""What a user's module imports from mrflow: the decorators and counters.

A decorator only leaves a `Declaration`. What it returns can be called, and tested, as before.
"""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack, cast, overload

from mrflow.runtime.core import counters

F = TypeVar("F", bound=Callable[..., Any])


class Declaration(NamedTuple):
    kind: str = "function"  # Or "aggregate", "loader" or "storer".
    returns: Any = None  # A type as a script spells it, or an annotation.
    batch: bool = False
    batch_size: int | None = None
    concurrency: int | None = None
    retries: int = 0
    cache: bool | None = None
    reads: tuple[str, ...] = ()


class FunctionOptions(TypedDict, total=False):
    returns: Any
    batch: bool
    batch_size: int
    concurrency: int
    retries: int
    cache: bool
    reads: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


_RANGES = {"batch_size": (1, 2**31), "concurrency": (1, 10_000), "retries": (0, 1000)}


@overload
def udf(function: F, /, **options: Unpack[FunctionOptions]) -> F: ...
@overload
def udf(**options: Unpack[FunctionOptions]) -> Callable[[F], F]: ...
def udf(function: Any = None, /, **options: Any) -> Any:
    """Says how a script calls a function, or a class with `__call__` that each worker sets up once.

    `returns` is the result type, where no annotation gives it. With `batch=True` the function takes
    a Polars series of at most `batch_size` rows for each argument, and returns one of the same
    length. Up to `concurrency` calls are under way at once in the whole run, and one that raises is
    tried `retries` more times, after longer and longer pauses.

    For `--cache`, `reads` names the files that its results depend on, and `cache` says whether
    equal arguments give equal results, where its code does not show that.
    """
    for name, value in options.items():
        if name not in FunctionOptions.__annotations__:
            raise TypeError(f"mrflow.udf has no option `{name}`")
        least, most = _RANGES.get(name, (0, 0))
        if most and not (isinstance(value, int) and least <= value <= most):
            raise ValueError(f"`{name}` is a whole number from {least} to {most:,}, not {value!r}")
    if "batch_size" in options and not options.get("batch"):
        raise TypeError("`batch_size` is for a function with batch=True")
    if function is None:
        return functools.partial(udf, **options)
    reads = options.pop("reads", ())
    paths = map(str, [reads] if isinstance(reads, str | os.PathLike) else reads)
    declaration = Declaration(reads=tuple(paths), **options)
    if not is_set_up_once(function):
        return _declared(function, declaration)
    kept = {name: getattr(function, name) for name in ("__module__", "__qualname__", "__doc__")}
    return type(function)(function.__name__, (function,), {**kept, "__mrflow__": declaration})


def is_set_up_once(thing: object) -> bool:
    """Whether it is a class whose instances are the function. Any other class makes a value."""
    return isinstance(thing, type) and any("__call__" in vars(cls) for cls in thing.__mro__)


@overload
def aggregate(cls: F, /, *, returns: Any = None) -> F: ...
@overload
def aggregate(*, returns: Any = None) -> Callable[[F], F]: ...
def aggregate(cls: Any = None, /, *, returns: Any = None) -> Any:
    """Makes an aggregate, with a combiner, of a class that has `add`, `merge` and `result`."""
    if cls is None:
        return functools.partial(aggregate, returns=returns)
    if not isinstance(cls, type):
        raise TypeError(f"mrflow.aggregate takes a class, not {cls!r}")
    cast(Any, cls).__mrflow__ = Declaration("aggregate", returns)
    return cls


def loader(function: F, /) -> F:
    """Makes a format for LOAD of a function that takes an open file and yields its rows."""
    return _declared(function, Declaration("loader"))


def storer(function: F, /) -> F:
    """Makes a format for STORE of a function that takes an iterator of rows and an open file."""
    return _declared(function, Declaration("storer"))


class counter:
    """A named total of the run. A task that runs twice counts once."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name of a counter is a string, not {name!r}")
        self.name = name

    def add(self, amount: int = 1) -> None:
        counters.count(self.name, operator.index(amount))


def declaration_of(thing: object) -> Declaration | None:
    found = getattr(thing, "__mrflow__", None)
    return found if isinstance(found, Declaration) else None


def undecorated(thing: Any) -> Any:
    """The function without our wrapper, which would cost a call for each row."""
    while hasattr(thing, "__mrflow_wrapper__") and thing.__mrflow_wrapper__ is thing:
        thing = thing.__wrapped__
    return thing


def _declared(function: F, declaration: Declaration) -> F:
    """A wrapper, since a builtin takes no attribute and one function may be declared twice."""
    if not callable(function):
        raise TypeError(f"{function!r} is not a function; a result type is given as returns=")

    @functools.wraps(function, updated=())
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    # Another decorator copies these too, so the second tells our wrapper from theirs.
    vars(wrapper).update(__mrflow__=declaration, __mrflow_wrapper__=wrapper)
    return cast(F, wrapper)
