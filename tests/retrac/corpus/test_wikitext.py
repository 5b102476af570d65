import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen import Fact
from datagen.retrac.corpus.sources.wikitext import Site, read_wikitext

SITE = Site.of("https://de.wiki.example/wiki/Start", {"Kategorie": 14, "Datei": 6, "Portal": 100}, "first-letter")


def read(wikitext):
    return read_wikitext("Here", wikitext, SITE)


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("'''Bold''', ''slanted'' and '''''both'''''; ''Emma'''s", "Bold, slanted and both; Emma's"),
        ('A.<ref name="a/b">{{cite|x}}</ref> B.<ref name=a /> C.<REF>x</REF><!-- note -->', "A. B. C."),
        ("An <ref>unclosed note.\n\nMore.", "An unclosed note.\n\nMore."),
        ("A\n{|\n| x\n{|\n| y\n|}\n| z\n|}\nB", "A\n\nx\n\ny\n\nz\n\nB"),
        ("A\n{|\n| closed by a template\n{{end}}\n== Next ==\nB", "A\n\nclosed by a template\n\nNext\n\nB"),
        ("[[Datei:A.jpg|mini|A [[cat]] sits]][[Bild:B.png]]Text[[fr:Texte]]", "Text"),
        ("See [https://a.example the site][https://b.example].", "See the site."),
        (
            "Ann ({{IPAc-en|a|n}}; born 1900) and Bo ({{respell|BOH}}), {{cn}}, sang {{cn}}.",
            "Ann (born 1900) and Bo, sang.",
        ),
        (
            "{{convert|5|to|8|km2|sqmi}}, {{cvt|6|ft|2|in|m}}, {{convert|3|e6m3|0}}",
            "5 to 8 km², 6 ft 2 in, 3 million m³",
        ),
        (
            "{{As of|2008|5}}, {{lang|fr|[[Paris|la ville]]}} had {{formatnum:{{nowrap|12}}}}",
            "As of May 2008, la ville had 12",
        ),
        ("10<sup>6</sup>&nbsp;H<sub>2</sub>O &amp; the 4<sup>th</sup> Euro<sup>d</sup>", "10^6 H2O & the 4th Euro"),
        (
            "<nowiki>[[not]] {{markup}} &amp;</nowiki> if a < b and <math>x_1</math>",
            "[[not]] {{markup}} & if a < b and x_1",
        ),
        ("One\nline.\n* a\n** b\nEnd.__NOTOC__", "One line.\n- a\n- b\nEnd."),
        ("A\n== Empty ==\n{{main|X}}\n== Full ==\n=== Part ===\nB", "A\n\nFull\n\nPart\n\nB"),
        ("A\n== See also ==\n* [[B]]\n=== More ===\nC\n== Legacy ==\nD", "A\n\nLegacy\n\nD"),
    ],
)
def test_markup_becomes_clean_prose(wikitext, text):
    assert read(wikitext).text == text


def test_links_are_titles_with_the_words_that_stand_for_them():
    article = read(
        "[[dog]]s, [[new_York#Parks|the ''city'']], [[Mars (god)|]], [[Dog|again]], [[A &amp; B]], [[E=mc2]]"
    )
    assert article.text == "dogs, the city, Mars, again, A & B, E=mc2"
    assert article.anchored_links() == [
        ("Dog", "dogs"),
        ("New York", "the city"),
        ("Mars (god)", "Mars"),
        ("A & B", "A & B"),
        ("E=mc2", "E=mc2"),
    ]


def test_only_links_to_articles_that_stand_in_the_prose_count():
    article = read(
        "[[Portal:Art|art]] [[wikt:word|word]] [[:Category:X|x]] [[#Top|top]] [[Here]] [[Alien: Resurrection]]"
        "<ref>[[Cited]]</ref>{{Navbox|list=[[Boxed]]}}[[File:A.jpg|[[Captioned]]]]"
    )
    assert (article.links, article.categories) == (("Alien: Resurrection",), ())


def test_categories_are_read_in_the_wikis_own_language_too():
    article = read("A\n== References ==\n[[Kategorie:alte_Stadt|Key]] [[category: Ports]] <!-- [[Category:No]] -->")
    assert article.categories == ("Alte Stadt", "Ports")


def test_an_infobox_in_any_language_gives_one_fact_a_value():
    article = read(
        "{{Personendaten\n|Bild = A.jpg\n|image_size = 200\n|leer =\n|birth_date = {{birth date|1815|12|10|df=y}}\n"
        "|Werke = {{plainlist|\n* [[One]]\n* Two<ref>x</ref>}}\n|Orte = [[Ulm]],<br />Bern\n}}Text."
    )
    pairs = [("birth date", "10 December 1815"), ("werke", "One", ("One",)), ("werke", "Two")]
    pairs += [("orte", "Ulm", ("Ulm",)), ("orte", "Bern")]
    assert (article.text, article.facts, article.links) == ("Text.", tuple(Fact(*p) for p in pairs), ("One", "Ulm"))


@pytest.mark.parametrize("unit", ["{{a|", "[[a|", "{{a|[[b|", "<ref>", "[http://a ", "<s ", "<x>"])
def test_a_page_of_unclosed_markup_does_not_hang_the_reader(unit):
    assert read(unit * 20_000).links == ()


PIECES = ["[[", "]]", "{{", "}}", "{|", "|}", "|", "\n", "==", "''", "<ref>", "</ref>", "<br>", "nowrap|", "convert|"]
PIECES += ["Infobox|a=", "* ", "Ann", "b c", "5", " (", ")", ":", "\x01", "&#1;", "<nowiki>", "</nowiki>", "[[Link]]"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_any_wikitext_gives_an_article_whose_links_all_show(wikitext):
    article = read(wikitext)
    shown = " ".join([article.text, *(fact.value for fact in article.facts)])
    assert not re.search("[\x00-\x08]", f"{shown}{article.links}{article.anchors}")
    assert all(anchor in " ".join(shown.split()) for _, anchor in article.anchored_links())
