"""Cleaning never changes a fact: what is kept says what the page says, and what cannot be rendered is counted."""

import random
import re
from collections import Counter
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import Fact
from datagen.retrac.corpus.sources.wikitext import Site, read_wikitext
from datagen_formats.articles import without_qualifier

SITE = Site.of("https://wiki.example/wiki/Start", {}, "first-letter")
DUMP = Path(__file__).with_name("cleaning.xml")


def read(wikitext, left_out=None):
    return read_wikitext("Here", wikitext, SITE, left_out=left_out)


def facts(fields):
    return [(fact.field, fact.value) for fact in read(f"{{{{Infobox thing\n|{fields}\n}}}}Text.").facts]


def test_a_dump_of_hard_pages_keeps_its_facts_and_reports_what_was_left_out(cli, tmp_path):
    run = cli("corpus", DUMP, "--out", "out")
    corpus = datagen.open_corpus(tmp_path / "out")
    assert {article.title: article.text for article in corpus.articles()} == {
        "Fraction": "The wall is 2 1/2 miles long.",
        "Sign": "The record low is −40 °C.",
        "Key": "The anthem is in B♭ major.",
        "Money": "It was sold for £12 million in 1990.",
        "Born": "A pilot flew.",
        "Since": "It has been a museum since 2004.",
        "Ships": "It was sunk by German submarine U-331. Trains run from Bree daily.",
        "Band": "The Tarns are a band.",
        "Area": "Le lac couvre 12 km².",
        "Variant": "青石桥用激光测量。",
        "Unknown": "It opened in 1901. It closed in 1950.",
    }
    assert corpus.page("Money").facts[1:] == (Fact("revenue", "£75 million (2020)"), Fact("opened", "1992"))
    assert Fact("birth date", "9 April 1950") in corpus.page("Born").facts
    band = [(fact.field, fact.value) for fact in corpus.page("Band").facts]
    assert band == [("name", "The Tarns"), ("origin", "Bree"), ("label", "Ash Records")]
    assert corpus.dataset.manifest.facts["left_out"] == {"sentences": 1}
    assert re.search(r"sentences left out .*: 1$", run.out.strip())
    assert re.search(r"left.out.*sentences.*1", (tmp_path / "out" / "README.md").read_text())


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("365{{frac|1|4}}, {{frac|3|1|2}}, {{frac|4}}, −{{frac|1|2}}", "365 1/4, 3 1/2, 1/4, −1/2"),
        ("1<sup>1</sup>⁄<sub>4</sub> days, {{sfrac|n+1|2}}", "1 1/4 days, (n+1)/2"),
        ("2<sup>n+1</sup>, 10<sup>{{minus}}3</sup>, 10{{sup|a}}, 5 km<sup>2</sup>", "2^(n+1), 10^−3, 10^a, 5 km²"),
        ("101<sub>2</sub>, x<sub>n+1</sub>, 2<sup>2<sup>5</sup></sup>", "101_2, x_(n+1), 2^(2^5)"),
        ("{{chem|SO|4|2-}} and CO<sub>2,</sub> too", "SO4^2- and CO2, too"),
        ("{{convert|1+1/2|mi|km}}, {{convert|-8|to|3|C}}, {{cvt|85|Tcuft}}", "1 1/2 mi, -8 to 3 °C, 85 trillion cu ft"),
        ("a {{convert|5|mi|km|adj=mid|-long}} road, {{convert|240|lb|kg|adj=mid}}", "a 5 mi-long road, 240 lb"),
        ("{{convert|9|PD/sqmi}}, {{convert|3|m3/s}}, {{convert|9|m|0|ft}}", "9 per sq mi, 3 m³/s, 9 m"),
        ("{{val|1.2|0.1|e=5|u=m|up=s}}, {{height|ft=5|in=11}}", "(1.2 ± 0.1)×10^5 m/s, 5 ft 11 in"),
        ("{{unité|3|m|s|-1|e=8}}, {{date de naissance|9|4|1950}}", "3×10^8 m s^-1, 1950-04-09"),
        ("{{coord|12|19|N|70|1|W|type:city}}{{coord|1|2|display=title}}", "12°19′N 70°1′W"),
        ("{{marriage|Ann|1990|1995|end=div}}, {{marriage|Bo|2001}}", "Ann (m. 1990; div. 1995), Bo (m. 2001)"),
        ("{{circa|1900|1910}}, {{as of|2004|5|bare=yes}}", "c. 1900 – c. 1910, May 2004"),
        ("{{OldStyleDate|2 February|1905|20 January}}", "2 February 1905 (O.S. 20 January)"),
        ("{{langx|ru|Мир|Mir|peace}}, {{IPA|fr|paʁi}}, {{USA}}", "Мир, paʁi, United States"),
        ("5{{small| million}} {{sic|comprised |of}} it{{small|<ref>x</ref>}}", "5 million comprised of it"),
        ("It is <del>not</del> open, for rock&reggae.", "It is open, for rock&reggae."),
        ("It cost $5 (${{inflation|US|5|1950}} in {{inflation/year|US}}) then.", "It cost $5 then."),
        ("Ann (French pronunciation: {{IPAc-fr|a|n}}; born 1900) sang.", "Ann (born 1900) sang."),
        ("-{zh-tw:雷射;zh-cn:激光}-和-{R|a:b}--{H|zh-cn:甲;zh-tw:乙}-", "激光和a:b"),
        ("They play {{hlist|rock|pop}}.", "They play rock, pop."),
    ],
)
def test_numbers_signs_and_names_keep_their_meaning(wikitext, text):
    left_out = Counter()
    assert read(wikitext, left_out).text == text and not left_out


@pytest.mark.parametrize(
    "broken",
    [
        "It cost {{x|9}} to build.",
        "{{x}} built it.",
        "It cost\n{{x|9}}\nto build.",
        "It cost {{x\n|a=1\n|b=2\n|c=3\n}} to build.",
        "It cost approx. {{x}} crowns.",
        "Dr. J. Marsh of St. Ives paid {{x}}.",
        "It rose (slowly. Very slowly) to {{x}} metres.",
        "The song [[Stop! Look]] sold {{x}} copies.",
        "It cost {{nowrap|{{x}} crowns}}.",
        "It cost {{USD|amount=5}} then.",
        "It is {{convert|5|km|mi|disp=number}} miles long.",
        "It opened on {{start date|day=4}}.",
        "It opened {{age|1901|1|1}} years ago.",
        "It is pronounced {{IPAc-en|a}} here.",
        f"Its area is <math>{'x+' * 50}x</math> at most.",
        "Its sign is <hiero>A1</hiero> alone.",
        "It has {{#expr:2+2}} doors and {{{1}}} gates.",
    ],
)
def test_a_sentence_that_lost_words_is_left_out_whole_and_counted(broken):
    left_out = Counter()
    article = read(f"It opened in 1901. {broken} It closed in 1950.", left_out)
    assert (article.text, article.links, left_out) == ("It opened in 1901. It closed in 1950.", (), {"sentences": 1})


def test_a_sentence_that_refers_back_to_a_lost_one_goes_too():
    assert read("Ann sang. Jane won {{x}}. She died in 1900. Bo left.").text == "Ann sang. Bo left."


def test_sentences_are_found_without_spaces_too():
    assert read("桥很长。它花了{{x}}元。桥很老。").text == "桥很长。桥很老。"


def test_unknown_banners_boxes_and_footnotes_cost_no_sentence():
    left_out = Counter()
    text = read("{{banner}}\n{{box\n|a\n}}It opened.{{mark|1}} It closed.\n{{navigation}}", left_out).text
    assert text == "It opened. It closed." and not left_out


def test_only_the_item_that_lost_words_is_left_out_of_a_list_of_facts():
    left_out = Counter()
    article = read("{{Infobox\n|cost = {{x|5}}<br>(2020)\n|genre = {{hlist|Rock|{{x}} pop}}\n}}Text.", left_out)
    assert article.facts == (Fact("genre", "Rock"),) and left_out == {"facts": 2}


@pytest.mark.parametrize(
    "value",
    [
        "{{hlist|[[A|a]]|b}}",
        "{{ubl|[[A|a]]|b}}",
        "{{flatlist|\n* [[A|a]]\n* b\n}}",
        "{{plainlist|* [[A|a]]\n* b}}",
        "\n* [[A|a]]\n* b",
        "[[A|a]],<br />b",
        "[[A|a]]{{·}}b",
        "<ul><li>[[A|a]]</li><li>b</li></ul>",
    ],
)
def test_each_item_of_a_list_is_a_fact_with_its_own_links(value):
    assert read(f"{{{{Infobox\n|x = {value}\n}}}}Text.").facts == (Fact("x", "a", ("A",)), Fact("x", "b"))


@pytest.mark.parametrize(
    ("value", "items"),
    [
        ("Ann<br><small>(until 1990)</small><br>Bo", ["Ann (until 1990)", "Bo"]),
        ("University of<br>Bree", ["University of Bree"]),
        ("Ann<br>'''Former:'''<br>Bo<br>Cy", ["Ann", "Former: Bo", "Former: Cy"]),
        ("{{collapsible list|title=Former|Bo}}", ["Former: Bo"]),
        ("{{decrease}} 5%", ["▼ 5%"]),
        ("[[List of awards won by Ann|Full list]]<br>[[Ann discography|songs]]<br>See below", []),
        ("[[List of towns by area|9th]]", ["9th"]),
    ],
)
def test_an_item_keeps_the_words_that_qualify_it(value, items):
    assert facts(f"x = {value}") == [("x", item) for item in items]


def test_embedded_infoboxes_give_facts_and_layout_fields_do_not():
    inner = "{{Infobox musical artist|embed=yes|background=solo_singer|label=Sun|image_size=9}}"
    generic = "{{Infobox|child=yes|label1=Producer|data1=Bo}}"
    found = facts(f"name=Ann|module={inner}|module2={generic}|style=Gothic|width=9 m|pushpin_label=Ann")
    assert found == [("name", "Ann"), ("style", "Gothic"), ("width", "9 m"), ("label", "Sun"), ("producer", "Bo")]


def test_an_infobox_in_a_section_says_nothing_of_the_articles_subject():
    assert read("Ann wrote.\n== Her novel ==\n{{Infobox book|pages=300}}It sold.").facts == ()


def test_the_links_of_facts_are_stored_and_survive_a_copy_of_the_corpus(tmp_path):
    articles = [
        datagen.Article(title="A", text="Text.", links=("B",), facts=(Fact("x", "b", ("B",)),)),
        datagen.Article(title="B", text="Text."),
    ]
    datagen.make_corpus(articles, tmp_path / "first")
    copy = datagen.open_corpus(datagen.make_corpus(tmp_path / "first", tmp_path / "copy"))
    assert copy.page("A").facts == articles[0].facts


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Live (band) (album)", "Live"),
        ("Ann (singer (born 1950))", "Ann"),
        ("Love (Is) Blind (song)", "Love (Is) Blind"),
        ("(Untitled) (film)", "(Untitled)"),
        ("Lead(II)", "Lead(II)"),
    ],
)
def test_a_title_loses_all_of_its_qualifiers_and_nothing_else(title, name):
    assert without_qualifier(title) == name


@given(st.dates(date(1000, 1, 1)), st.booleans())
def test_a_date_reads_the_same_by_position_and_by_name(day, named):
    arguments = f"day={day.day}|year={day.year}|month={day.month}" if named else f"{day:%Y|%m|%d}|df=y"
    assert read(f"{{{{birth date and age|{arguments}}}}}").text == f"{day.day} {day:%B %Y}"


@given(st.lists(st.integers(2, 999), min_size=3, max_size=3))
def test_markup_between_numbers_never_joins_them_into_another(numbers):
    forms = ["A{{frac|B|C}}", "A<sup>B</sup><sub>C</sub>", "A<br>B{{nbsp}}C", "{{convert|A+B/C|m}}", "A{{sub|B}} C"]
    for form in [*forms, "{{val|A|B|e=C}}", "A<div>B</div>C", "{{hlist|A|B|C}}"]:
        wikitext = re.sub("[ABC]", lambda letter: str(numbers["ABC".index(letter[0])]), form)
        assert re.findall(r"\d+", read(wikitext).text.replace("×10", "")) == list(map(str, numbers))


@pytest.mark.parametrize("seed", range(10))
def test_an_unknown_template_anywhere_in_a_sentence_takes_that_sentence_and_no_other(seed):
    rng = random.Random(seed)
    words = ["Dr. Marsh", "[[Bree]]", "3.5", "(a town)", "sold", "U.S. mills", "e.g. wool", '"Go"', "[[St. Ives]]"]
    for _ in range(30):
        sentences = [["Ann", *rng.choices(words, k=4), "there"] for _ in range(4)]
        lost = rng.randrange(4)
        sound = " ".join(" ".join(sentence) + "." for number, sentence in enumerate(sentences) if number != lost)
        sentences[lost].insert(rng.randrange(7), "{{unknown|5}}")
        assert read(" ".join(" ".join(sentence) + "." for sentence in sentences)).text == read(sound).text


NAMES = ["convert", "val", "frac", "unité", "coord", "birth date", "date", "as of", "marriage", "chem", "ship", "ill"]
NAMES += ["music", "hlist", "sup", "nihongo", "USD", "height", "quote", "Infobox", "inflation", "respell"]
VALUES = ["", "1", "13", "0", "-", "to", "km2", "/", "e=3", "adj=mid", "[[A]]", "{{x}}", "²", "<sub>", "a=b", "\n* c"]


@given(st.sampled_from(NAMES), st.lists(st.sampled_from(VALUES), max_size=8))
def test_any_arguments_give_clean_text_or_none(name, values):
    article = read(f"It is {{{{{'|'.join([name, *values])}}}}} now.")
    assert not re.search(r"[\x00-\x08\x0b-\x1f]|\{\{|\[\[", f"{article.text}{[fact.value for fact in article.facts]}")
