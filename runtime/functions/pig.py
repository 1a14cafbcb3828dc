"""Only in Pig

Pig's classes for one type, such as `IntSum`, `DoubleAvg` or `BagSize`, are the general function.
"""

import base64
import math
import statistics
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import polars as pl
from xxhash import xxh3_64_intdigest

from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.types import BOOLEAN, DOUBLE, INT32, STRING, UNTYPED, Bag, OpenTuple, Tuple
from mrflow.runtime.expressions.bags import BagDistinct
from mrflow.runtime.expressions.tree import Expr, Function, Literal, MakeTuple
from mrflow.runtime.fs.file import File
from mrflow.runtime.fs.listing import list_files
from mrflow.runtime.functions.casts import cast, untyped
from mrflow.runtime.functions.declare import Env, binder, call
from mrflow.runtime.functions.elements import as_bag, bound, field_at
from mrflow.runtime.functions.series import each_row
from mrflow.runtime.functions.shapes import map_elements

_PAIRS = Bag(Tuple.of([("var1", STRING), ("var2", STRING), ("value", DOUBLE)]))
_BLOOM_VERSION = "bloom1"
_MOST_BITS = 1 << 29


@binder("ARITY", dialect="pig")
def arity(env: Env, *fields: Expr) -> Expr:
    """The number of fields, as in `ARITY(*)`.

    pig> ARITY(7, 'a')
    2
    """
    if len(fields) == 1 and isinstance(fields[0].type, Tuple | OpenTuple):
        return cast(bound("SIZE", env, fields[0]), INT32, env)
    return Literal(len(fields), INT32)


@binder("COR", dialect="pig")
def cor(env: Env, first: Expr, second: Expr, *more: Expr) -> Expr:
    """Pearson's correlation of each pair of some bags of numbers, taken row by row. DEFINE may give
    them names. Both bags are held in memory.

    pig> COR({(1.0), (2.0), (3.0)}, {(6.0), (4.0), (2.0)})
    {('var0', 'var1', -1.0)}
    """
    bags = [
        map_elements(as_bag("COR", bag, env), lambda row: cast(field_at(row, 0), DOUBLE, env))
        for bag in (first, second, *more)
    ]
    names = tuple(f"var{n}" for n in range(len(bags)))
    names = env.constructor if len(env.constructor) == len(bags) else names
    return call(Function("COR", _correlations, (names,), eager=True), bags, _PAIRS, env)


def _correlations(*arguments: pl.Series | Sequence[str]) -> pl.Series:
    *bags, names = arguments

    def of_row(*columns: list[float | None]) -> list[dict[str, object]]:
        pairs = combinations(zip(names, columns, strict=True), 2)
        return [{"var1": a, "var2": b, "value": _correlation(x, y)} for (a, x), (b, y) in pairs]

    return each_row(of_row, _PAIRS.dtype, *map(pl.Series, bags))


def _correlation(xs: list[float | None], ys: list[float | None]) -> float:
    pairs = [(x, y) for x, y in zip(xs, ys, strict=False) if x is not None and y is not None]
    try:
        return statistics.correlation([x for x, _ in pairs], [y for _, y in pairs])
    except statistics.StatisticsError:
        return math.nan


@binder("BuildBloom", dialect="pig")
def build_bloom(env: Env, keys: Expr) -> Expr:
    """A Bloom filter of a bag of keys, to be stored for `Bloom`. DEFINE gives it a name of a hash
    and then the number of keys and the rate of false matches, or `'fixed'`, the number of bits and
    that of hashes. The hash is mrflow's own, so Pig cannot read the filter.

    pig> SIZE(BuildBloom({('a'), ('b')})) > 0
    true
    """
    hashes = map_elements(as_bag("BuildBloom", keys, env), lambda row: _key_text([row], env))
    function = Function("BuildBloom", _build, _dimensions(env.constructor), eager=True)
    return call(function, [BagDistinct(hashes)], UNTYPED, env)


@binder("Bloom", dialect="pig")
def bloom(env: Env, *key: Expr) -> Expr:
    """Whether a key may be in the filter of `BuildBloom` at the path that DEFINE gives it.

    pig> Bloom('a')
    rejected: needs the path of a filter
    """
    if len(env.constructor) != 1 or not key:
        raise BindError(
            "Bloom needs the path of a filter, as a constant", "DEFINE known Bloom('path');"
        )
    function = Function("Bloom", _may_hold, env.constructor, eager=True, volatile=True)
    return call(function, [_key_text(key, env)], BOOLEAN, env)


def _key_text(key: Sequence[Expr], env: Env) -> Expr:
    if len(key) > 1 or not isinstance(key[0].type, Tuple | OpenTuple):
        key = [MakeTuple(tuple(f"${n}" for n in range(len(key))), tuple(key))]
    return untyped(key[0], env)


def _dimensions(constructor: Sequence[str]) -> tuple[int, int]:
    """The number of bits, and of hashes."""
    try:
        if len(constructor) == 4:
            bits, hashes = int(constructor[2]), int(constructor[3])
        else:
            count, rate = map(float, constructor[1:] or (100_000, 0.01))
            bits = math.ceil(-count * math.log(rate) / math.log(2) ** 2)
            hashes = max(1, round(bits / count * math.log(2)))
    except (ValueError, ArithmeticError):
        bits = hashes = 0
    if not (0 < bits <= _MOST_BITS and 0 < hashes <= 64):
        hint = "DEFINE it as BuildBloom('jenkins', '1000', '0.01')"
        raise BindError(f"BuildBloom cannot make a filter of {', '.join(constructor)}", hint)
    return bits, hashes


def _places(key: str, bits: int, hashes: int) -> Iterator[int]:
    step, start = divmod(xxh3_64_intdigest(key.encode()), 1 << 32)
    return ((start + n * (step | 1)) % bits for n in range(hashes))


def _build(bags: pl.Series, bits: int, hashes: int) -> pl.Series:
    def of_row(keys: list[str | None]) -> str:
        bitmap = bytearray(-(-bits // 8))
        for place in (place for key in keys if key for place in _places(key, bits, hashes)):
            bitmap[place >> 3] |= 1 << (place & 7)
        return f"{_BLOOM_VERSION}:{bits}:{hashes}:{base64.b64encode(bitmap).decode()}"

    return each_row(of_row, pl.String(), bags)


def _may_hold(keys: pl.Series, path: str) -> pl.Series:
    bits, hashes, bitmap = _read(tuple(list_files(path)))

    def of_row(key: str) -> bool:
        return all(bitmap[at >> 3] >> (at & 7) & 1 for at in _places(key, bits, hashes))

    return each_row(of_row, pl.Boolean(), keys)


@lru_cache(maxsize=4)
def _read(files: tuple[File, ...]) -> tuple[int, int, bytes]:
    parts = b"".join(file.open().read() for file in files).decode(errors="replace").split(":")
    if len(parts) != 4 or parts[0] != _BLOOM_VERSION:
        name = files[0].name if files else "the path given to Bloom"
        raise RunError(f"{name} is not a filter of mrflow's BuildBloom", "build it again")
    return int(parts[1]), int(parts[2]), base64.b64decode(parts[3])
