"""A small invented wiki, as wikitext and as a dump. The fake server and the real MediaWiki both serve it."""

import sys
from xml.sax.saxutils import escape, quoteattr

PAGES = {
    "Port Selwyn": """{{Infobox settlement
| name = Port Selwyn
| image = Harbour.jpg
| founded = {{start date|1788|3|9}}
| river = [[River Ash|Ash]]
}}
'''Port Selwyn''' is a [[harbour]] town on the [[Ash River]].<ref>A survey, 1901.</ref> Its [[Grey Light]] guides ships.

== Trade ==
The town sells salted herring to [[Île Verte]] and [[Nowhere]].
[[Category:Towns]]""",
    "River Ash": "The '''Ash''' flows {{convert|40|km}} to [[Port Selwyn]], past [[Millbrook]].\n[[Category:Rivers]]",
    "Harbour": "A '''harbour''' shelters ships, as at [[Port Selwyn]].",
    "Grey Light": "The '''Grey Light''' is a lighthouse for ships at [[Selwyn]].\n[[Category:Lighthouses]]",
    "Île Verte": "'''Île Verte''' is an island town that builds ships.\n[[Category:Towns]]",
    "Millbrook": "'''Millbrook''' is a town below [[High Fell]], too far inland for ships.\n[[Category:Towns]]",
    "High Fell": "'''High Fell''' is a hill from which ships can be seen.",
    "Who Goes There?": "'''Who Goes There?''' is a song about ships & sailors.",
    "Ash": "'''Ash''' may be:\n* [[River Ash]], a river\n* [[Ashby]], a village\n{{disambiguation}}",
    "Ashby": "'''Ashby''' is a village.\n[[Category:Villages]]",
    "Category:Villages": "[[Category:Towns]]",
    "Talk:Port Selwyn": "Is the date right?",
}
REDIRECTS = {"Ash River": "River Ash", "Selwyn": "Port Selwyn", "Selwyn Town": "Port Selwyn", "PS": "Port Selwyn"}
ARTICLES = [title for title in PAGES if ":" not in title]

_NAMESPACES = {"Talk": 1, "File": 6, "Category": 14}


def dump_xml(pages=PAGES, redirects=REDIRECTS, base="https://wiki.example/wiki/Main_Page", generator="1.43.0"):
    spaces = "".join(
        f'<namespace key="{key}" case="first-letter">{name}</namespace>' for name, key in _NAMESPACES.items()
    )
    entries = [*((title, text, None) for title, text in pages.items())]
    entries += [(title, f"#REDIRECT [[{target}]]", target) for title, target in redirects.items()]
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/" version="0.10" xml:lang="en"><siteinfo>'
        f"<sitename>Harbourpedia</sitename><base>{base}</base><generator>MediaWiki {generator}</generator>"
        f'<case>first-letter</case><namespaces><namespace key="0"/>{spaces}</namespaces></siteinfo>\n'
        + "".join(_page_xml(number, *entry) for number, entry in enumerate(entries, 1))
        + "</mediawiki>\n"
    )


def _page_xml(number, title, wikitext, target):
    return (
        f"<page><title>{escape(title)}</title><ns>{_NAMESPACES.get(title.partition(':')[0], 0)}</ns><id>{number}</id>"
        + (f"<redirect title={quoteattr(target)}/>" if target else "")
        + f"<revision><id>{number}</id><timestamp>2020-01-01T00:00:00Z</timestamp>"
        "<contributor><ip>127.0.0.1</ip></contributor><model>wikitext</model><format>text/x-wiki</format>"
        f'<text xml:space="preserve">{escape(wikitext)}</text></revision></page>\n'
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(dump_xml().encode())
