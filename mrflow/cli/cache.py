"""`mrflow cache`: shows a cache, or makes it smaller."""

from __future__ import annotations

import time

import click

from mrflow.display.text import one_line, size
from mrflow.runtime.fs import storage
from mrflow.runtime.fs.cache import Cache


def show_cache(place: str, most: int | None) -> None:
    """With `most`, first evicts entries down to so many bytes."""
    cache = Cache(place).open(create=False)
    if most is not None:
        cache.trim(most)
    entries = cache.usage()
    held = f"{len(entries):,} {'entry' if len(entries) == 1 else 'entries'}"
    line = f"{one_line(storage.redacted(place))}: {held}, {size(sum(e.size for e in entries))}"
    if entries:
        oldest = time.strftime("%Y-%m-%d %H:%M", time.localtime(entries[0].used))
        line += f"; the next to go was last used on {oldest}"
    click.echo(line)
