"""What a user's module imports from mrflow: the decorators and counters.

A decorator only leaves a `Declaration`. What it returns can be called, and tested, as before.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast, overload

from mrflow.runtime.core import counters

F = TypeVar("F", bound=Callable[..., Any])


class Declaration(NamedTuple):
    kind: str = "function"  # Or "aggregate", "loader" or "storer".
    returns: Any = None  # A type as a script spells it, or an annotation.
    batch: bool = False


@overload
def udf(function: F, /, *, returns: Any = None, batch: bool = False) -> F: ...
@overload
def udf(*, returns: Any = None, batch: bool = False) -> Callable[[F], F]: ...
def udf(function: Any = None, /, *, returns: Any = None, batch: bool = False) -> Any:
    """Gives a function's result type, where no annotation does.

    With `batch=True` the function takes a Polars series for each argument, and returns one of the
    same length.
    """
    if function is None:
        return functools.partial(udf, returns=returns, batch=batch)
    return _declared(function, Declaration("function", returns, batch))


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
