"""Values, most of them immutable, that are cheap to define.

A frozen dataclass compiles six methods for each class. With hundreds of classes, that was a third
of the time of a short run. This compiles only `__init__`, and only once a class has many instances.
mypy keeps the values immutable. With `MRFLOW_FREEZE` set, as in the tests, assignment also raises.
"""

import os
from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from itertools import count
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

_ENFORCED = "MRFLOW_FREEZE" in os.environ
_FEW = 50  # Compiling takes as long as making so many instances without.

# The metadata of a field that changes no result, so that a stage's fingerprint leaves it out.
UNHASHED = {"hashed": False}


@dataclass_transform(field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that compares and prints by its fields, unless it says how itself."""
    made: Any = cls
    made.__doc__ = cls.__doc__ or cls.__name__  # Or else one is made from its signature.
    dataclass(made, init=False, eq=False, repr=False)
    made.__init__ = vars(cls).get("__init__") or _deferred_init(made)
    made._identity = attrgetter("__class__", *(f.name for f in fields(made) if f.compare))
    if made.__eq__ is object.__eq__:
        made.__eq__, made.__hash__ = _equal, None
    if made.__repr__ is object.__repr__:
        made.__repr__ = _repr
    return cls


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A `record` that never changes, and so also hashes by its fields."""
    made: Any = cls
    by_fields = made.__eq__ is object.__eq__
    record(cls)
    if by_fields:
        made.__hash__ = _hash
    if _ENFORCED:
        made.__setattr__ = _set_once
    return cls


def _deferred_init(cls: Any) -> Callable[..., None]:
    made = count()

    def init(self: Any, /, *arguments: Any, **keywords: Any) -> None:
        if next(made) < _FEW and (values := _bound(cls, arguments, keywords)) is not None:
            vars(self).update(values)
            if hasattr(cls, "__post_init__"):
                self.__post_init__()
            return
        # A subclass without fields of its own is given just the method that `cls` would be.
        twin = type(cls.__name__, (cls,), {"__doc__": cls.__doc__, "__module__": cls.__module__})
        cls.__init__ = vars(dataclass(twin, eq=False, repr=False))["__init__"]
        cls.__init__(self, *arguments, **keywords)

    return init


def _bound(cls: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any] | None:
    """Each field's value. None if the arguments do not fit, which the compiled method will say."""
    values, positional, named = {}, list(reversed(arguments)), dict(keywords)
    for each in fields(cls):
        if positional and each.init and not each.kw_only:
            values[each.name] = positional.pop()
        elif each.init and each.name in named:
            values[each.name] = named.pop(each.name)
        elif each.default is not MISSING:
            values[each.name] = each.default
        elif each.default_factory is not MISSING:
            values[each.name] = each.default_factory()
        else:
            return None
    return None if positional or named else values


def _set_once(self: Any, name: str, value: Any) -> None:
    if name in self.__dict__ or name not in self.__dataclass_fields__:
        raise FrozenInstanceError(f"cannot assign to `{name}` of a {type(self).__name__}")
    self.__dict__[name] = value


def _equal(self: Any, other: Any) -> bool:
    return type(other) is type(self) and self._identity(self) == self._identity(other)


def _hash(self: Any) -> int:
    return hash(self._identity(self))


def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
