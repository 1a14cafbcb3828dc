"""Calls functions that wait: those that are async, that run side by side, or that try again."""

from __future__ import annotations

import inspect
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mrflow.runtime.udf import hosting

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

ASYNC_CONCURRENCY = 16
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0
_jitter = random.Random()  # The user's code may have seeded the shared one.


def is_async(thing: Any, constructor: object = None) -> bool:
    """With `constructor` arguments, it is a class whose instances are called."""
    inner = inspect.unwrap(thing)
    forms = (thing, inner, (thing if constructor is not None else type(inner)).__call__)
    return any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in forms)


def awaiting(function: Callable[..., Any]) -> Callable[..., Any]:
    """A plain function that waits for an async one."""
    import asyncio

    async def finished(arguments: tuple[Any, ...]) -> tuple[Any, BaseException | None]:
        try:
            result = function(*arguments)
            if inspect.isasyncgen(result):
                return [item async for item in result], None
            return await result if inspect.isawaitable(result) else result, None
        except BaseException as error:  # A SystemExit would end the loop.
            return None, error

    def waited(*arguments: Any) -> Any:
        loop = _event_loop(os.getpid())
        result, error = asyncio.run_coroutine_threadsafe(finished(arguments), loop).result()
        if error is not None:
            raise error
        return result

    _event_loop(os.getpid())  # Before threads could race to make it.
    return waited


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for all calls, since a client stays tied to the loop in which it first connects."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def retrying(function: Callable[..., T], retries: int) -> Callable[..., T]:
    def tried(*arguments: Any) -> T:
        for number in range(retries):
            try:
                result = function(*arguments)
                # A generator does its work, and fails, only when it is read.
                return cast(T, list(result)) if inspect.isgenerator(result) else result
            except Exception:
                pause = min(_FIRST_PAUSE * 2 ** min(number, 16), _LONGEST_PAUSE)
            time.sleep(pause * _jitter.uniform(0.5, 1))
        return function(*arguments)

    return tried


def side_by_side(call: Callable[[Any], T], items: Iterable[Any], concurrency: int) -> Iterator[T]:
    """The results in order. The tasks that run at once each take a share of `concurrency`."""
    if (threads := concurrency // hosting.current().side_by_side) <= 1:
        yield from map(call, items)
        return
    pool, context = ThreadPoolExecutor(threads), copy_context()
    try:
        yield from pool.map(lambda item: context.copy().run(call, item), items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
