"""Decides which addresses `visit` may connect to.

On the web a model chooses the URLs, and a page can tell it what to choose. So nothing on this machine or its network
is opened, unless the user has allowed that host.
"""

import re
import socket
from collections.abc import Callable, Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from datagen.retrac.corpus.protocol import PageUnavailable
from datagen_formats.errors import UsageError

Resolve = Callable[[str], Sequence[str]]
"""Gives the IP addresses of a host name, or raises `OSError`."""

_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python calls these global, in some versions or in all: a block of the IETF's, and Azure's host agent.
_ALSO_PRIVATE = ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32")
# The system reads hosts such as 127.1, 0x7f000001 and 2130706433 as addresses.
_NUMERIC_HOST = re.compile(r"(?:.*\.)?(?:\d+|0x[\da-f]*)\.?", re.IGNORECASE)
_NOT_PUBLIC = "Its address is not a public one."


def resolve_name(host: str) -> list[str]:
    return [str(address[0]) for *_, address in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class AddressPolicy:
    """Allows http and https on public addresses, and on the `allowed` hosts, each given as `HOST` or `HOST:PORT`."""

    def __init__(self, allowed: Iterable[str] = (), resolve: Resolve = resolve_name) -> None:
        self.allowed = sorted({_host_and_port(host) for host in allowed})
        self._resolve = resolve

    def allows_by_name(self, url: URL) -> bool:
        return any(host == url.raw_host and port in (0, url.port) for host, port in self.allowed)

    def addresses_of(self, url: URL) -> list[str]:
        """The IP addresses to connect to. Use no others, since a second look-up may give another answer.

        Raises:
            PageUnavailable: If the URL is refused, or its host is not known.
        """
        if url.scheme not in ("http", "https") or not (host := url.raw_host):
            raise PageUnavailable("Only URLs that begin with http:// or https:// open.")
        if url.raw_user is not None or url.raw_password is not None:
            raise PageUnavailable("A URL with a user name or a password is not opened.")
        addresses = self._look_up(host)
        if not (self.allows_by_name(url) or all(is_public(ip_address(address)) for address in addresses)):
            raise PageUnavailable(_NOT_PUBLIC)
        return addresses

    def _look_up(self, host: str) -> list[str]:
        try:
            return [str(ip_address(host))]
        except ValueError:
            if ":" in host or _NUMERIC_HOST.fullmatch(host):
                raise PageUnavailable(_NOT_PUBLIC) from None
        try:
            addresses = list(dict.fromkeys(self._resolve(host)))
        except (OSError, ValueError):
            addresses = []
        if not addresses:
            raise PageUnavailable("Its host was not found.")
        return addresses


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(carried)
        return address in _GLOBAL_IPV6 and address.is_global
    return address.is_global and not address.is_multicast and not any(address in block for block in _ALSO_PRIVATE)


def _host_and_port(given: str) -> tuple[str, int]:
    """Read one `--allow-host`. Port 0 stands for any."""
    try:
        url = URL(f"//{given.strip()}")
        if url.raw_host and not re.search(r"[/@*,?#\s]", given.strip()):
            return url.raw_host, url.explicit_port or 0
    except ValueError:
        pass
    raise UsageError("--allow-host takes one host, as in wiki.corp or 10.0.0.5:8080; repeat the flag for more")
