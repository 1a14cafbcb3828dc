"""Making and measuring tuples, bags and maps

`(a, b)`, `{a, b}` and `[key, value]` are short for `TOTUPLE`, `TOBAG` and `TOMAP`.
"""

from collections.abc import Sequence

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import (
    BYTES,
    JSON,
    LONG,
    NULL,
    STRING,
    UNTYPED,
    Bag,
    Map,
    OpenTuple,
    Tuple,
    Type,
)
from mrflow.runtime.expressions.tree import (
    Checked,
    Expr,
    Function,
    Literal,
    MakeTuple,
    get_field,
)
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.casts import as_open, as_text, cast, untyped
from mrflow.runtime.functions.codecs import json_parts
from mrflow.runtime.functions.coercion import coerce, spelled, unify
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.scalar.strings import extra_units
from mrflow.runtime.functions.series import each_row, regroup
from mrflow.runtime.functions.shapes import (
    canonical,
    entries,
    entry_bag,
    from_entries,
    holds_map,
    listed,
    map_elements,
    null_with,
)


@binder("SIZE")
def size(env: Env, value: Expr) -> Expr:
    """The number of characters of a string, bytes of `bytes` or a bytearray, fields of a tuple,
    rows of a bag, entries of a map, or members of a JSON array or object. Otherwise it is 1.

    mrf> SIZE({1, null, 3})
    3
    pig> SIZE('naïve')
    5
    """
    type_ = value.type
    if type_ == JSON or (type_ == STRING and env.pig):
        kernel = _json_size if type_ == JSON else _java_length
        return call(Function("SIZE", kernel, eager=True), [value], LONG, env)
    if isinstance(type_, Bag | OpenTuple | Map) or type_ in (STRING, UNTYPED, BYTES):
        return call(Function("SIZE", _size, (type_,), template="SIZE({})"), [value], LONG, env)
    return null_with(value, Literal(len(type_.fields) if isinstance(type_, Tuple) else 1, LONG))


def _size(value: pl.Expr, type_: Type) -> pl.Expr:
    if type_ == STRING:
        count = value.str.len_chars()
    elif type_ in (UNTYPED, BYTES):
        count = value.cast(pl.Binary).bin.size()
    else:
        count = value.map.len() if isinstance(type_, Map) else value.list.len()
    return count.cast(pl.Int64)


def _java_length(text: pl.Series) -> pl.Series:
    return (text.str.len_chars() + extra_units(text)).cast(pl.Int64)


def _json_size(values: pl.Series) -> pl.Series:
    def count(text: str) -> int:
        parts = json_parts.members(text) if text.startswith("{") else json_parts.items(text)
        return 1 if parts is None else len(parts)

    return each_row(count, pl.Int64(), values)


@binder("TOTUPLE")
def totuple(env: Env, *values: Expr) -> Expr:
    """A tuple of the values.

    pig> TOTUPLE(1, 'a')
    (1, 'a')
    """
    return MakeTuple(tuple(f"${n}" for n in range(len(values))), values)


@binder("TOBAG")
def tobag(env: Env, *values: Expr) -> Expr:
    """A bag with a row for each value: a tuple as it is, and anything else as the only field. The
    values take their common type in `.mrf`. In Pig, mixed types make rows of unknown type.

    pig> TOBAG(1, 2)
    {(1), (2)}
    mrf> TOBAG((1, 'a'), (2.5, 'b'))
    {(1.0, 'a'), (2.5, 'b')}
    """
    if any(_is_row(value) for value in values) or (env.pig and not _agree(values)):
        adopts = not env.pig
        values = tuple(
            v if _is_row(v) or (adopts and v.type == NULL) else totuple(env, v) for v in values
        )
    if env.pig and not _agree(values):
        return listed([as_open(value, env) for value in values], Bag(OpenTuple()))
    items = unify(values, env)
    element = items[0].type if items else NULL
    return listed(items, Bag(element) if items and _is_row(items[0]) else _bare(element, env))


def _is_row(value: Expr) -> bool:
    return isinstance(value.type, Tuple | OpenTuple)


def _bare(element: Type, env: Env) -> Bag:
    return Bag(element, "$0" if env.pig else "value")


def _agree(values: Sequence[Expr]) -> bool:
    return _alike([value.type for value in values])


def _alike(types: Sequence[Type]) -> bool:
    """Whether they are one type, but for the names of fields and for nulls."""
    known = [type_ for type_ in types if type_ != NULL]
    rows = [[f.type for f in type_] for type_ in known if isinstance(type_, Tuple)]
    if len(rows) == len(known) and len({len(row) for row in rows}) == 1:
        return all(map(_alike, zip(*rows, strict=True)))
    bags = [type_.element for type_ in known if isinstance(type_, Bag)]
    return _alike(bags) if bags and len(bags) == len(known) else len(set(known)) <= 1


@binder("TOMAP")
def tomap(env: Env, *keys_and_values: Expr) -> Expr:
    """A map from keys and values in turn, or from a bag of pairs. Keys are strings, and a null one
    is a bad record. If a key comes twice, the last value wins.

    mrf> TOMAP('a', 1, 'b', 2, 'a', 3)
    ['a'#3, 'b'#2]
    pig> TOMAP({('x', 1.5)})
    ['x'#1.5]
    """
    given = keys_and_values
    if len(given) == 1 and isinstance(given[0].type, Bag):
        return from_entries(_with_keys(_pairs(given[0], env), env))
    if len(given) % 2:
        raise BindError("a map needs a value for each key, or one bag of pairs")
    keys = [coerce(key, STRING, env, "the key of a map") for key in given[::2]]
    values = given[1::2]
    is_mixed = env.pig and not _agree(values)
    values = tuple(untyped(value, env) for value in values) if is_mixed else unify(values, env)
    type_ = values[0].type if values else NULL
    pairs = [MakeTuple(("key", "value"), pair) for pair in zip(keys, values, strict=True)]
    bag = listed(pairs, entry_bag(type_))
    known = all(isinstance(key, Literal) and key.value is not None for key in keys)
    return from_entries(bag if known else _with_keys(bag, env))


def _pairs(bag: Expr, env: Env) -> Expr:
    assert isinstance(bag.type, Bag)
    row = bag.type.element
    if isinstance(row, OpenTuple):
        return cast(bag, entry_bag(row.element), env)
    if not isinstance(row, Tuple) or len(row.fields) != 2:
        raise BindError(f"TOMAP needs a bag of pairs, not {bag.type}")
    if row.fields[0].type not in (STRING, UNTYPED):
        raise BindError(f"the key of a map must be a string, not {row.fields[0].type}")
    return cast(bag, entry_bag(row.fields[1].type), env)


def _with_keys(pairs: Expr, env: Env) -> Expr:
    function = Function("keys", _check_keys, can_fail=True, template="{}")
    return call(function, [pairs], pairs.type, env)


def _check_keys(pairs: pl.Expr) -> Checked:
    missing = pairs.list.eval(pl.element().struct.field("key").is_null()).list.any()
    return Checked(pairs, missing, "the key of a map is null")


def _map(value: Expr, env: Env, name: str) -> tuple[Expr, Type]:
    """A map, and the type of its values."""
    if value.type in (UNTYPED, NULL, JSON):
        value = cast(value, Map(JSON if value.type == JSON else UNTYPED), env)
    if not isinstance(value.type, Map):
        raise BindError(f"{name} needs a map, not {spelled(value.type, env.pig)}")
    return value, value.type.value


@binder("KEYSET", "JSON_KEYS")
def keyset(env: Env, map: Expr) -> Expr:
    """A bag of the keys of a map or a JSON object.

    mrf> KEYSET(['a'#1, 'b'#2])
    {('a'), ('b')}
    """
    bag = Bag(STRING, "$0" if env.pig else "key")
    return call(Function("KEYSET", _keys), [_map(map, env, "KEYSET")[0]], bag, env)


def _keys(map_: pl.Expr) -> pl.Expr:
    return map_.map.keys()


@binder("VALUELIST")
def valuelist(env: Env, map: Expr) -> Expr:
    """A bag of the values of a map.

    mrf> VALUELIST(['a'#1, 'b'#1])
    {(1), (1)}
    """
    return _values_of("VALUELIST", map, env, distinct=False)


@binder("VALUESET")
def valueset(env: Env, map: Expr) -> Expr:
    """A bag of the distinct values of a map.

    mrf> VALUESET(['a'#1, 'b'#1])
    {(1)}
    """
    return _values_of("VALUESET", map, env, distinct=True)


def _values_of(name: str, given: Expr, env: Env, distinct: bool) -> Expr:
    map_, value = _map(given, env, name)
    if distinct and holds_map(value):
        map_ = from_entries(canonical(entries(map_)))
    function = Function(name, _values, (distinct,), template=f"{name}({{}})")
    if not isinstance(value, Tuple | OpenTuple):
        return call(function, [map_], _bare(value, env), env)
    return map_elements(call(function, [map_], Bag(value), env), lambda row: totuple(env, row))


def _values(map_: pl.Expr, distinct: bool) -> pl.Expr:
    values = map_.map.values()
    return values.list.unique(maintain_order=True) if distinct else values


@binder("INVERSEMAP")
def inversemap(env: Env, map: Expr) -> Expr:
    """A map from the text of each value to a bag of its keys. Null values are left out.

    mrf> INVERSEMAP(['a'#1, 'b'#2, 'c'#1])
    ['1'#{('a'), ('c')}, '2'#{('b')}]
    """

    def with_text(entry: Expr) -> Expr:
        text = as_text(get_field(entry, "value"), env)
        return MakeTuple(("key", "value"), (text, get_field(entry, "key")))

    swapped = map_elements(entries(_map(map, env, "INVERSEMAP")[0]), with_text)
    function = Function("INVERSEMAP", _gathered, eager=True)
    return from_entries(call(function, [swapped], entry_bag(_bare(STRING, env)), env))


def _gathered(pairs: pl.Series) -> pl.Series:
    frame = pairs.to_frame("pair").with_row_index("row").explode("pair", keep_nulls=False)
    groups = frame.unnest("pair").group_by("row", "key", maintain_order=True).agg("value")
    return regroup(groups, pl.struct("key", "value"), pairs.is_not_null())
