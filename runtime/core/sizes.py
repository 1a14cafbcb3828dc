"""Reads a number of bytes as people write it."""

import re

_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE | re.ASCII)


def bytes_in(text: str) -> int | None:
    """`1kB` is 1,000 and `1KiB` is 1,024. None if it is no size."""
    if (found := _SIZE.fullmatch(text.strip())) is None:
        return None
    number, prefix, binary = found.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    unit: int = (1024 if binary else 1000) ** power
    return round(float(number) * unit)
