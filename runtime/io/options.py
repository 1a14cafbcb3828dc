"""The name of a loader or storer and a script's arguments in; its function, or a refusal, out.

A format is a function of a `Load` or a `Stored` and its options, and a line in a `Registry`. Its
signature is what options are checked against, and its module is imported only when it is used.
"""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from importlib import import_module
from typing import Any, Generic, TypeVar, get_type_hints

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.fs.compression import split_codec

Made = TypeVar("Made")
_KINDS = {str: "a string", int: "a whole number", bool: "true or false"}


@frozen
class Format:
    """A loader or storer. Its function is the name in lower case."""

    name: str
    module: str
    extensions: tuple[str, ...] = ()


@frozen
class Registry(Generic[Made]):
    kind: str
    package: str  # That the modules are in.
    formats: tuple[Format, ...]
    common: tuple[str, ...] = ()  # Options of every format, which its function does not get.

    def has(self, name: str) -> bool:
        return any(each.name.lower() == short_name(name) for each in self.formats)

    def named(self, name: str) -> Format:
        known = {each.name.lower(): each for each in self.formats}
        if (short := short_name(name)) not in known:
            raise BindError(f"there is no {self.kind} `{name}`", suggest(short, list(known)))
        return known[short]

    def of_path(self, path: str) -> Format | None:
        """By the extension that comes before any compression's."""
        extension = os.path.splitext(split_codec(path.rstrip("/"))[0])[1].lower()
        return next((each for each in self.formats if extension in each.extensions), None)

    def function(self, format: Format) -> Callable[..., Made]:
        module = import_module(f"{self.package}.{format.module}")
        function: Callable[..., Made] = getattr(module, format.name.lower())
        return function

    def bind(
        self, format: Format, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Callable[[Any], Made]:
        """The format's function, with all but its first argument checked and given."""
        function = self.function(format)
        _check_options(format.name, function, arguments, options, self.common)
        return lambda subject: function(subject, *arguments, **options)


def short_name(name: str) -> str:
    """Pig's scripts may spell out a class's Java package."""
    return name.rpartition(".")[2].lower()


def suggest(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"there are {', '.join(known) or 'none'}"


_signature, _hints = lru_cache(64)(inspect.signature), lru_cache(64)(get_type_hints)


def _check_options(
    format: str,
    function: Callable[..., object],
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    common: Sequence[str],
) -> None:
    signature = _signature(function)
    known = [*list(signature.parameters)[1:], *common]
    for name in options:
        if name not in known:
            raise BindError(f"{format}() has no option `{name}`", suggest(name, known))
    try:
        bound = signature.bind(None, *arguments, **options)
    except TypeError as error:
        raise BindError(f"{format}(): {error}", f"it takes {', '.join(known)}") from None
    hints = _hints(function)
    for name, value in list(bound.arguments.items())[1:]:
        kinds = getattr(hints[name], "__args__", (hints[name],))
        wanted = [_KINDS[kind] for kind in kinds if kind in _KINDS]
        if wanted and type(value) not in kinds:
            raise BindError(f"`{name}` of {format}() is {' or '.join(wanted)}, not {value!r}")
