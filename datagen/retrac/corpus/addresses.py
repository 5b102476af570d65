"""Reads the URLs and titles that a model types, and hides the host of a private wiki.

A private host is kept out of everything that may be published: rows, cards and manifests.
"""

import re
from collections.abc import Iterable
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from datagen_formats.articles import Article, url_of
from datagen_formats.schemas import Record, with_texts_changed

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*:)?//|[\w.-]+\.[a-z]+/(?:wiki|w)/", re.IGNORECASE)


NEUTRAL_HOST = "wiki.example"
WIKIMEDIA_HOSTS = re.compile(r"(?:[\w-]+\.)?wik(?:ipedia|tionary|ibooks|iquote|isource|iversity|ivoyage)\.org")
"""The Wikimedia projects whose text is under CC BY-SA."""

# No request can tell whether strangers reach a wiki, so only those that are known to be open count as public.
_PUBLIC_HOSTS = re.compile(
    rf"{WIKIMEDIA_HOSTS.pattern}|(?:[\w-]+\.)?(?:wikinews\.org|wikidata\.org|mediawiki\.org|fandom\.com)"
    rf"|(?:commons|meta|species)\.wikimedia\.org|{re.escape(NEUTRAL_HOST)}"
)


def host_of(address: str) -> str | None:
    """The host of a URL, with a mobile site counted as the main one. A title has none."""
    if not (start := _URL.match(address.strip())):
        return None
    rest = address.strip()[start.end() if start[0].endswith("//") else 0 :]
    return re.split("[/?#]", rest)[0].lower().removeprefix("www.").replace(".m.", ".")


def titles_in(address: str) -> list[str]:
    """The titles that an address may mean, the likeliest first. The caller checks a URL's host."""
    address = address.strip()
    if host_of(address) is None and not address.startswith("/wiki/"):
        without_section = address.partition("#")[0]
        return list(dict.fromkeys(filter(None, [address, without_section, unquote(without_section)])))
    try:
        url = urlsplit(address)
    except ValueError:
        return []
    if title := parse_qs(url.query).get("title"):
        return title[:1]
    path = unquote(re.sub(r"^.*?/(?:wiki|index\.php)/|^[^/]*/", "", url.path, count=1))
    # A title may end in a question mark that nobody escaped.
    return [f"{path}?", path] if address.endswith("?") else [path] if path else []


class HostMask:
    """Puts the neutral host in place of those of a wiki's `urls`, except for hosts that are known to be public."""

    def __init__(self, urls: Iterable[str]) -> None:
        hosts = {re.sub(r"^.*@|:\d+$", "", host_of(url) or "") for url in urls}
        self.hosts = sorted(
            (host for host in hosts if host and not _PUBLIC_HOSTS.fullmatch(host)), key=len, reverse=True
        )
        # A host without a dot, such as `wiki`, is an ordinary word anywhere but in a URL.
        names = (rf"(?<![\w-]){re.escape(host)}" if "." in host else f"(?<=//){re.escape(host)}" for host in self.hosts)
        self._pattern = re.compile(rf"(?:{'|'.join(names)})(?![a-z0-9])(?::\d+)?", re.IGNORECASE)

    def url(self, title: str, real_url: str) -> str:
        """The whole URL is replaced, since its path may be as private as its host."""
        return url_of(title) if self.hosts else real_url

    def article(self, article: Article) -> Article:
        if not self.hosts:
            return article
        masked = self.apply(msgspec.structs.replace(article, url=""))
        return msgspec.structs.replace(masked, url=url_of(masked.title))

    def apply(self, value: Record) -> Record:
        """A copy of a text or a record, with the hosts replaced in every text that it holds."""
        return with_texts_changed(value, self._hide) if self.hosts else value

    def _hide(self, text: str) -> str:
        return self._pattern.sub(NEUTRAL_HOST, text) if any(host in text.lower() for host in self.hosts) else text
