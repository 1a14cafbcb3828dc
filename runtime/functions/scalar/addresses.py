"""IP addresses

An address is text: IPv4 in four decimal parts, or IPv6. A network is an address with `/bits`, or
one address alone. Other text is a bad record, which `TRY` turns into null.
"""

import ipaddress
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, BYTES, LONG, STRING
from mrflow.runtime.expressions.tree import Checked, Expr, Function
from mrflow.runtime.functions.calls import Env, call, unless_lost
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.operators.comparisons import between

_PART = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"^{_PART}(?:\.{_PART}){{3}}$"
_MAPPED = bytes(10) + b"\xff\xff"  # IPv6 keeps the addresses of IPv4 behind this prefix.


def _each_distinct(convert: Callable[[Any], Any], dtype: Any, values: pl.Series) -> pl.Series:
    """Null where `convert` refuses a value."""

    def attempt(value: Any) -> Any:
        try:
            return convert(value)
        except (OSError, ValueError):
            return None

    distinct = values.drop_nulls().unique()
    converted = pl.Series(list(map(attempt, distinct.to_list())), dtype=dtype)
    return values.replace_strict(distinct, converted, default=None, return_dtype=dtype)


def _packed(text: str) -> bytes:
    if ":" in text:
        return socket.inet_pton(socket.AF_INET6, text.partition("%")[0])
    return _MAPPED + socket.inet_pton(socket.AF_INET, text)


def _spelled(packed: bytes) -> str:
    address = ipaddress.IPv6Address(packed)
    return str(address.ipv4_mapped or address)


@builtin(STRING, returns=BOOLEAN, names=("IS_IPV4",))
def is_ipv4(text: pl.Expr) -> pl.Expr:
    """Whether the text is an IPv4 address.

    mrf> IS_IPV4('192.0.2.256')
    false
    """
    return text.str.contains(_IPV4)


@builtin(STRING, returns=BOOLEAN, names=("IS_IPV6",), eager=True)
def is_ipv6(text: pl.Series) -> pl.Series:
    """Whether the text is an IPv6 address.

    mrf> IS_IPV6('2001:db8::1')
    true
    """
    valid = _each_distinct(_packed, pl.Binary, text).is_not_null()
    return (valid & text.str.contains(":", literal=True)).set(text.is_null(), None)


@builtin(STRING, returns=LONG, names=("IPV4_NUMBER", "INET_ATON"), can_fail=True, eager=True)
def ipv4_number(address: pl.Series) -> pl.Series | Checked:
    """An IPv4 address as the number that tables of address ranges hold.

    mrf> IPV4_NUMBER('192.0.2.1')
    3221225985
    """
    valid = address.set(~address.str.contains(_IPV4).fill_null(False), None)
    a, b, c, d = valid.str.split_exact(".", 3).struct.unnest().cast(pl.Int64)
    number = ((a * 256 + b) * 256 + c) * 256 + d
    return unless_lost(number, address, "the text is not an IPv4 address")


@builtin(LONG, returns=STRING, names=("IPV4_TEXT", "INET_NTOA"), can_fail=True)
def ipv4_text(number: pl.Expr) -> Checked:
    """The inverse of IPV4_NUMBER.

    mrf> IPV4_TEXT(3221225985)
    '192.0.2.1'
    """
    text = pl.concat_str((number // 256**n % 256 for n in (3, 2, 1, 0)), separator=".")
    outside = ~number.is_between(0, 2**32 - 1)
    return Checked(text, outside, "the number is not an IPv4 address", number)


@builtin(STRING, returns=BYTES, can_fail=True, eager=True)
def ip_bytes(address: pl.Series) -> pl.Series | Checked:
    """An address of either kind as 16 bytes, which compare and sort as addresses do.

    mrf> HEX(IP_BYTES('192.0.2.1'))
    '00000000000000000000ffffc0000201'
    """
    packed = _each_distinct(_packed, pl.Binary, address)
    return unless_lost(packed, address, "the text is not an IP address")


@builtin(BYTES, returns=STRING, can_fail=True, eager=True)
def ip_text(packed: pl.Series) -> pl.Series | Checked:
    """The inverse of IP_BYTES, in the shortest spelling.

    mrf> IP_TEXT(IP_BYTES('2001:DB8:0:0:0:0:0:1'))
    '2001:db8::1'
    """
    text = _each_distinct(_spelled, pl.String, packed)
    return unless_lost(text, packed, "an IP address has 16 bytes")


@builtin(STRING, LONG, returns=STRING, can_fail=True, eager=True)
def ip_network(address: pl.Series, bits: pl.Series) -> pl.Series | Checked:
    """The network of so many bits that an address is in.

    mrf> IP_NETWORK('192.0.2.77', 24)
    '192.0.2.0/24'
    """
    written = address + "/" + bits.cast(pl.String)
    network = _each_distinct(
        lambda text: str(ipaddress.ip_network(text, False)), pl.String, written
    )
    return unless_lost(network, written, "the text is not a network")


def _end(text: str, last: bool) -> bytes:
    network = ipaddress.ip_network(text, strict=False)
    return _packed(str(network.broadcast_address if last else network.network_address))


def _ends(networks: pl.Series, last: bool) -> pl.Series | Checked:
    ends = _each_distinct(partial(_end, last=last), pl.Binary, networks)
    return unless_lost(ends, networks, "the text is not a network")


def _bind_end(name: str, network: Expr, env: Env) -> Expr:
    function = Function(name, _ends, (name == "CIDR_LAST",), True, True, template=f"{name}({{}})")
    return call(function, [coerce(network, STRING, env, "a network")], BYTES, env)


@binder("CIDR_FIRST")
def cidr_first(env: Env, network: Expr) -> Expr:
    """The first address of a network, as IP_BYTES gives it.

    mrf> IP_TEXT(CIDR_FIRST('192.0.2.77/24'))
    '192.0.2.0'
    """
    return _bind_end("CIDR_FIRST", network, env)


@binder("CIDR_LAST")
def cidr_last(env: Env, network: Expr) -> Expr:
    """The last address of a network, as IP_BYTES gives it.

    mrf> IP_TEXT(CIDR_LAST('2001:db8::/120'))
    '2001:db8::ff'
    """
    return _bind_end("CIDR_LAST", network, env)


@binder("IN_CIDR")
def in_cidr(env: Env, address: Expr, network: Expr) -> Expr:
    """Whether an address is in a network. After ON, it makes a range join.

    mrf> IN_CIDR('10.1.2.3', '10.0.0.0/8')
    true
    """
    function = Function("IP_BYTES", ip_bytes, can_fail=True, eager=True)
    packed = call(function, [coerce(address, STRING, env, "an address")], BYTES, env)
    return between(packed, cidr_first(env, network), cidr_last(env, network), env)
