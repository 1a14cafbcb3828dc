"""Joda-Time's patterns, such as `dd/MMM/yyyy:HH:mm:ss Z`: as a way to read, and a way to write."""

import re
from functools import lru_cache

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.functions.codecs.instants import OFFSET
from mrflow.runtime.functions.zones import SECOND, fixed_offset, offset_text, to_wall

# For each letter of a number: its group for `parse_fields`, and the most digits that it has.
_NUMBERS = {
    "y": ("year", 4),
    "Y": ("year", 4),
    "M": ("month", 2),
    "d": ("day", 2),
    "D": ("day_of_year", 3),
    "H": ("hour", 2),
    "h": ("hour", 2),
    "K": ("hour", 2),
    "m": ("minute", 2),
    "s": ("second", 2),
    "S": ("fraction", 9),
}
_WORDS = {
    "M": "(?<month_name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    "|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)",
    "E": "(?:(?:mon|fri|sun)(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|sat(?:urday)?)",
    "a": "(?<half>[ap])m",
    "Z": OFFSET,
    "z": OFFSET,
}
_HINT = "put plain letters in single quotes, as in 'yyyy-MM-dd\\'T\\'HH:mm'"


def _tokens(pattern: str) -> list[tuple[str, int]]:
    """Each letter and how often it is repeated, or a plain text and 0."""
    tokens = []
    for found in re.finditer(r"(?s)([A-Za-z])\1*|''|'((?:[^']|'')*)'?|.", pattern):
        if found[1]:
            tokens.append((found[1], len(found[0])))
        else:
            tokens.append(((found[0] if found[2] is None else found[2]).replace("''", "'"), 0))
    return tokens


def _is_number(letter: str, count: int) -> bool:
    return count > 0 and letter in _NUMBERS and not (letter == "M" and count > 2)


@lru_cache(maxsize=256)
def reading(pattern: str) -> str:
    """The regular expression with which `parse_fields` reads text in this pattern."""
    tokens, parts = _tokens(pattern), []
    for (letter, count), following in zip(tokens, [*tokens[1:], ("", 0)], strict=False):
        if _is_number(letter, count):
            name, most = _NUMBERS[letter]
            digits = f"1,{count if _is_number(*following) else max(count, most)}"
            if (name, count) == ("year", 2):
                name, digits = "short_year", "2"
            parts.append(f"(?<{name}>[0-9]{{{digits}}})")
        elif count and letter not in _WORDS:
            raise BindError(f"the `{letter}` of {pattern!r} cannot be read", _HINT)
        else:
            parts.append(_WORDS[letter] if count else pl.escape_regex(letter))
    letters = {letter for letter, count in tokens if count}
    if letters & {"h", "K"} and "a" not in letters:
        parts.append("(?<half>)")  # Hours up to 12 are taken to be before noon.
    names = re.findall(r"\(\?<(\w+)>", "".join(parts))
    if len(set(names)) < len(names):
        raise BindError(
            f"{pattern!r} has the same field twice", "`MM` is the month, `mm` the minute"
        )
    return f"(?i)^{''.join(parts)}$"


def written(instant: pl.Expr, pattern: str, zone: str) -> pl.Expr:
    parts = [
        _field(instant, letter, count, zone) if count else pl.lit(letter)
        for letter, count in _tokens(pattern)
    ]
    return pl.when(instant.is_not_null()).then(pl.concat_str(parts or [pl.lit("")]))


def _field(instant: pl.Expr, letter: str, count: int, zone: str) -> pl.Expr:
    wall = to_wall(instant, zone)
    time = wall.dt
    match letter:
        case "M" if count > 2:
            return time.to_string("%b" if count == 3 else "%B")
        case "E":
            return time.to_string("%a" if count < 4 else "%A")
        case "a":
            return time.to_string("%p")
        case "S":
            digits = (wall.to_physical() % SECOND).cast(pl.String).str.zfill(6)
            return digits.str.pad_end(count, "0").str.head(count)
        case "Z" if count < 3:
            return offset_text(instant, zone, ":" * (count - 1))
        case "z" if fixed_offset(zone) is None:
            return instant.dt.convert_time_zone(zone).dt.to_string("%Z")
        case "Z" | "z":
            return pl.lit(zone)
    numbers = {
        "y": time.year(),
        "Y": time.year(),
        "x": time.iso_year(),
        "M": time.month(),
        "w": time.week(),
        "d": time.day(),
        "D": time.ordinal_day(),
        "e": time.weekday(),
        "H": time.hour(),
        "k": (time.hour() + 23) % 24 + 1,
        "K": time.hour() % 12,
        "h": (time.hour() + 11) % 12 + 1,
        "m": time.minute(),
        "s": time.second(),
    }
    if letter not in numbers:
        raise BindError(f"`{letter}` is not a letter of a date pattern", _HINT)
    number = numbers[letter] % 100 if letter in "yYx" and count == 2 else numbers[letter]
    return number.cast(pl.String).str.zfill(count)
