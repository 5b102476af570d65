"""One GET request to addresses that have been checked, with caps on its size and its time."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from datagen.llm.background import BackgroundLoop
from datagen.retrac.corpus.protocol import PageUnavailable


@dataclass(frozen=True)
class Download:
    status: int
    location: str | None
    media_type: str
    charset: str | None
    body: bytes
    """This is empty unless the status is 200 and the media type was asked for."""


@dataclass(frozen=True)
class Downloader:
    user_agent: str
    media_types: Sequence[str]
    max_bytes: int = 5_000_000
    """The cap counts a compressed body as it is when unpacked."""
    timeout_s: float = 20.0
    """The cap is on the whole request, so it also stops a server that sends a byte now and then."""

    def get(self, url: URL, addresses: Sequence[str]) -> Download:
        """Request `url` from one of `addresses`. No redirect is followed, and no proxy or cookie is used."""
        try:
            # aiohttp has the cap on a whole request that httpx lacks. The caller's thread may have a loop of its own.
            with BackgroundLoop() as loop:
                return loop.run(self._get(url, addresses))
        except TimeoutError:
            raise PageUnavailable(f"It did not load within {self.timeout_s:g} seconds.") from None
        except aiohttp.ClientSSLError:
            raise PageUnavailable("No secure connection to its server could be made.") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise PageUnavailable("Its server could not be reached, or broke off.") from None

    async def _get(self, url: URL, addresses: Sequence[str]) -> Download:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=_FixedResolver(addresses)),
                timeout=aiohttp.ClientTimeout(total=self.timeout_s),
                headers={"User-Agent": self.user_agent},
            ) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            body = bytearray()
            if response.status == 200 and response.content_type in self.media_types:
                async for chunk in response.content.iter_any():
                    body += chunk
                    if max(len(body), response.content_length or 0) > self.max_bytes:
                        raise PageUnavailable(f"It is larger than {self.max_bytes / 1e6:g} MB.")
            location = response.headers.get("Location")
            return Download(response.status, location, response.content_type, response.charset, bytes(body))


class _FixedResolver(AbstractResolver):
    """Answers with the addresses that were checked. The certificate is still verified against the URL's host."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass
