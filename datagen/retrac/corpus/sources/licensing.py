"""The licence and credit of a source. What is neither stated nor evident is `unknown`, never assumed."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from datagen.retrac.corpus.addresses import host_of
from datagen.retrac.corpus.hosts import WIKIMEDIA_HOSTS

log = logging.getLogger("datagen")

UNKNOWN = "unknown"
CC0 = "cc0-1.0"

_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/licenses/([a-z-]+)/(\d\.\d)")
_TITLES = {
    "gnu free documentation license": "gfdl",
    "attribution-sharealike 4.0": "cc-by-sa-4.0",
    "attribution-sharealike 3.0": "cc-by-sa-3.0",
    "attribution-noncommercial-sharealike 4.0": "cc-by-nc-sa-4.0",
    "attribution-noncommercial 4.0": "cc-by-nc-4.0",
    "attribution 4.0": "cc-by-4.0",
}


@dataclass(frozen=True)
class Terms:
    license: str = UNKNOWN
    credits: tuple[str, ...] = ()


def terms_of_site(name: str | None, url: str, *, stated: str = "", version: str = "4.0") -> Terms:
    """The terms of a wiki. `stated` is the name and URL of the licence that the wiki itself gives, if any."""
    host = host_of(url) or ""
    if WIKIMEDIA_HOSTS.fullmatch(host):
        credit = f"Text by the contributors to {host}; the history of each article's page names them."
        return Terms(_license_in(stated) or f"cc-by-sa-{version}", (credit,))
    # Any other host may be a private one, and credits are published.
    return Terms(_license_in(stated) or UNKNOWN, (f"Text by the contributors to the wiki {name}.",) if name else ())


def terms_of_table(path: Path, first_url: str) -> Terms:
    """The terms of the Wikipedia that a table's rows point to, or else of a licence file beside the table."""
    if WIKIMEDIA_HOSTS.fullmatch(host_of(first_url) or ""):
        return terms_of_site(None, first_url)
    for file in sorted((path if path.is_dir() else path.parent).glob("[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*")):
        # Only licences for text are looked for: any other is likelier to be that of some code in the same folder.
        if file.is_file() and (license := _license_in(file.read_text("utf-8", "replace")[:400])):
            log.warning("Taking the licence %s from %s. It asks for the authors' names: give --credit", license, file)
            return Terms(license, (f"Text by the authors of the articles in {path.resolve().name}.",))
    return Terms()


def _license_in(text: str) -> str | None:
    if found := _CREATIVE_COMMONS.search(text):
        return f"cc-{found[1]}-{found[2]}"
    if "gnu.org/copyleft/fdl" in text:
        return "gfdl"
    return next((license for title, license in _TITLES.items() if title in text.lower()), None)
