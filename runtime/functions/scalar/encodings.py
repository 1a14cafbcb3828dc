"""Hashes and encodings

Where these take bytes, a string stands for its UTF-8 bytes.
"""

import hashlib
from urllib.parse import quote, unquote_plus

import polars as pl

from mrflow.runtime.core.types import BYTES, FLOATS, LONG, STRING
from mrflow.runtime.expressions.tree import Checked, Expr, Function, MakeTuple
from mrflow.runtime.functions.calls import Env, call, unless_lost
from mrflow.runtime.functions.casts import as_text, cast
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.series import each_row, only_where, retry


def _bytes(value: Expr, env: Env, name: str) -> Expr:
    if value.type == BYTES:
        return value
    return cast(coerce(value, STRING, env, f"the argument of {name}"), BYTES, env)


@binder("HASH")
def hash_(env: Env, value: Expr, *more: Expr) -> Expr:
    """A long that is never negative: the upper 63 bits of XXH3 over the value's bytes or its `.mrf`
    text. It is the same on every machine and in every version. One null gives null.

    mrf> HASH('a') % 100
    59
    """
    if more:
        value = MakeTuple(tuple(map(str, range(len(more) + 1))), (value, *more))
    if value.type in FLOATS:
        value = call(
            Function("zero", _one_zero, rereads=True, template="{}"), [value], value.type, env
        )
    if value.type != BYTES:
        value = cast(as_text(value, Env(site=env.site)), BYTES, env)
    return call(Function("HASH", _hashed, eager=True), [value], LONG, env)


def _one_zero(value: pl.Expr) -> pl.Expr:
    return pl.when(value == 0).then(value.abs()).otherwise(value)


def _hashed(data: pl.Series) -> pl.Series:
    # Polars' own hash changes between versions and processors.
    from xxhash import xxh3_64_intdigest

    hashes = pl.Series(list(map(xxh3_64_intdigest, data.fill_null(b"").to_list())), dtype=pl.UInt64)
    return only_where((hashes // 2).cast(pl.Int64), data.is_not_null())


@binder("MD5")
def md5(env: Env, data: Expr) -> Expr:
    """The MD5 digest, in hexadecimal.

    mrf> MD5('abc')
    '900150983cd24fb0d6963f7d28e17f72'
    """
    return _bind_digest("MD5", data, env)


@binder("SHA256")
def sha256(env: Env, data: Expr) -> Expr:
    """The SHA-256 digest, in hexadecimal.

    mrf> SHA256('abc')
    'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'
    """
    return _bind_digest("SHA256", data, env)


def _bind_digest(name: str, data: Expr, env: Env) -> Expr:
    function = Function(name, _digests, (name.lower(),), eager=True, template=f"{name}({{}})")
    return call(function, [_bytes(data, env, name)], STRING, env)


def _digests(data: pl.Series, algorithm: str) -> pl.Series:
    digest = getattr(hashlib, algorithm)
    return each_row(lambda item: digest(item, usedforsecurity=False).hexdigest(), pl.String(), data)


@binder("HEX")
def hex_(env: Env, data: Expr) -> Expr:
    """Two hexadecimal digits for each byte.

    mrf> HEX('é')
    'c3a9'
    """
    return _bind_encoding("HEX", data, env)


def _bind_encoding(name: str, data: Expr, env: Env) -> Expr:
    function = Function(name, _encoded, (name,), template=f"{name}({{}})")
    return call(function, [_bytes(data, env, name)], STRING, env)


def _encoded(data: pl.Expr, name: str) -> pl.Expr:
    return data.bin.encode("hex" if name == "HEX" else "base64")


@builtin(STRING, returns=BYTES, eager=True, can_fail=True)
def unhex(text: pl.Series) -> pl.Series | Checked:
    """The bytes that hexadecimal digits stand for. Other text is a bad record.

    mrf> (string) UNHEX('C3A9')
    'é'
    """
    return unless_lost(text.str.decode("hex", strict=False), text, "the text is not hexadecimal")


@binder("BASE64")
def base64(env: Env, data: Expr) -> Expr:
    """The bytes in base64.

    mrf> BASE64('mrf')
    'bXJm'
    """
    return _bind_encoding("BASE64", data, env)


@builtin(STRING, returns=BYTES, eager=True, can_fail=True)
def unbase64(text: pl.Series) -> pl.Series | Checked:
    """The bytes that base64 stands for. Other text is a bad record.

    mrf> (string) UNBASE64('bXJm')
    'mrf'
    """
    return unless_lost(text.str.decode("base64", strict=False), text, "the text is not base64")


@builtin(STRING, returns=STRING, eager=True)
def url_encode(text: pl.Series) -> pl.Series:
    """With percent escapes for everything but ASCII letters, digits and `-._~`.

    mrf> URL_ENCODE('a b/é')
    'a%20b%2F%C3%A9'
    """
    plain = only_where(text, ~text.str.contains("[^0-9A-Za-z._~-]"))
    return retry(plain, text, lambda rest: each_row(lambda t: quote(t, ""), pl.String(), rest))


@builtin(STRING, returns=STRING, eager=True)
def url_decode(text: pl.Series) -> pl.Series:
    """With percent escapes decoded, and a space for `+`. Bytes that are not UTF-8 become U+FFFD.

    mrf> URL_DECODE('caf%C3%A9+au+lait')
    'café au lait'
    """
    plain = only_where(text, ~text.str.contains("[%+]"))
    return retry(plain, text, lambda rest: each_row(unquote_plus, pl.String(), rest))
