"""How a function is declared, once, for type checking, the reference and the tests.

`@builtin` declares a kernel with fixed types. `@binder` declares a function from typed arguments
to an expression, for everything else. Either way the docstring is the text of the reference, and
ends in examples: a line `mrf> EXPRESSION` or `pig> EXPRESSION`, then a line with the value.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeVar

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import INT32, LONG, ZONED, Type
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions import own_offsets
from mrflow.runtime.functions.calls import Env, call, constant
from mrflow.runtime.functions.coercion import coerce, whole

__all__ = ["DECLARED", "Builtin", "Env", "binder", "builtin", "call", "constant"]

Dialect = Literal["mrf", "pig"]
Declared = TypeVar("Declared", bound=Callable[..., Any])


@frozen
class Builtin:
    names: tuple[str, ...]
    dialect: Dialect | None  # None for both.
    binder: Callable[..., Expr]  # Takes an `Env`, then the arguments.
    source: Callable[..., Any]  # Has the docstring, and names the parameters.

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def is_aggregate(self) -> bool:
        return self.source.__module__.endswith("aggregates")

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        found = inspect.signature(self.source).parameters.values()
        return [parameter for parameter in found if parameter.name != "env"]

    @property
    def signature(self) -> str:
        """Such as `SPLIT(text[, separator])`."""
        text, closing = "", ""
        for p in self.parameters:
            comma = ", " if text else ""
            if p.kind is p.VAR_POSITIONAL:
                text += f"{comma}{p.name}.."
            elif p.default is p.empty:
                text += comma + p.name
            else:
                text, closing = f"{text}[{comma}{p.name}", closing + "]"
        return f"{self.name}({text}{closing})"

    def bind(self, arguments: Sequence[Expr], env: Env) -> Expr:
        named = [p for p in self.parameters if p.kind is not p.VAR_POSITIONAL]
        least, most = sum(p.default is p.empty for p in named), len(named)
        unbounded = most < len(self.parameters)
        if len(arguments) < least or (len(arguments) > most and not unbounded):
            wanted = f"at least {least}" if unbounded else f"{least} to {most}"
            wanted = str(least) if least == most and not unbounded else wanted
            noun = "argument" if most == 1 == least else "arguments"
            message = f"{self.name} takes {wanted} {noun}, not {len(arguments)}"
            raise BindError(message, f"call it as {self.signature}")
        if any(argument.type == ZONED for argument in arguments):
            return own_offsets.bind(self.name, self.binder, arguments, env)
        return self.binder(env, *arguments)


# By upper-case name and by whether the dialect is Pig. `catalog` imports the modules that fill it.
DECLARED: dict[tuple[str, bool], Builtin] = {}


def _register(declared: Builtin) -> None:
    for name in declared.names:
        for pig in (False, True) if declared.dialect is None else (declared.dialect == "pig",):
            if DECLARED.setdefault((name.upper(), pig), declared) is not declared:
                raise ValueError(f"{name} is declared twice")


def binder(*names: str, dialect: Dialect | None = None) -> Callable[[Declared], Declared]:
    """Declares `def f(env: Env, a: Expr, b: Expr | None = None, *more: Expr) -> Expr`."""

    def declare(function: Declared) -> Declared:
        _register(Builtin(names, dialect, function, function))
        return function

    return declare


def builtin(
    *types: Type,
    returns: Type,
    names: tuple[str, ...] = (),
    dialect: Dialect | None = None,
    can_fail: bool = False,
    eager: bool = False,
    rereads: bool = False,
) -> Callable[[Declared], Declared]:
    """Declares a kernel, by default under its own name in capitals. See `Function` for the flags.

    A parameter with a default may be left out, and `*more` has the last type. With `returns=INT32`
    the kernel gives a long, which becomes an int in Pig.
    """

    def declare(kernel: Declared) -> Declared:
        all_names = names or (kernel.__name__.upper().rstrip("_"),)
        function = Function(all_names[0], kernel, can_fail=can_fail, eager=eager, rereads=rereads)

        def bind(env: Env, *arguments: Expr) -> Expr:
            typed = [
                coerce(a, types[min(n, len(types) - 1)], env, f"argument {n + 1} of {all_names[0]}")
                for n, a in enumerate(arguments)
            ]
            if returns == INT32:
                return whole(call(function, typed, LONG, env), env)
            return call(function, typed, returns, env)

        _register(Builtin(all_names, dialect, bind, kernel))
        return kernel

    return declare
