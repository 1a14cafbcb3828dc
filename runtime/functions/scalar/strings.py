"""Strings

Positions count from 0, except in `SUBSTR`. They count code points in `.mrf`, and UTF-16 units in
Pig's own functions under Pig.
"""

from functools import reduce
from operator import add

import polars as pl

from mrflow.runtime.core.types import BOOLEAN, BYTES, INT32, LONG, STRING, UNTYPED
from mrflow.runtime.expressions.scope import collect
from mrflow.runtime.expressions.tree import Checked, Expr, Function, Literal
from mrflow.runtime.functions.calls import Env, call
from mrflow.runtime.functions.codecs.lenient import JAVA_BLANKS
from mrflow.runtime.functions.coercion import coerce, whole
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.series import each_row, patch
from mrflow.runtime.functions.shapes import retyped

_TWO_UNITS = "[\U00010000-\U0010ffff]"  # The characters that Java counts twice.
_END = (1 << 31) - 1  # Past the end of any string.
_LONGEST = 1 << 24  # Of a string made by padding or repeating.
_TOO_LONG = f"the result would be longer than {_LONGEST:,} characters"


@builtin(STRING, returns=STRING)
def lower(text: pl.Expr) -> pl.Expr:
    """In lower case.

    mrf> LOWER('ÉCOLE')
    'école'
    """
    return text.str.to_lowercase()


@builtin(STRING, returns=STRING)
def upper(text: pl.Expr) -> pl.Expr:
    """In upper case.

    mrf> UPPER('straße')
    'STRASSE'
    """
    return text.str.to_uppercase()


@builtin(STRING, returns=STRING, rereads=True)
def lcfirst(text: pl.Expr) -> pl.Expr:
    """With the first character in lower case.

    pig> LCFIRST('ABC')
    'aBC'
    """
    return text.str.head(1).str.to_lowercase() + text.str.slice(1)


@builtin(STRING, returns=STRING, rereads=True)
def ucfirst(text: pl.Expr) -> pl.Expr:
    """With the first character in upper case.

    pig> UCFIRST('new york')
    'New york'
    """
    return text.str.head(1).str.to_uppercase() + text.str.slice(1)


@builtin(STRING, STRING, returns=STRING)
def trim(text: pl.Expr, characters: pl.Expr | str = JAVA_BLANKS) -> pl.Expr:
    """Without any of `characters` at either end: by default, spaces and control characters.

    mrf> TRIM(' a b\\t')
    'a b'
    mrf> TRIM('"[a]"', '"[]')
    'a'
    """
    return _unless_null(characters, text.str.strip_chars(characters))


@builtin(STRING, STRING, returns=STRING)
def ltrim(text: pl.Expr, characters: pl.Expr | str = " ") -> pl.Expr:
    """Without any of `characters` at the start: by default, spaces alone.

    mrf> LTRIM('007', '0')
    '7'
    """
    return _unless_null(characters, text.str.strip_chars_start(characters))


@builtin(STRING, STRING, returns=STRING)
def rtrim(text: pl.Expr, characters: pl.Expr | str = " ") -> pl.Expr:
    """Without any of `characters` at the end: by default, spaces alone.

    mrf> RTRIM(' a  ')
    ' a'
    """
    return _unless_null(characters, text.str.strip_chars_end(characters))


def _unless_null(argument: pl.Expr | str, result: pl.Expr) -> pl.Expr:
    return result if isinstance(argument, str) else pl.when(argument.is_not_null()).then(result)


@builtin(STRING, returns=INT32)
def length(text: pl.Expr) -> pl.Expr:
    """The number of code points.

    mrf> LENGTH('naïve')
    5
    """
    return text.str.len_chars().cast(pl.Int64)


@binder("SUBSTRING")
def substring(env: Env, text: Expr, start: Expr, end: Expr | None = None) -> Expr:
    """The characters, or bytes, from `start` up to but not including `end`. It is null if `start`
    is negative, or lies past `end` or past the end of the text. SQL's is `SUBSTR`.

    mrf> SUBSTRING('13-555-0100', 3, 6)
    '555'
    pig> SUBSTRING('abc', 4, 9)
    null
    """
    if text.type != BYTES:
        text = coerce(text, STRING, env, "argument 1 of SUBSTRING")
    given = (start, end or Literal(_END, LONG))
    start, end = (coerce(a, LONG, env, "a position of SUBSTRING") for a in given)
    if text.type == BYTES:
        function = Function("SUBSTRING", _some_bytes, rereads=True)
    elif env.pig:
        function = Function("SUBSTRING", _some_units, eager=True)
    else:
        function = Function("SUBSTRING", _some_characters, rereads=True)
    return call(function, [text, start, end], text.type, env)


def _span(start: pl.Expr, end: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    return start.clip(0, _END), (end.clip(0, _END) - start.clip(0, _END)).clip(0)


def _reaches(start: pl.Expr, end: pl.Expr, size: pl.Expr) -> pl.Expr:
    return (start >= 0) & (start <= end) & (start <= size)


def _some_characters(text: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    return pl.when(_reaches(start, end, text.str.len_chars())).then(
        text.str.slice(*_span(start, end))
    )


def _some_bytes(data: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    return pl.when(_reaches(start, end, data.bin.size())).then(data.bin.slice(*_span(start, end)))


def extra_units(text: pl.Series) -> pl.Series:
    """How many more UTF-16 units than characters each string has."""
    extra_bytes = text.str.len_bytes() - text.str.len_chars()
    return text.str.count_matches(_TWO_UNITS) if extra_bytes.sum() else extra_bytes


def _some_units(text: pl.Series, start: pl.Series, end: pl.Series) -> pl.Series:
    query = pl.LazyFrame({"text": text, "start": start, "end": end})
    result = collect(
        query.select(_some_characters(*map(pl.col, ("text", "start", "end"))))
    ).to_series()
    is_wide = extra_units(text) > 0
    if not is_wide.any():
        return result
    wide = (column.filter(is_wide) for column in (text, start, end))
    return patch(result, is_wide, each_row(_java_substring, pl.String(), *wide))


def _java_substring(text: str, start: int, end: int) -> str | None:
    units = text.encode("utf-16-le")
    if not 0 <= start <= min(end, len(units) // 2):
        return None
    # Java writes half a character as `?`.
    return (
        units[2 * start : 2 * end]
        .decode("utf-16-le", "surrogatepass")
        .encode(errors="replace")
        .decode()
    )


@builtin(STRING, LONG, LONG, returns=STRING, rereads=True)
def substr(text: pl.Expr, start: pl.Expr, count: pl.Expr | None = None) -> pl.Expr:
    """SQL's substring: `count` characters from `start`, which counts from 1, or from the end if it
    is negative.

    mrf> SUBSTR('13-555-0100', 1, 2)
    '13'
    mrf> SUBSTR('13-555-0100', -4)
    '0100'
    """
    start = start.clip(-_END, _END)
    offset = start - (start > 0)
    if count is None:
        return text.str.slice(offset)
    size = (count.clip(0, _END) - (start == 0)).clip(0)
    return _unless_null(count, text.str.slice(offset, size))


@builtin(STRING, LONG, returns=STRING)
def left(text: pl.Expr, count: pl.Expr) -> pl.Expr:
    """The first `count` characters, or all but the last ones if it is negative.

    mrf> LEFT('mrflow', 2)
    'mr'
    """
    return text.str.head(count.clip(-_END, _END))


@builtin(STRING, LONG, returns=STRING)
def right(text: pl.Expr, count: pl.Expr) -> pl.Expr:
    """The last `count` characters, or all but the first ones if it is negative.

    mrf> RIGHT('mrflow', 4)
    'flow'
    """
    return text.str.tail(count.clip(-_END, _END))


@binder("INDEXOF")
def indexof(env: Env, text: Expr, part: Expr, start: Expr | None = None) -> Expr:
    """Where `part` first occurs, at or after `start`; -1 if nowhere. In Pig it is null for a
    bytearray, which has to be cast first.

    mrf> INDEXOF('a/b/c', '/', 2)
    3
    """
    if env.pig and text.type == UNTYPED:
        return Literal(None, INT32)
    start = coerce(start or Literal(0, LONG), LONG, env, "argument 3 of INDEXOF")
    arguments = [*_searched(text, part, env, "INDEXOF"), start]
    return whole(call(Function("INDEXOF", _first_index, rereads=True), arguments, LONG, env), env)


@binder("LAST_INDEX_OF")
def last_index_of(env: Env, text: Expr, part: Expr) -> Expr:
    """Where `part` last occurs; -1 if nowhere.

    mrf> LAST_INDEX_OF('a/b/c', '/')
    3
    """
    function = Function("LAST_INDEX_OF", _last_index, eager=True)
    return whole(call(function, _searched(text, part, env, "LAST_INDEX_OF"), LONG, env), env)


def _searched(text: Expr, part: Expr, env: Env, name: str) -> list[Expr]:
    """The two strings; in Pig, with a character for each UTF-16 unit."""
    both = [coerce(a, STRING, env, f"an argument of {name}") for a in (text, part)]
    function = Function("units", _as_units, template="{}")
    return [call(function, [a], STRING, env) for a in both] if env.pig else both


def _as_units(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(_TWO_UNITS, "${0}\U0010ffff")


def _first_index(text: pl.Expr, part: pl.Expr, start: pl.Expr) -> pl.Expr:
    start = start.clip(0, text.str.len_chars())
    rest = text.str.slice(start)
    # `str.find` counts bytes.
    before = rest.str.splitn(part, 2).struct[0].str.len_chars()
    index = pl.when(part == "").then(start).otherwise(start + before)
    found = rest.str.contains(part, literal=True)
    return pl.when(found).then(index).when(~found).then(-1).cast(pl.Int64)


def _last_index(text: pl.Series, part: pl.Series) -> pl.Series:
    return each_row(str.rfind, pl.Int64(), text, part)


@binder("CONCAT")
def concat(env: Env, first: Expr, second: Expr, *more: Expr) -> Expr:
    """Strings, or bytes, one after another; null if any is.

    mrf> CONCAT('n', '-', (string) 7)
    'n-7'
    """
    given = (first, second, *more)
    types = {a.type for a in given}
    type_ = BYTES if types == {BYTES} else STRING
    parts = [coerce(a, type_, env, "an argument of CONCAT") for a in given]
    joined = call(
        Function("CONCAT", pl.concat_str if type_ == STRING else _added), parts, type_, env
    )
    return retyped(joined, UNTYPED) if types == {UNTYPED} else joined


def _added(*parts: pl.Expr) -> pl.Expr:
    return reduce(add, parts)


@builtin(STRING, returns=STRING, rereads=True)
def concat_ws(separator: pl.Expr, first: pl.Expr, *more: pl.Expr) -> pl.Expr:
    """The strings that are not null, with a separator between them.

    mrf> CONCAT_WS(', ', 'Oslo', null, 'Norway')
    'Oslo, Norway'
    """
    parts = [separator + part for part in (first, *more)]
    return pl.concat_str(parts, ignore_nulls=True).str.strip_prefix(separator)


@builtin(STRING, STRING, returns=BOOLEAN, names=("STARTSWITH", "STARTS_WITH"))
def startswith(text: pl.Expr, prefix: pl.Expr) -> pl.Expr:
    """Whether the text begins with `prefix`.

    mrf> STARTSWITH('PROMO TIN', 'PROMO')
    true
    """
    return text.str.starts_with(prefix)


@builtin(STRING, STRING, returns=BOOLEAN, names=("ENDSWITH", "ENDS_WITH"))
def endswith(text: pl.Expr, suffix: pl.Expr) -> pl.Expr:
    """Whether the text ends with `suffix`.

    mrf> ENDSWITH('a.csv', '.CSV')
    false
    """
    return text.str.ends_with(suffix)


@binder("CONTAINS")
def contains(env: Env, text: Expr, part: Expr) -> Expr:
    """Whether `part`, a plain text, occurs in it.

    mrf> CONTAINS('a+b', '+')
    true
    """
    text, part = (
        coerce(each, STRING, env, f"argument {n} of CONTAINS")
        for n, each in enumerate((text, part), 1)
    )
    return call(Function("CONTAINS", _contains), [text, part], BOOLEAN, env)


def _contains(text: pl.Expr, part: pl.Expr) -> pl.Expr:
    return text.str.contains(part, literal=True)


@builtin(STRING, STRING, returns=BOOLEAN, names=("EqualsIgnoreCase",), can_fail=True)
def equals_ignore_case(a: pl.Expr, b: pl.Expr) -> Checked:
    """Whether two strings differ in case at most. A null is a bad record.

    pig> EqualsIgnoreCase('GET', 'get')
    true
    pig> EqualsIgnoreCase('GET', (chararray) null)
    error: was given a null
    """
    same_upper = (a.str.to_uppercase() == b.str.to_uppercase()) & (
        a.str.len_chars() == b.str.len_chars()
    )
    same = same_upper | (a.str.to_lowercase() == b.str.to_lowercase())
    hint = "LOWER(a) == LOWER(b) gives null instead"
    return Checked(same, same.is_null(), "EqualsIgnoreCase was given a null", hint=hint)


@builtin(STRING, STRING, STRING, returns=STRING, rereads=True)
def replace_text(text: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    """With `new` for each `old`. Both are plain texts, whereas `REPLACE` takes a pattern.

    mrf> REPLACE_TEXT('1.2.3', '.', '$')
    '1$2$3'
    """
    replaced = text.str.replace_all(old.fill_null(""), new.fill_null(""), literal=True)
    return _unless_null(new, pl.when(old == "").then(text).when(old != "").then(replaced))


@builtin(STRING, returns=STRING)
def reverse(text: pl.Expr) -> pl.Expr:
    """The characters from last to first. An accent stays with its letter.

    mrf> REVERSE('flow')
    'wolf'
    """
    return text.str.reverse()


@builtin(STRING, LONG, returns=STRING, can_fail=True)
def repeat(text: pl.Expr, times: pl.Expr) -> Checked:
    """The text so many times over.

    mrf> REPEAT('ab', 3)
    'ababab'
    """
    times = times.clip(0, _LONGEST + 1)
    too_long = times * text.str.len_chars() > _LONGEST
    return Checked(_repeated(text, pl.when(~too_long).then(times)), too_long, _TOO_LONG, times)


def _repeated(text: pl.Expr, times: pl.Expr) -> pl.Expr:
    return pl.when(text.is_not_null()).then(text.repeat_by(times).list.join(""))


@builtin(STRING, LONG, STRING, returns=STRING, can_fail=True)
def lpad(text: pl.Expr, width: pl.Expr, fill: pl.Expr | None = None) -> Checked:
    """Exactly `width` characters: filled up on the left, by default with spaces, or cut short.

    mrf> LPAD('7', 3, '0')
    '007'
    """
    return _padded(text, width, fill, on_left=True)


@builtin(STRING, LONG, STRING, returns=STRING, can_fail=True)
def rpad(text: pl.Expr, width: pl.Expr, fill: pl.Expr | None = None) -> Checked:
    """The same as `LPAD`, filled up on the right.

    mrf> RPAD('a', 4, '.-')
    'a.-.'
    """
    return _padded(text, width, fill, on_left=False)


def _padded(text: pl.Expr, width: pl.Expr, fill: pl.Expr | None, on_left: bool) -> Checked:
    too_long = width > _LONGEST
    size = pl.when(~too_long).then(width.clip(0))
    missing = (size - text.str.len_chars()).clip(0)
    if fill is None:
        padding = pl.lit("").str.pad_end(missing)
    else:
        padding = _repeated(fill, missing // fill.str.len_chars().clip(1) + 1).str.head(missing)
    kept = text.str.head(size)
    return Checked(padding + kept if on_left else kept + padding, too_long, _TOO_LONG, width)
