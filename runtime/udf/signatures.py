"""Reads the shapes of the parameters of a user's callable, and the type of its result."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import UNTYPED, Field, Tuple, Type
from mrflow.runtime.core.user_errors import user_errors, user_traceback
from mrflow.runtime.functions.values.shapes import ANY, PIG, Shape, shape_of

ParseType = Callable[[str], Field]  # Reads a type, or a Pig schema, as a script spells it.

_TEXT_FILES = (typing.TextIO, typing.IO[str])
_EMPTY = inspect.Parameter.empty
_ANYTHING = inspect.Signature([inspect.Parameter("values", inspect.Parameter.VAR_POSITIONAL)])


@frozen
class Signature:
    name: str  # As the script calls it.
    function: Any
    pig: bool = False  # It was written for Pig, where None is passed like any value.
    skip: int = 0  # Parameters that the script does not give, such as `self`.

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise BindError(f"`{self.name}` is {self.function!r}, which is not a function")

    @functools.cached_property
    def python(self) -> inspect.Signature:
        try:
            whole = inspect.signature(self.function)
        except ValueError:  # Some builtins do not tell.
            return _ANYTHING
        except NameError:  # From Python 3.14 this evaluates annotations, which `resolved` words.
            deferred = {"annotation_format": import_module("annotationlib").Format.FORWARDREF}
            whole = inspect.signature(self.function, **deferred)
        return whole.replace(parameters=list(whole.parameters.values())[self.skip :])

    def check(self, *arguments: object, **options: object) -> inspect.BoundArguments:
        try:
            return self.python.bind(*arguments, **options)
        except TypeError as error:
            hint = f"it takes ({', '.join(self.python.parameters)})"
            raise BindError(f"`{self.name}`: {error}", hint) from None

    def parameters(self, count: int, check: bool = True) -> list[inspect.Parameter]:
        """The one that takes each of so many arguments."""
        if check:
            self.check(*range(count))
        declared = list(self.python.parameters.values())
        named = [p for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        rest = [p for p in declared if p.kind is p.VAR_POSITIONAL]
        return (named + rest * count)[:count]

    def shape(self, parameter: inspect.Parameter) -> Shape:
        if parameter.annotation is _EMPTY:
            return PIG if self.pig else ANY
        shape = shape_of(self.resolved(parameter.annotation))
        return replace(shape, nullable=True) if parameter.default is None else shape

    def takes_text(self, parameter: inspect.Parameter) -> bool:
        return self.resolved(parameter.annotation) in _TEXT_FILES

    def takes_file(self, parameter: inspect.Parameter) -> bool:
        files = (*_TEXT_FILES, typing.BinaryIO, typing.IO[bytes])
        return parameter.name == "file" or self.resolved(parameter.annotation) in files

    @property
    def yields(self) -> bool:
        return inspect.isgeneratorfunction(self._plain)

    @property
    def returned(self) -> Shape:
        if isinstance(self.function, type):
            return shape_of(self.function)
        return shape_of(self.resolved(self.python.return_annotation))

    def result(self, returns: Any, given: Sequence[Type], parse: ParseType) -> Field:
        """By `returns=`, Pig's decorators or the annotation. The name is empty if none is given."""
        if returns is None:
            returns = self._pig_schema(given)
        if isinstance(returns, str):
            return parse(returns)
        if isinstance(returns, Field):
            return returns
        shape = self.returned if returns is None else shape_of(returns)
        if (type_ := shape.type or (UNTYPED if self.pig else None)) is None:
            raise BindError(
                f"the result type of `{self.name}` is not known",
                "annotate all of it, as in `-> str` or `-> list[int]`, or spell the type"
                ' as a script does: mrflow.udf(f, returns="long")',
            )
        return Field("", type_)

    def resolved(self, annotation: Any) -> Any:
        """An annotation in quotes, or under `from __future__ import annotations`, evaluated."""
        function = self._plain
        closure = {}
        with suppress(TypeError, ValueError):
            closure = dict(inspect.getclosurevars(function).nonlocals)
        holder = SimpleNamespace(__annotations__={"value": annotation})
        try:
            hints = typing.get_type_hints(holder, getattr(function, "__globals__", {}), closure)
        except Exception as error:
            message = f"the annotation {annotation!r} of `{self.name}` cannot be read: {error}"
            raise BindError(message, "import or define its names in the module") from error
        return hints["value"]

    @property
    def _plain(self) -> Any:
        """The Python function whose annotations these are."""
        function = inspect.unwrap(self.function)
        while isinstance(function, functools.partial):
            function = inspect.unwrap(function.func)
        return function if inspect.isroutine(function) else type(function).__call__

    def _pig_schema(self, given: Sequence[Type]) -> str | Field | None:
        if (name := getattr(self.function, "output_schema_function", None)) is None:
            return getattr(self.function, "output_schema", None)
        module = getattr(self._plain, "__globals__", {})
        marked = (f for f in module.values() if getattr(f, "schema_function", None) == name)
        if (derive := next(marked, module.get(name))) is None:
            raise BindError(f"`{self.name}` names the schema function `{name}`, which is missing")
        try:
            schema = derive(Tuple.of((f"${n}", type_) for n, type_ in enumerate(given)))
        except user_errors() as error:
            raise BindError(f"`{name}` failed\n{user_traceback(error)}") from None
        if isinstance(schema, Tuple):
            return Field("", schema.fields[0].type if len(schema.fields) == 1 else schema)
        if not isinstance(schema, str):
            raise BindError(f"`{name}` must return its input or the text of a schema")
        return schema
