import bz2
import gzip
import lzma
import re
import tracemalloc

import pyarrow as pa
import pytest

import datagen
from datagen import Fact
from tests.retrac.corpus.pages import ARTICLES, PAGES, REDIRECTS, dump_xml

XML = dump_xml().encode()


def test_every_page_is_kept_or_counted(harbours):
    assert list(harbours.titles) == ARTICLES
    assert harbours.dataset.counts.dropped == {"not_an_article": 2, "redirect": 4}


def test_links_lead_through_redirects_and_stay_inside_the_corpus(harbours):
    port = harbours.page("PS")
    assert port.links == ("Harbour", "River Ash", "Grey Light", "Île Verte") and port.revision == 1
    assert [harbours.titles[number] for number in harbours.backlinks[0]] == ["River Ash", "Harbour", "Grey Light"]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("pages.xml.bz2", lambda xml: bz2.compress(xml[:900]) + bz2.compress(xml[900:])),
        ("pages1.xml-p1p16.bz2", bz2.compress),
        ("pages1.xml-p1p30303-shortened.bz2", bz2.compress),
        ("pages1.xml-p1p16", bytes),
        ("PAGES.XML.GZ", gzip.compress),
        ("pages.xml.xz", lzma.compress),
        ("pages.xml.zst", lambda xml: pa.compress(xml, "zstd", asbytes=True)),
        ("pages.xml", lambda xml: b"\xef\xbb\xbf" + xml.replace(b"\n", b"\r\n")),
    ],
)
def test_a_dump_reads_the_same_however_it_is_packed(harbours, tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(XML))
    assert datagen.open_corpus(datagen.make_corpus(tmp_path / name, tmp_path / "out")).sha256 == harbours.sha256


def test_a_folder_of_parts_is_one_dump_whose_redirects_cross_files(tmp_path):
    (tmp_path / "part2.xml").write_text(dump_xml({"First": "Text."}, REDIRECTS))
    (tmp_path / "part10.xml").write_text(dump_xml(PAGES, {}))
    corpus = datagen.open_corpus(datagen.make_corpus(tmp_path, tmp_path / "out"))
    assert list(corpus.titles) == ["First", *ARTICLES] and corpus.page("Selwyn").title == "Port Selwyn"


def test_of_a_pages_history_the_latest_revision_is_read(tmp_path):
    xml = dump_xml({"A": "New."}, {}).replace("<revision><id>1", "<revision><id>9")
    old = re.search("<revision>.*</revision>", xml)[0].replace("<id>9", "<id>3").replace("New.", "Old.")
    (tmp_path / "history.xml").write_text(xml.replace("</page>", f"{old}</page>"))
    article = datagen.open_corpus(datagen.make_corpus(tmp_path / "history.xml", tmp_path / "out")).article(0)
    assert (article.text, article.revision) == ("New.", 9)


def test_a_long_history_in_any_order_gives_its_latest_revision(tmp_path):
    numbers = [(7 * number) % 3001 for number in range(1, 3001)]
    history = "".join(f"<revision><id>{number}</id><text>Text {number}.</text></revision>" for number in numbers)
    (tmp_path / "history.xml").write_text(f"<mediawiki><page><title>A</title>{history}</page></mediawiki>")
    assert (
        datagen.open_corpus(datagen.make_corpus(tmp_path / "history.xml", tmp_path / "out")).article(0).text
        == "Text 3000."
    )


@pytest.mark.parametrize("missing", ["<siteinfo>.*</siteinfo>", "<ns>.*?</ns>", "<redirect [^>]*>", ' xmlns="[^"]*"'])
def test_a_dump_without_its_optional_parts_has_the_same_articles(harbours, tmp_path, missing):
    (tmp_path / "pages.xml").write_text(re.sub(missing, "", XML.decode()))
    corpus = datagen.open_corpus(datagen.make_corpus(tmp_path / "pages.xml", tmp_path / "out"))
    assert list(corpus.articles()) == list(harbours.articles())


@pytest.mark.parametrize("opening", ["<text>", "<!--", '<text a="'])
def test_a_page_of_400_mb_is_refused_in_little_memory(tmp_path, opening):
    start = f"<mediawiki><page><title>Huge</title><revision>{opening}".encode()
    (tmp_path / "huge.xml.bz2").write_bytes(bz2.compress(start) + bz2.compress(b"a" * 1_000_000) * 400)
    make_corpus = datagen.make_corpus
    tracemalloc.start()
    try:
        with pytest.raises(datagen.DatagenError, match=r"a page of over 16 MB.*'Huge'"):
            make_corpus(tmp_path / "huge.xml.bz2", tmp_path / "out")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_count_stops_a_dump_early(cli, tmp_path):
    (tmp_path / "pages.xml").write_bytes(XML)
    assert "kept 3 of 3" in cli("corpus", "pages.xml", "--count", 3).out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.xml", XML[:2000]),
        ("cut.xml.bz2", bz2.compress(XML)[:-20]),
        ("plain.xml.gz", XML),
        ("empty.xml", b""),
        ("feed.xml", b"<rss><channel/></rss>"),
        ("bare.xml", b"<mediawiki></mediawiki>"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_dump_is_one_clear_error(cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    run = cli("corpus", name)
    assert run.code == 1 and f"{name} is not a whole MediaWiki XML dump" in run.err


@pytest.mark.parametrize(
    ("base", "generator", "license"),
    [
        ("https://de.wikipedia.org/wiki/Start", "1.44.0-wmf.3", "cc-by-sa-4.0"),
        ("https://de.wikipedia.org/wiki/Start", "1.27.0-wmf.22", "cc-by-sa-3.0"),
        ("https://wiki.example/wiki/Start", "1.44.0", "unknown"),
    ],
)
def test_only_wikimedias_dumps_have_a_known_licence(tmp_path, base, generator, license):
    (tmp_path / "pages.xml").write_text(dump_xml(base=base, generator=generator))
    corpus = datagen.open_corpus(datagen.make_corpus(tmp_path / "pages.xml", tmp_path / "out"))
    assert corpus.license == license and "contributors" in corpus.credits[0]
    assert corpus.page("Harbour").url == base.replace("Start", "Harbour")


def test_real_wikipedia_pages_come_out_as_prose(real_data, tmp_path):
    corpus = datagen.open_corpus(datagen.make_corpus(real_data / "enwiki", tmp_path / "out"))
    assert len(corpus) == 106 and corpus.page("AynRand").title == "Ayn Rand"
    assert Fact("birth date", "14 March 1879") in corpus.page("Albert Einstein").facts
    assert corpus.page("Animal Farm").text.startswith("Animal Farm is an allegorical and dystopian novella by George")
    leftovers = re.compile(r"\[\[|\]\]|\{\{[A-Za-z]|</|<ref|'''|&\w\w+;|==|\bthumb\||https?:|\( ?[,;]")
    assert [found for article in corpus.articles() for found in leftovers.findall(article.text)] == []
