"""Instances of an aggregate's class to bytes and back, cheaply, since there is one for each key."""

from __future__ import annotations

import io
import pickle
from typing import Any

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.shipping.pickling import Pickler

_HOOKS = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__")
_ATTRIBUTES, _WHOLE = b"a", b"w"  # The first byte of a state.


class _MentionsItself(Exception):
    pass


class _StatePickler(Pickler):
    """Leaves out the class, which may be no module's, and would be most of each state."""

    cls: type
    apart: object = None  # The instance whose attributes are being pickled without it.

    def reducer_override(self, obj: Any) -> Any:
        if obj is self.apart or (obj is self.cls and self.apart is not None):
            raise _MentionsItself
        if obj is self.cls:
            return _own_class, ()
        return NotImplemented if obj is _own_class else super().reducer_override(obj)


def _own_class() -> None:
    """Only its name is used, by `_StateUnpickler`."""


class _StateUnpickler(pickle.Unpickler):
    cls: type

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _own_class.__name__):
            return lambda: self.cls
        return super().find_class(module, name)


class States:
    """An ordinary instance is only its attributes, which pickle several times faster."""

    def __init__(self, code: Code) -> None:
        self._name, self._cls = code.name, code.load()[0]
        bases = self._cls.__mro__[:-1]
        self._ordinary = not any(hook in vars(base) for base in bases for hook in _HOOKS)
        self._file = io.BytesIO()
        self._pickler = _StatePickler(self._file)
        self._pickler.cls = self._cls

    def dump(self, instance: object) -> bytes:
        if self._ordinary and type(instance) is self._cls:
            try:
                return self._pickled(_ATTRIBUTES, vars(instance), instance)
            except _MentionsItself:
                self._ordinary = False
        return self._pickled(_WHOLE, instance, None)

    def load(self, state: bytes) -> Any:
        if state.startswith(_ATTRIBUTES):
            instance = object.__new__(self._cls)
            vars(instance).update(pickle.loads(state[1:]))
            return instance
        unpickler = _StateUnpickler(io.BytesIO(state[1:]))
        unpickler.cls = self._cls
        return unpickler.load()

    def _pickled(self, kind: bytes, value: object, apart: object) -> bytes:
        pickler, file = self._pickler, self._file
        pickler.apart, pickler.memo = apart, {}
        file.seek(0)
        file.truncate()
        try:
            pickle.Pickler.dump(pickler, value)
        except _MentionsItself:
            raise
        except Exception as error:
            message = f"the state of `{self._name}` cannot be pickled: {error}"
            raise RunError(message, "keep only data in its attributes") from None
        finally:
            pickler.forget_modules()
        return kind + file.getvalue()
