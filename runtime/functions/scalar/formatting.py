"""Formatting

Values set into a text.
"""

import decimal
import re
from functools import partial

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import BOOLEAN, INTEGERS, NULL, STRING, Decimal, Type, is_number
from mrflow.runtime.expressions.tree import Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call, with_settings
from mrflow.runtime.functions.casts import as_text
from mrflow.runtime.functions.codecs import parse
from mrflow.runtime.functions.coercion import coerce, spelled
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.numeric import BITS, DIGITS
from mrflow.runtime.functions.series import IT, compute, each_row, retry
from mrflow.runtime.functions.shapes import null_with

_SPECIFIER = re.compile(
    r"(?s)%(?:(?P<index>[1-9][0-9]?)\$)?(?P<flags>[-+ 0,(#]*)(?P<width>[0-9]{1,4})?"
    r"(?:\.(?P<precision>[0-9]{1,3}))?(?P<letter>.?)|[^%]+"
)
_PREFIXES = {"x": "0x", "o": "0"}


@frozen
class _Specifier:
    letter: str
    flags: str
    width: int
    precision: int | None
    type: Type


@binder("SPRINTF", "PRINTF")
def sprintf(env: Env, format: Expr, *values: Expr) -> Expr:
    """The values set into a format, as Java does it; null if any is. It knows `%s`, `%d`, `%x`,
    `%o`, `%f`, `%e`, `%b`, `%n` and `%%`, with a position as in `%2$s`, the flags `-+ 0,(#`, a
    width and a precision. A tie is rounded away from zero.

    mrf> SPRINTF('%-4s|%03d|%,.2f', 'id', 7, 1234.565)
    'id  |007|1,234.57'
    """
    format = coerce(format, STRING, env, "the format of SPRINTF")
    return with_settings("SPRINTF", _bind_format, values, [format], STRING, env)


def _bind_format(env: Env, *arguments: Expr | str) -> Expr:
    values, text = [a for a in arguments if isinstance(a, Expr)], str(arguments[-1])
    parts: list[Expr] = [Literal("", STRING)]
    used, following = set(), 0
    for found in _SPECIFIER.finditer(text):
        if found["letter"] in (None, "%", "n"):
            parts.append(Literal({"%": "%", "n": "\n"}.get(found["letter"], found[0]), STRING))
            continue
        if found["letter"].lower() not in set("sdxofeb"):
            raise BindError(f"SPRINTF does not know `{found[0]}`", "a plain percent sign is `%%`")
        n = int(found["index"]) - 1 if found["index"] else following
        following += not found["index"]
        if n >= len(values):
            raise BindError(f"SPRINTF has no value for `{found[0]}`")
        used.add(n)
        parts.append(_bind_value(values[n], found, env))
    result = call(Function("CONCAT", pl.concat_str), parts[1:] or parts, STRING, env)
    for n in sorted(set(range(len(values))) - used):
        result = null_with(values[n], result)
    return result


def _bind_value(value: Expr, found: re.Match[str], env: Env) -> Expr:
    letter, type_ = found["letter"].lower(), value.type
    if type_ == NULL:
        return Literal(None, STRING)
    fits = {
        "s": True,
        "b": type_ == BOOLEAN,
        **dict.fromkeys("dxo", type_ in INTEGERS),
        **dict.fromkeys("fe", is_number(type_) and not (env.pig and type_ in INTEGERS)),
    }
    if not fits[letter]:
        message = f"`{found[0]}` does not take a value of type {spelled(type_, env.pig)}"
        raise BindError(message, "`%s` takes any value")
    precision = int(found["precision"]) if found["precision"] else None
    specifier = _Specifier(
        found["letter"], found["flags"], int(found["width"] or 0), precision, type_
    )
    template = f"SPRINTF({found[0]!r}, {{}})"
    function = Function("SPRINTF", _formatted, (specifier,), eager=True, template=template)
    return call(function, [as_text(value, env) if letter in "sb" else value], STRING, env)


def _formatted(values: pl.Series, specifier: _Specifier) -> pl.Series:
    if specifier.letter.lower() in "sb":
        text = values.str.slice(0, specifier.precision)
    else:
        text = _number(values, specifier)
    if specifier.letter.isupper():
        text = text.str.to_uppercase()
    pad = text.str.pad_end if "-" in specifier.flags else text.str.pad_start
    return pad(specifier.width)


def _number(values: pl.Series, specifier: _Specifier) -> pl.Series:
    letter, flags = specifier.letter.lower(), specifier.flags
    if letter in _PREFIXES:
        mask = (1 << BITS[specifier.type]) - 1  # A negative number shows its bits.
        signed = each_row(lambda value: format(value & mask, letter), pl.String(), values)
    else:
        signed = values.cast(pl.Float64 if values.dtype.is_float() else values.dtype).cast(
            pl.String
        )
    digits = signed.str.strip_prefix("-")
    if letter in "fe":
        digits = _rounded(digits, letter, 6 if specifier.precision is None else specifier.precision)
    if "," in flags:
        whole, rest = digits.str.extract("^([0-9]*)"), digits.str.replace("^[0-9]*", "")
        groups = whole.str.reverse().str.replace_all("...", "${0},").str.strip_suffix(",")
        digits = groups.str.reverse() + rest
    is_negative = IT.str.starts_with("-")
    plus = "+" if "+" in flags else " " if " " in flags else ""
    plus += _PREFIXES.get(letter, "") if "#" in flags else ""
    before = pl.when(is_negative).then(pl.lit("(" if "(" in flags else "-")).otherwise(pl.lit(plus))
    after = pl.when(is_negative & ("(" in flags)).then(pl.lit(")")).otherwise(pl.lit(""))
    body = pl.lit(digits)
    if "0" in flags:
        room = specifier.width - (before + after).str.len_chars().cast(pl.Int64)
        is_word = body.is_in(["NaN", "Infinity"])
        body = pl.when(is_word).then(body).otherwise(body.str.pad_start(room.clip(0), "0"))
    return compute(signed, before + body + after)


def _rounded(digits: pl.Series, letter: str, places: int) -> pl.Series:
    slowly = partial(each_row, partial(_one_rounded, letter=letter, places=places), pl.String())
    if letter == "e" or places >= DIGITS:
        return slowly(digits)
    return retry(parse(digits, Decimal(DIGITS, places)).cast(pl.String), digits, slowly)


def _one_rounded(digits: str, letter: str, places: int) -> str:
    value = decimal.Decimal(digits)
    if not value.is_finite():
        return str(value)
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        mantissa, _, exponent = format(value, f".{places}{letter}").partition("e")
    return f"{mantissa}e{int(exponent) if value else 0:+03d}" if exponent else mantissa
