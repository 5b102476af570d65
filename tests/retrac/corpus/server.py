"""As much of MediaWiki's API as the client uses, on the loopback interface, with faults on request."""

import random
import time
from urllib.parse import parse_qsl, urlsplit

from tests.loopback import Handler, LoopbackServer
from tests.retrac.corpus.pages import PAGES, REDIRECTS

CONTACT = "operator@example.org"
# Small, so that every list has to be continued.
LIMIT = 2


def reply(body, status=200, **headers):
    """A fault: answer with this instead."""
    return lambda handler: handler.send(body, status, {name.replace("_", "-"): v for name, v in headers.items()})


def api_error(code, **headers):
    return reply({"error": {"code": code, "info": f"Trouble of the kind {code}"}}, **headers)


def cut_short(handler):
    handler.send({"query": {}}, cut_short=True)


def hang(handler):
    time.sleep(1)
    handler.close_connection = True


class WikiServer(LoopbackServer):
    """`faults` are used up one a request, None meaning none; `requests` has each one's parameters, agent and time."""

    def __init__(self, pages=PAGES, redirects=REDIRECTS):
        super().__init__(_Handler)
        self.pages, self.redirects, self.faults, self.requests = dict(pages), dict(redirects), [], []
        self.extensions = []
        self.url = f"{self.origin}/w/api.php"

    def answer(self, asked):
        if asked.get("meta") == "siteinfo":
            return {"query": self._siteinfo()}
        if "titles" in asked:
            return self._titles(asked)
        return getattr(self, f"_{asked['list']}")(asked)

    def _siteinfo(self):
        names = {0: "", 1: "Talk", 6: "File", 14: "Category"}
        return {
            "general": {"sitename": "Harbourpedia", "base": f"{self.origin}/wiki/Main_Page", "case": "first-letter"},
            "namespaces": {str(number): {"id": number, "name": name} for number, name in names.items()},
            "extensions": [{"name": name} for name in self.extensions],
            "rightsinfo": {"url": "https://creativecommons.org/licenses/by-sa/4.0/deed.en", "text": "Share alike"},
        }

    def _titles(self, asked):
        titles = asked["titles"].split("|")
        query = {
            "interwiki": [{"title": title, "iw": "wikt"} for title in titles if title.lower().startswith("wikt:")],
            "redirects": [{"from": title, "to": self.redirects[title]} for title in titles if title in self.redirects],
        }
        titles = sorted({self.redirects.get(title, title) for title in titles if not title.lower().startswith("wikt:")})
        start = int(asked.get("rdcontinue", 0))
        incoming = [(source, target) for source, target in self.redirects.items() if target in titles]
        pages = {title: {"ns": int(title.startswith("Talk:")), "title": title} for title in titles}
        for number, (title, wikitext) in enumerate(self.pages.items(), 1):
            if title in pages and not start:
                pages[title]["revisions"] = [{"revid": number, "slots": {"main": {"content": wikitext}}}]
        for source, target in incoming[start : start + LIMIT]:
            pages[target].setdefault("redirects", []).append({"ns": 0, "title": source})
        query["pages"] = [page if title in self.pages else page | {"missing": True} for title, page in pages.items()]
        return _continued({name: value for name, value in query.items() if value}, "rdcontinue", start, len(incoming))

    def _categorymembers(self, asked):
        titles = [title for title, wikitext in self.pages.items() if f"[[{asked['cmtitle']}]]" in wikitext]
        start = int(asked.get("cmcontinue", 0))
        members = [{"ns": 14 * title.startswith("Category:"), "title": title} for title in titles]
        return _continued({"categorymembers": members[start : start + LIMIT]}, "cmcontinue", start, len(members))

    def _backlinks(self, asked):
        titles = [title for title, wikitext in self.pages.items() if f"[[{asked['bltitle']}]]" in wikitext]
        return {"query": {"backlinks": [{"ns": 0, "title": title} for title in titles]}}

    def _random(self, asked):
        titles = [title for title in self.pages if ":" not in title]
        drawn = random.Random(len(self.requests)).sample(titles, min(len(titles), int(asked["rnlimit"])))
        return {"query": {"random": [{"ns": 0, "title": title} for title in drawn]}}

    def _search(self, asked):
        words = asked["srsearch"].replace('"', "").split()
        found = [
            title for title, text in self.pages.items() if ":" not in title and all(w in text.lower() for w in words)
        ]
        snippet = f'&quot;<span class="searchmatch">{words[0]}</span>&quot;\nand more'
        hits = [{"title": title, "snippet": snippet} for title in found[int(asked["sroffset"]) :]]
        return {"query": {"searchinfo": {"totalhits": len(found)}, "search": hits[: int(asked["srlimit"])]}}


def _continued(query, key, start, total):
    return {"query": query} | ({"continue": {key: start + LIMIT, "continue": "||"}} if start + LIMIT < total else {})


class _Handler(Handler):
    def do_GET(self):
        asked = dict(parse_qsl(urlsplit(self.path).query))
        self.owner.requests.append(asked | {"agent": self.headers["User-Agent"], "time": time.time()})
        if fault := self.owner.faults and self.owner.faults.pop(0):
            fault(self)
        else:
            self.send(self.owner.answer(asked))
