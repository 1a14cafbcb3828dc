"""A run's statistics in, a message to each `--notify` URL out, through Apprise.

Any part of such a URL may be a secret, even its host. So no message of ours shows one, and
Apprise's own log, which does, is off while it works.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mrflow.display.summary import summary
from mrflow.display.text import duration, harmless, one_line
from mrflow.runtime.core.errors import UsageError, need

_PATIENCE_SECONDS = 30
_LONGEST_ERROR = 2000


class Notifier:
    def __init__(self, urls: Sequence[str]) -> None:
        """Refuses a URL that could never work, before the run."""
        apprise = need("apprise", "notify", "--notify")
        self._targets: dict[str, Any] = {}
        for number, url in enumerate(urls, 1):
            name = f"--notify URL {number} of {len(urls)}" if len(urls) > 1 else "the --notify URL"
            self._targets[name] = target = apprise.Apprise()
            with _unlogged():
                understood = target.add([url])
            if not understood:
                hint = (
                    "mail is mailtos://user:password@host?to=ADDRESS, a webhook jsons://host/path"
                )
                raise UsageError(f"Apprise does not understand {name}", hint)

    def send(self, stats: Mapping[str, Any]) -> Iterator[str]:
        """Gives a warning for each message that did not get through."""
        title = f"mrflow: {one_line(stats['script'])} {stats['status']}"
        kind = {"succeeded": "success", "failed": "failure"}.get(stats["status"], "warning")
        body = harmless("\n".join(_lines(stats)))
        for name, target in self._targets.items():
            with _unlogged():
                # Stated as text, it is escaped for a service that takes HTML or Markdown.
                sent = target.notify(body, title, kind, "text", timeout=_PATIENCE_SECONDS)
            if not sent:
                yield f"warning: {name} got no message; `apprise -vv -b test URL` tells why"


def _lines(stats: Mapping[str, Any]) -> Iterator[str]:
    yield f"Run {stats['run']} {stats['status']} after {duration(stats['seconds'])}."
    if error := stats["error"]:
        yield error[:_LONGEST_ERROR] + ("..." if len(error) > _LONGEST_ERROR else "")
    elif stats["status"] == "succeeded":
        yield from summary(stats)
    yield f"For more: mrflow report {stats['run']}"


@contextmanager
def _unlogged() -> Iterator[None]:
    """For every logger, since the libraries under Apprise log URLs too."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
