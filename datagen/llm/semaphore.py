"""Limits the requests that one server gets at a time, and lowers the limit while the server is overloaded."""

import asyncio
import time

# Each success adds at least this much room, so the limit climbs back by 3% or more a round trip.
_GROWTH = 0.03


class AdaptiveSemaphore:
    """A semaphore that shrinks to what the server has accepted when it says "too many", and then grows back."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._in_flight = 0
        self._closed_until = 0.0
        self._room = asyncio.Semaphore(ceiling)
        self._withheld = 0
        """The permits that are kept out of the semaphore to hold it at the current limit."""

    async def __aenter__(self) -> None:
        while True:
            await self._room.acquire()
            try:
                while (wait_s := self._closed_until - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
            except asyncio.CancelledError:
                self._room.release()
                raise
            if self._in_flight < int(self._limit):
                self._in_flight += 1
                return
            self._withheld += 1

    async def __aexit__(self, *error: object) -> None:
        self._in_flight -= 1
        self._room.release()

    def widen(self) -> None:
        """Raise the limit a little, after a request has succeeded."""
        self._limit = min(self._ceiling, self._limit + max(1 / self._limit, _GROWTH))
        while self._withheld > self._ceiling - int(self._limit):
            self._withheld -= 1
            self._room.release()

    def narrow(self, pause_s: float) -> None:
        """Lower the limit and pause all requests. The request that was refused calls this while it holds its slot."""
        self._limit = max(1, min(self._limit, self._in_flight - 1))
        self._closed_until = max(self._closed_until, time.monotonic() + pause_s)
