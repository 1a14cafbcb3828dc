"""JSON

A `json` value is any JSON value. `j#'key'` is a member of an object and `j#0` an element of an
array, from the end if negative; both are null where there is none, and so is JSON's own null. A
cast takes the value out, as in `(long) j#'id'` or `(bag{(tag: string)}) j#'tags'`. Beside a value
of another type, and as an argument, it is cast without being asked.
"""

import re

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import JSON, LONG, STRING, UNTYPED, Bag
from mrflow.runtime.expressions.bags import BagConcat, BagFilter, BagMap, or_empty
from mrflow.runtime.expressions.tree import Expr, Function, IsNull, Literal, only_if
from mrflow.runtime.functions.calls import Env, call, with_settings
from mrflow.runtime.functions.casts import cast
from mrflow.runtime.functions.codecs import to_json
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.elements import element_of
from mrflow.runtime.functions.operators.access import index
from mrflow.runtime.functions.operators.comparisons import compare, logical_not
from mrflow.runtime.functions.shapes import retyped

_STEP = r"""\.(?P<name>[^.\["*]+)|\."(?P<quoted>[^"]*)"|\[(?P<number>-?[0-9]{1,9}|\*)\]"""
_MOST_STARS = 8
_KINDS = {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}


def _document(value: Expr, env: Env, name: str) -> Expr:
    if value.type in (STRING, UNTYPED):
        return cast(retyped(value, STRING), JSON, env)
    return coerce(value, JSON, env, f"argument 1 of {name}")


@binder("JSON_EXTRACT")
def json_extract(env: Env, json: Expr, path: Expr) -> Expr:
    """The value at a path of keys and positions, in a json value or in JSON text.

    In a constant path, `[*]` stands for each element of an array, and makes the result a bag of all
    that is found.

    mrf> JSON_EXTRACT('{"items": [{"id": 1}, {}, {"id": 2}]}', '$.items[*].id')
    {('1'), ('2')}
    mrf> (string) JSON_EXTRACT('{"user": {"tags": ["a", "b"]}}', '$.user.tags[1]')
    'b'
    """
    json, path = _document(json, env, "JSON_EXTRACT"), coerce(path, STRING, env, "a JSON path")
    if isinstance(path, Literal) and path.value is not None:
        return _bind_path(env, json, path.value, constant=True)
    return with_settings("JSON_EXTRACT", _bind_path, [json], [path], JSON, env)


def _bind_path(env: Env, value: Expr, path: str, constant: bool = False) -> Expr:
    steps = path[1:] if path.startswith("$") else path if path.startswith("[") else f".{path}"
    if re.sub(_STEP, "", steps):
        raise BindError(f"{path!r} is not a JSON path", """write it like '$.a."b c"[0]'""")
    found = list(re.finditer(_STEP, steps))
    if sum(step["number"] == "*" for step in found) > (_MOST_STARS if constant else 0):
        raise BindError(f"a path with [*] must be a constant, with {_MOST_STARS} of them at most")
    return _followed(value, found, env)


def _followed(value: Expr, steps: list[re.Match[str]], env: Env) -> Expr:
    for at, step in enumerate(steps):
        name, number = step["name"] or step["quoted"], step["number"]
        if number == "*":
            is_array = compare("==", json_type(env, value), Literal("array", STRING), env)
            items = or_empty(json_items(env, only_if(is_array, value)))
            item = element_of(items)
            found: Expr = BagMap(items, item.name, _followed(item, steps[at + 1 :], env), "item")
            if any(later["number"] == "*" for later in steps[at + 1 :]):
                return BagConcat(found)
            each = element_of(found)
            return BagFilter(found, each.name, logical_not(IsNull(each)))
        value = index(value, Literal(int(number), LONG) if number else Literal(name, STRING), env)
    return value


@binder("JSON_ITEMS")
def json_items(env: Env, json: Expr) -> Expr:
    """A bag of `item`, the elements of an array. Any other value is a bad record.

    mrf> JSON_ITEMS('[1, "a", {"b": 2}]')
    {('1'), ('"a"'), ('{"b": 2}')}
    """
    return cast(_document(json, env, "JSON_ITEMS"), Bag(JSON, "item"), env)


@binder("JSON_TYPE")
def json_type(env: Env, json: Expr) -> Expr:
    """One of `object`, `array`, `string`, `number`, `boolean` and `null`.

    mrf> JSON_TYPE(((json) '{"id": "7"}')#'id')
    'string'
    """
    return call(
        Function("JSON_TYPE", _kind, rereads=True), [_document(json, env, "JSON_TYPE")], STRING, env
    )


def _kind(value: pl.Expr) -> pl.Expr:
    kind = value.str.head(1).replace_strict(_KINDS, default="number", return_dtype=pl.String)
    return pl.when(value.is_not_null()).then(kind)


@binder("TO_JSON")
def to_json_text(env: Env, value: Expr) -> Expr:
    """Any value as JSON text. A tuple or a map is an object, and a bag an array.

    mrf> TO_JSON(['sizes'#{1, 2}])
    '{"sizes":[1,2]}'
    """
    function = Function("TO_JSON", to_json, (value.type,), eager=True, template="TO_JSON({})")
    return call(function, [value], STRING, env)
