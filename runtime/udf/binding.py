"""What the planner asks for: a file's things by name, and a call of one as a typed expression."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BYTES, STRING, Bag, Schema, Tuple, Type
from mrflow.runtime.core.user_errors import user_errors, user_traceback
from mrflow.runtime.expressions.bags import Reduce
from mrflow.runtime.expressions.tree import (
    Call,
    Case,
    Column,
    Expr,
    Function,
    IsNull,
    Literal,
    MakeTuple,
    get_field,
)
from mrflow.runtime.functions import Env
from mrflow.runtime.functions.values.shapes import Shape
from mrflow.runtime.udf import hosting, patience
from mrflow.runtime.udf.calls import BatchFunction, RowFunction, box
from mrflow.runtime.udf.code import Code
from mrflow.runtime.udf.declare import Declaration, declaration_of, is_set_up_once
from mrflow.runtime.udf.fitting import Fitter
from mrflow.runtime.udf.running import running
from mrflow.runtime.udf.shipping.library import Library, Member
from mrflow.runtime.udf.signatures import ParseType, Signature
from mrflow.runtime.udf.streaming import AfterStreamed, Streamed

if TYPE_CHECKING:
    from mrflow.runtime.io.base import Input, Output

# A column with the value of an expression, if that reads only a relation of one row.
Once = Callable[[Expr], Expr | None]


def register(path: Path, language: str | None) -> dict[str, object]:
    """Runs the file. It offers what it and its siblings define, but for names with `_`."""
    if language is not None and not any(word in language.lower() for word in ("jython", "python")):
        hint = "write them in Python, and REGISTER that file"
        raise BindError(f"functions in {language} cannot be run", hint)
    try:
        library = Library.read(path.absolute(), pig=language is not None)
        library = hosting.kept(library.package, library)
    except OSError as error:
        hint = "paths to code are relative to the script"
        raise BindError(f"cannot read '{error.filename}': {error.strerror}", hint) from None
    try:
        with running(path.name, calls=0):
            module = library.load()
    except user_errors() as error:
        old = library.pig and isinstance(error, SyntaxError | ImportError)
        advice = "it runs as Python 3, without Java's classes" if old else None
        raise BindError(f"'{path.name}' failed to load\n{user_traceback(error)}", advice) from None
    return {
        name: Member(library, name)
        for name, thing in vars(module).items()
        if not name.startswith("_") and _is_offered(thing, library)
    }


def _is_offered(thing: object, library: Library) -> bool:
    if declaration_of(thing) or isinstance(thing, functools.partial):
        return True
    return callable(thing) and str(getattr(thing, "__module__", "")).startswith(library.package)


def kind_of(thing: object) -> str:
    return _declaration(thing).kind


def _target(thing: object) -> Any:
    return thing.get() if isinstance(thing, Member) else thing


def _declaration(thing: object) -> Declaration:
    return declaration_of(_target(thing)) or Declaration()


def _signature(name: str, thing: object, *kinds: str) -> Signature:
    if (kind := kind_of(thing)) not in kinds:
        hint = f"declare one with @mrflow.{kinds[0]}" if kinds[0] != "function" else None
        article = "an" if kind == "aggregate" else "a"
        raise BindError(f"`{name}` is {article} {kind}, not a {kinds[0]}", hint)
    target = _target(thing)
    for_pig = hasattr(target, "output_schema") or (isinstance(thing, Member) and thing.library.pig)
    if kind == "function" and is_set_up_once(target):
        return Signature(name, target.__call__, for_pig, skip=1)
    if kind != "function" and patience.is_async(target):
        raise BindError(f"`{name}` is async, which only a function can be")
    return Signature(name, target, for_pig)


def bind(
    name: str,
    thing: object,
    arguments: Sequence[Expr],
    *,
    env: Env,
    fresh: Callable[[str], str],
    parse: ParseType,
    once: Once,
) -> tuple[Expr, str | None]:
    """The call, and the name that its declared schema gives the result."""
    signature = _signature(name, thing, "function", "aggregate")
    binder = _Binder(signature, thing, env, fresh, parse, once)
    declaration = _declaration(thing)
    if declaration.kind == "aggregate":
        return binder.aggregate(arguments, declaration)
    if is_set_up_once(_target(thing)):
        Signature(name, _target(thing)).check(*env.constructor)
    else:  # What DEFINE gives a class's constructor, a function takes after its arguments.
        arguments = [*arguments, *(Literal(text, STRING) for text in env.constructor)]
    result = binder.signature.result(declaration.returns, [a.type for a in arguments], parse)
    call = (binder.batch if declaration.batch else binder.function)(arguments, result.type)
    return call, result.name or None


def open_loader(
    name: str,
    thing: object,
    path: str,
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    declared: Sequence[tuple[str, Type | None]] | None,
    *,
    pig: bool,
) -> Input:
    from mrflow.runtime.io.loaders import open_with
    from mrflow.runtime.udf.loaders import python_reader

    signature, options = _signature(name, thing, "loader"), dict(options)
    with_path = options.pop("with_path", False)
    make = functools.partial(python_reader, signature, thing, tuple(arguments), options)
    return open_with(make, path, declared, with_path, pig)


def open_storer(
    name: str,
    thing: object,
    path: str,
    schema: Schema,
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    *,
    pig: bool,
    partitioned_by: Sequence[str] = (),
) -> Output:
    from mrflow.runtime.io.outputs.targets import FolderTarget
    from mrflow.runtime.io.storers import open_output_with
    from mrflow.runtime.udf.storers import PartStorer, WholeStorer, python_storer

    signature = _signature(name, thing, "storer")
    make = functools.partial(python_storer, signature, thing, tuple(arguments), options, Env(pig))

    def output(cls: type[PartStorer]) -> Output:
        storer = functools.partial(make, cls)
        return open_output_with(storer, path, schema, pig=pig, partitioned_by=partitioned_by)

    whole = output(WholeStorer)
    return output(PartStorer) if isinstance(whole, FolderTarget) else whole


@frozen
class _Binder:
    signature: Signature
    thing: object
    env: Env
    fresh: Callable[[str], str]
    parse: ParseType
    once: Once

    def batch(self, arguments: Sequence[Expr], type_: Type) -> Expr:
        if not arguments:
            raise BindError(f"the batch function `{self.signature.name}` needs an argument")
        size = _declaration(self.thing).batch_size
        pairs = zip(self.signature.parameters(len(arguments)), arguments, strict=True)
        given = Schema.of((parameter.name, argument.type) for parameter, argument in pairs)
        return self._call(BatchFunction(self._code(()), type_, given, size), arguments, type_)

    def function(self, arguments: Sequence[Expr], type_: Type) -> Expr:
        parameters = self.signature.parameters(len(arguments))
        shapes = tuple(map(self.signature.shape, parameters))
        fitters = [self._fitter(parameter.name) for parameter in parameters]
        fitted = list(map(Fitter.fit, fitters, arguments, shapes))
        function = RowFunction(
            self._code(shapes),
            type_,
            tuple(argument.type for argument in fitted),
            tuple(shape.nullable for shape in shapes),
        )
        bags = [n for n, a in enumerate(arguments) if shapes[n].streams and isinstance(a.type, Bag)]
        # The other arguments of a streaming function are evaluated for each element.
        if (
            len(bags) != 1
            or function.code.waits
            or not all(a.movable for n, a in enumerate(fitted) if n != bags[0])
        ):
            boxed = {n: box for n, a in enumerate(fitted) if (box := self._boxed(a, shapes[n]))}
            given = [boxed.get(n, argument) for n, argument in enumerate(fitted)]
            return self._call(replace(function, boxed=tuple(boxed)), given, type_)
        (position,) = bags
        variable, shape = self._element(arguments[position]), shapes[position].part()
        element = fitters[position].fit(variable, shape)
        others = {n: argument for n, argument in enumerate(fitted) if n != position}
        carried = {n: argument for n, argument in others.items() if argument.columns}
        constants = tuple((n, argument) for n, argument in others.items() if n not in carried)
        packed = bool(carried) or shape.nullable
        aggregate = Streamed(function, position, constants, tuple(carried), packed)
        value = _packed([element, *carried.values()]) if packed else element
        fitted[position] = Reduce(arguments[position], variable.name, aggregate, value)
        return self._call(AfterStreamed(function, position), fitted, type_)

    def _boxed(self, argument: Expr, shape: Shape) -> Expr | None:
        """A nested value that is the same in every row need be converted only once."""
        if not (argument.type.dtype.is_nested() and argument.movable) or _is_read_once(shape):
            return None
        return self.once(Call(Function("box", box, eager=True, template="{}"), (argument,), BYTES))

    def aggregate(
        self, arguments: Sequence[Expr], declaration: Declaration
    ) -> tuple[Expr, str | None]:
        from mrflow.runtime.udf.aggregates import Combined, Conclude

        name, cls = self.signature.name, self.signature.function
        for method in ("add", "merge", "result"):
            if not callable(getattr(cls, method, None)):
                hint = "an aggregate has add(value), merge(other) and result()"
                raise BindError(f"`{name}` has no method `{method}`", hint)
        if not arguments or not isinstance(arguments[0].type, Bag):
            raise BindError(f"the aggregate `{name}` takes a bag", "GROUP the rows first")
        bag, *rest = arguments
        if not all(isinstance(argument, Literal) for argument in rest):
            hint = f"to give `add` several fields, say {name}(bag.(a, b))"
            raise BindError(f"after its bag, `{name}` takes constants for its constructor", hint)
        options = (*(a.value for a in rest if isinstance(a, Literal)), *self.env.constructor)
        self.signature.check(*options)
        variable = self._element(bag)
        value, shape, spread = self._added(variable, Signature(f"{name}.add", cls.add, skip=1))
        result = Signature(f"{name}.result", cls.result).result(declaration.returns, (), self.parse)
        code = self._code((shape,))
        states = Reduce(bag, variable.name, Combined(code, value.type, spread, options), value)
        return self._call(Conclude(code, result.type), [states], result.type), result.name or None

    def _added(self, element: Column, add: Signature) -> tuple[Expr, Shape, bool]:
        """The aggregate's argument, its shape, and whether it is a tuple of what `add` takes."""
        values: list[Expr] = [element]
        if isinstance(element.type, Tuple) and len(add.python.parameters) > 1:
            values = [get_field(element, name) for name in element.type.names]
        parameters = add.parameters(len(values))
        shapes = tuple(map(add.shape, parameters))
        fitters = [self._fitter(parameter.name) for parameter in parameters]
        values = list(map(Fitter.fit, fitters, values, shapes))
        if len(values) == 1 and not shapes[0].nullable:
            return values[0], shapes[0], False
        value: Expr = _packed(values)
        needed = [v for v, shape in zip(values, shapes, strict=True) if not shape.nullable]
        if missing := tuple(map(IsNull, needed)):
            value = Case(missing, (Literal(None, value.type),) * len(missing), value)
        return value, Shape("tuple", tuple, shapes), True

    def _element(self, bag: Expr) -> Column:
        assert isinstance(bag.type, Bag)
        return Column(self.fresh("element"), bag.type.element)

    def _fitter(self, parameter: str) -> Fitter:
        return Fitter(self.env, self.fresh, f"`{self.signature.name}` takes `{parameter}`")

    def _code(self, shapes: tuple[Shape, ...]) -> Code:
        plain = kind_of(self.thing) == "function"
        constructor = (
            self.env.constructor if plain and is_set_up_once(_target(self.thing)) else None
        )
        # Pig's functions often count on seeing all of a small input.
        divides = plain and not (self.signature.pig or self.env.pig)
        return Code(self.signature.name, self.thing, shapes, constructor, divides)

    def _call(self, kernel: Callable[..., Any], arguments: Sequence[Expr], type_: Type) -> Expr:
        function = Function(self.signature.name, kernel, can_fail=True, eager=True, volatile=True)
        return Call(function, tuple(arguments), type_, self.env.site)


def _is_read_once(shape: Shape) -> bool:
    return shape.streams or any(map(_is_read_once, shape.parts))


def _packed(values: Sequence[Expr]) -> MakeTuple:
    return MakeTuple(tuple(f"${n}" for n in range(len(values))), tuple(values))
