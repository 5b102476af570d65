"""Runs coroutines from blocking code, even if the caller's thread already has an event loop, as in a notebook."""

import asyncio
import gc
import resource
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

from datagen.runtime.workers import wait_for_any

Result = TypeVar("Result")

# By default, the collector walks the requests in flight so often that it takes nearly a tenth of the client's time.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class BackgroundLoop:
    """An event loop on a thread of its own. Leaving the block, as on Ctrl-C, cancels its tasks and waits for them."""

    def __enter__(self) -> Self:
        allow_many_files()
        self._threshold = gc.get_threshold()[0]
        gc.set_threshold(self._threshold and max(self._threshold, _OBJECTS_BETWEEN_COLLECTIONS))
        ready = threading.Event()

        async def idle() -> None:
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            ready.set()
            await self._stop.wait()

        self._thread = threading.Thread(target=lambda: asyncio.run(idle()), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *error: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        gc.set_threshold(self._threshold)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            wait_for_any([future])
            return future.result()
        finally:
            future.cancel()


async def run_together(*work: Coroutine[Any, Any, None]) -> None:
    """Run the coroutines at the same time. The first error cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def allow_many_files() -> None:
    """Each request in flight holds a socket and two files, and the usual soft limit is 1,024 or 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
