"""Reads from web servers, which may ignore `Range`, leave out the length, or refuse HEAD.

fsspec supplies the session and its settings. Its own reads take any reply for the range that was
asked for, and any failure for a missing file, so the requests are made here.
"""

from __future__ import annotations

import errno
import re
from collections.abc import Awaitable, Callable
from typing import Any, BinaryIO, NamedTuple, TypeVar

_PARTIAL, _PAST_THE_END = 206, 416
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_T = TypeVar("_T")


class Resource(NamedTuple):
    size: int | None  # None if the server gives no ranges of it.
    tag: str  # Its ETag, if it has one.
    modified: str


def describe(store: Any, url: str) -> Resource:
    async def read(reply: Any) -> Resource:
        sent, headers = _range_of(reply), reply.headers
        size = sent[1] if sent else None
        return Resource(size, headers.get("ETag", ""), headers.get("Last-Modified", ""))

    return _get(store, url, "bytes=0-0", read)


def read_range(store: Any, url: str, offset: int, length: int) -> bytes:
    async def read(reply: Any) -> bytes:
        if reply.status == _PAST_THE_END:
            return b""
        if (sent := _range_of(reply)) is None or sent[0] != offset:
            raise OSError(errno.EIO, "the server sent other bytes than were asked for")
        return bytes(await reply.read())

    return _get(store, url, f"bytes={offset}-{offset + length - 1}", read)


def download(store: Any, url: str, file: BinaryIO) -> None:
    async def read(reply: Any) -> None:
        async for data in reply.content.iter_any():
            file.write(data)

    _get(store, url, None, read)


def _range_of(reply: Any) -> tuple[int, int] | None:
    """Where a partial reply begins, and the size of the whole."""
    found = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
    plain = reply.headers.get("Content-Encoding", "identity") == "identity"
    return (int(found[1]), int(found[2])) if found and plain and reply.status == _PARTIAL else None


def _get(store: Any, url: str, part: str | None, read: Callable[[Any], Awaitable[_T]]) -> _T:
    from fsspec.asyn import sync  # type: ignore[import-untyped]

    async def request() -> _T:
        options = dict(store.kwargs)
        asked = {"Accept-Encoding": "identity"} | ({"Range": part} if part else {})
        options["headers"] = {**options.get("headers", {}), **asked}
        session = await store.set_session()
        async with session.get(store.encode_url(url), **options) as reply:
            if reply.status >= 400 and not (part and reply.status == _PAST_THE_END):
                raise _failure(reply.status, reply.reason)
            return await read(reply)

    result: _T = sync(store.loop, request)
    return result


def _failure(status: int, reason: str) -> OSError:
    number = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
    passing = errno.EAGAIN if status >= 500 or status in (408, 429) else errno.EPROTO
    return OSError(number.get(status, passing), f"the server answered {status} {reason}")
