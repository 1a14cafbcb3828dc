"""Reads times in the layouts of `strptime`, as Python does where Polars is laxer or stricter."""

from __future__ import annotations

import re
from functools import partial

import polars as pl

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.types import DATE, DATETIME
from mrflow.runtime.functions.series import IT, compute, nulls, only_where, patch, retry
from mrflow.runtime.functions.zones import WALL, fixed_offset, from_wall

_CODE = re.compile(r"%[-_0#:.0-9]*.", re.DOTALL)
# For each field: the letters of the codes that give it, and what stands in if none does.
_DEFAULTS = (
    ("YyCGgFDxcvs+", "%Y", "1900"),
    ("mbBhjUWVFDxcvs+", "%m", "01"),
    ("dejUWVFDxcvs+", "%d", "01"),
)
_ZONE = r"([A-Za-z][A-Za-z0-9_+/-]*|[+-][0-9]{2}(?::?[0-9]{2})?)"
# The abbreviations with one meaning in the tz database. CST, IST, BST and PST have several.
_ABBREVIATIONS = {
    "+00": "UT WET",
    "+01": "CET WEST",
    "+02": "CEST EET SAST",
    "+03": "EEST",
    "+08": "HKT AWST",
    "+09": "JST KST",
    "+10": "AEST",
    "+11": "AEDT",
    "+12": "NZST",
    "+13": "NZDT",
    "-04": "EDT",
    "-05": "EST",
    "-06": "MDT",
    "-07": "MST PDT",
    "-08": "AKDT",
    "-09": "AKST",
    "-10": "HST",
}
_OFFSETS = {name: offset for offset, names in _ABBREVIATIONS.items() for name in names.split()}


def parse_layout(text: pl.Series, layout: str, dtype: pl.DataType = WALL) -> pl.Series:
    """Null where the text does not fit. With a zone in the layout, a datetime comes out in UTC."""
    codes = _CODE.findall(layout)
    if "%Z" in codes:
        return _with_zone_name(text, layout, dtype)
    letters, written = {code[-1] for code in codes}, text
    missing = [(code, value) for given, code, value in _DEFAULTS if letters.isdisjoint(given)]
    if letters & set("HIkl") and "M" not in letters:
        missing.append(("%M", "00"))
    if letters & set("Il") and not letters & set("pP"):
        missing.append(("%p", "AM"))
    if missing:
        layout = "".join(f"{code}|" for code, _ in missing) + layout
        text = "".join(f"{value}|" for _, value in missing) + text

    def read(spelled: str, rest: pl.Series) -> pl.Series:
        return rest.str.strptime(dtype, spelled, strict=False)  # type: ignore[arg-type]

    spellings = [with_fractions(layout, "%.f", f"%{n}f") for n in (3, 6, 9)]
    spellings += [re.sub("%:?z", "%#z", each) for each in spellings]  # Which also reads `Z`.
    first, *others = dict.fromkeys(spellings)
    values = read(first, text)
    for spelled in others:
        values = retry(values, text, partial(read, spelled))
    return _with_whole_years(values, written) if letters & set("YFG") else values


def _with_whole_years(values: pl.Series, text: pl.Series) -> pl.Series:
    """Polars takes `24` for the year 24, where `%Y` needs `0024`."""
    earliest = values.to_frame().select(pl.first().min().dt.year()).item()
    if earliest is None or earliest >= 1000:
        return values
    years = values.dt.year()
    spelled = text.str.contains(pl.lit(years.cast(pl.String).str.zfill(4)), literal=True)
    return only_where(values, (years >= 1000) | spelled)


def _with_zone_name(text: pl.Series, layout: str, dtype: pl.DataType) -> pl.Series:
    """Polars would skip the name, and so take every time for one in UTC."""
    at = next(found.start() for found in _CODE.finditer(layout) if found[0] == "%Z")
    before, after = layout[:at], layout[at + 2 :]
    pattern = f"^({_shape(before)}){_ZONE}({_shape(after)})$"
    head, names, tail = text.str.extract_groups(pattern).struct.unnest()
    times = parse_layout(head + "|" + tail, f"{before}|{after}", dtype)
    if times.dtype in (DATE.dtype, DATETIME.dtype):  # It has no time, or an offset as well.
        return times
    instants = nulls(DATETIME.dtype, len(text))
    for name in names.drop_nulls().unique():
        if zone := _zone_named(name):
            own = (names == name).fill_null(False)
            instants = patch(instants, own, compute(times.filter(own), from_wall(IT, zone)))
    return instants


def _shape(layout: str) -> str:
    """A loose regular expression for the text in a layout."""

    def part(found: re.Match[str]) -> str:
        if not _CODE.fullmatch(found[0]):
            return r"\s*" if found[0].isspace() else pl.escape_regex(found[0])
        if found[0][-1] in "aAbBhpP":
            return "[A-Za-z]+"
        return ".*?" if found[0][-1] in "crvz+%" else r"(?:\s*[.0-9][-0-9:./]*)?"

    return re.sub(f"{_CODE.pattern}|.", part, layout, flags=re.DOTALL)


def _zone_named(name: str) -> str | None:
    if name.upper() in ("UTC", "GMT", "Z"):
        return "UTC"
    if name.upper() in _OFFSETS or not ("/" in name or name[0] in "+-"):
        return _OFFSETS.get(name.upper())
    try:
        fixed_offset(name)
    except BindError:
        return None
    return name


def with_fractions(layout: str, dotted: str, bare: str) -> str:
    """Respells `.%f` and any other `%f`: a fraction of a second, but to Polars nanoseconds."""
    codes = {".%f": dotted, "%f": bare}
    return re.sub(r"\.%f|%.", lambda found: codes.get(found[0], found[0]), layout)
