"""What Pig offers a Python file: the schema decorators, and the names that Python 2 had."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

udf_logging = logging.getLogger("pig_util")


def outputSchema(schema: str) -> Callable[[F], F]:
    return _noting("output_schema", schema)


def outputSchemaFunction(name: str) -> Callable[[F], F]:
    return _noting("output_schema_function", name)


def schemaFunction(name: str) -> Callable[[F], F]:
    return _noting("schema_function", name)


def _noting(attribute: str, value: str) -> Callable[[F], F]:
    def note(function: F) -> F:
        setattr(function, attribute, value)
        return function

    return note


class ByteArray(bytearray):
    """An untyped field. Jython gave an `array`, which scripts turn to text with `tostring`."""

    def tostring(self) -> str:
        return self.decode()

    def __str__(self) -> str:
        return self.decode()


BUILTINS: dict[str, Any] = {
    "outputSchema": outputSchema,
    "outputSchemaFunction": outputSchemaFunction,
    "schemaFunction": schemaFunction,
    "basestring": str,
    "long": int,
    "reduce": functools.reduce,
    "unichr": chr,
    "unicode": str,
    "xrange": range,
}
