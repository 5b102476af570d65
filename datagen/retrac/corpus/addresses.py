"""From a URL or a title, as a model types it, to the titles that it may mean."""

import re
from urllib.parse import parse_qs, unquote, urlsplit

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*:)?//|[\w.-]+\.[a-z]+/(?:wiki|w)/", re.IGNORECASE)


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
