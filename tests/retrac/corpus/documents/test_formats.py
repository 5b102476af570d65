import re
from collections import Counter
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from datagen import Fact
from datagen.retrac.corpus.sources.documents.formats import FORMATS
from datagen.retrac.corpus.sources.documents.html_text import plain_text
from tests.retrac.corpus.documents.files import articles_of, box, pdf, run, text_at, word

RIVER = {"river.md": "# River Ash\n\nA river."}


def text_of(folder, name, content):
    (folder / name).write_text(content, encoding="utf-8")
    return plain_text(FORMATS[(folder / name).suffix].read(folder / name).page, Counter()).text


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("A *small* **port**\nby the sea.", "A small port by the sea."),
        ("It is 2*3*4 m, or 2**3**4.", "It is 2*3*4 m, or 2**3**4."),
        ("Use List<String> if a < b.", "Use List<String> if a < b."),
        ("Built in ~~1990~~ 1992.", "Built in 1992."),
        ("10<sup>6</sup> l of H<sub>2</sub>O &amp; salt", "10^6 l of H2O & salt"),
        ("3. Moor\n4. Unload\n   - fish\n\nDone.", "3. Moor\n4. Unload\n  - fish\n\nDone."),
        ("- [ ] Paid\n- [x] Sent", "- [ ] Paid\n- [x] Sent"),
        ("```\nif a:\n    b[[0]] = {{c}} ()\n```", "if a:\n    b[[0]] = {{c}} ()"),
        ("It \x1b[32mpassed\x1b[0m.", "It passed."),
        ("A grid of [[1, 2]].", "A grid of [[1, 2]]."),
        ("| Year | Ship |\n|--|--|\n| 1901 | Gull |\n| | Tern |", "Year: 1901; Ship: Gull.\nShip: Tern."),
        ("---\n\nNo front matter.\n\n---\nText.", "No front matter.\n\nText."),
        ("Seen.<!-- Unseen. --> ![A photo](a.png)", "Seen."),
    ],
)
def test_markdown_keeps_its_facts(tmp_path, markdown, text):
    assert text_of(tmp_path, "a.md", markdown) == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<nav>Home</nav><main><p>One<p>Two</main><div>Cookies</div>", "One\n\nTwo"),
        ("<p>1<span hidden>0</span><span style='Display: none'>0</span>5<script>x</script></p>", "15"),
        ("<div>12</div><div>34</div>56<br>78", "12\n\n34\n\n56\n78"),
        ("<font><p>12</p><p>34</p></font>", "12\n\n34"),
        ("<p>2<sup>1</sup>/<sub>2</sub> m, in 1992<sup>3</sup>.<sup><a href='#n'>[4]</a></sup>", "2 1/2 m, in 1992^3."),
        ("<p>It is old. Its area is <math><mi>x</mi></math> acres. Ships call.", "It is old. Ships call."),
        ("<p>So <math alttext='x^2'><mi>x</mi></math> holds.", "So x^2 holds."),
        ("<p>Intro</p><h4>Trade<a href='#trade'>#</a></h4>", "Intro\n\nTrade"),
        ("<ol reversed><li>Gull<li>Tern</ol>", "2. Gull\n1. Tern"),
        ("<article>One</article><article>Two</article>", "One\n\nTwo"),
        ("<table><tr><td>Founded<td>1788<tr><td>River<td>Ash</table>", "Founded | 1788\nRiver | Ash"),
        ("<table><tr><th>Founded<td>1788<tr><th>River<td>Ash</table>", "Founded: 1788.\nRiver: Ash."),
        ("<table><tr><th>Ship<th>Sold<tr><td>Gull<td><img alt='no'></table>", "Ship: Gull; Sold: no."),
        ("<table><tr><td>Text<td><table><tr><th>A<th>B<tr><td>1<td>2</table></table>", "Text\n\nA: 1; B: 2."),
    ],
)
def test_html_gives_what_a_reader_sees(tmp_path, html, text):
    assert text_of(tmp_path, "a.html", html) == text


def test_a_text_file_has_its_title_on_top_and_its_wrapped_lines_joined(tmp_path):
    text = "Port Selwyn\n\nThe town was founded by a company of herring fishers\nin 1788 <or so>.\n\n"
    text += "Ships\t\t40\n- Gull\n- Tern"
    [article] = articles_of(tmp_path, {"a.txt": text}).values()
    assert article.title == "Port Selwyn"
    assert article.text.split("\n\n") == [
        "The town was founded by a company of herring fishers in 1788 <or so>.",
        "Ships | | 40\n- Gull\n- Tern",
    ]


def test_front_matter_gives_the_title_categories_other_names_and_facts_as_typed(tmp_path):
    top = "---\ntitle: Bree\nlayout: post\ntags: [Towns]\naliases: [Bree Town, /old]\ncountry: NO\nversion: 1.10\n---\n"
    bree = articles_of(tmp_path, {"a.md": f"{top}## Trade\nWool."})["Bree"]
    assert (bree.text, bree.categories, bree.redirects) == ("Trade\n\nWool.", ("Towns",), ("Bree Town",))
    assert bree.facts == (Fact("country", "NO"), Fact("version", "1.10"))


def test_html_is_read_in_the_encoding_that_it_declares(tmp_path):
    page = "<meta charset=windows-1252><title>Île Verte</title><p>It costs £5.".encode("cp1252")
    assert articles_of(tmp_path, {"a.html": page})["Île Verte"].text == "It costs £5."


def test_a_word_file_keeps_its_powers_links_and_merged_cells_and_loses_what_was_deleted(tmp_path):
    def row(*cells, style=""):
        written = (f"<w:tc><w:tcPr>{merge}</w:tcPr><w:p>{run(text, style)}</w:p></w:tc>" for text, merge in cells)
        return f"<w:tr>{''.join(written)}</w:tr>"

    body = (
        f'<w:p><w:pPr><w:pStyle w:val="Title"/></w:pPr>{run("Port Selwyn")}</w:p><w:p>{run("It holds 10")}'
        + run("6", '<w:vertAlign w:val="superscript"/>')
        + f"{run(' l since ')}{run('1990 ', '<w:strike/>')}<w:del>{run('1991 ')}</w:del><w:ins>{run('1992')}</w:ins>"
        + f'{run(", on the ")}<w:hyperlink r:id="link">{run("Ash")}</w:hyperlink>{run(".")}</w:p><w:tbl>'
        + row(("Year", ""), ("Ship", ""), style="<w:b/>")
        + row(("1901", '<w:vMerge w:val="restart"/>'), ("Gull", ""))
        + row(("", "<w:vMerge/>"), ("Tern", ""))
        + "</w:tbl>"
    )
    port = articles_of(tmp_path, {"port.docx": word(body)} | RIVER)["Port Selwyn"]
    assert port.text == "It holds 10^6 l since 1992, on the Ash.\n\nYear: 1901; Ship: Gull.\nYear: 1901; Ship: Tern."
    assert port.anchored_links() == [("River Ash", "Ash")]


def test_a_pdf_keeps_its_powers_and_links_and_no_page_number_enters_a_sentence(tmp_path):
    def furniture(number):
        return text_at(50, 770, "Harbour report") + text_at(300, 30, str(number))

    pages = (
        text_at(50, 700, "Grey Light", size=20)
        + text_at(50, 670, "Ash")
        + text_at(70, 670, "water, 10", rise=("6", 4, " litres of it, cools the lamp of this well-"))
        + text_at(50, 658, "known lighthouse. The keepers, who have lived in the build-")
        + text_at(50, 646, "ing since it was built, number no more and no fewer than")
        + furniture(1),
        furniture(2) + text_at(50, 700, "12 in all.") + text_at(50, 660, "They drink H", rise=("2", -2, "O.")),
        furniture(3) + text_at(50, 700, "Gull") + text_at(200, 700, "40") + text_at(300, 700, "55"),
    )
    light = articles_of(tmp_path, {"light.pdf": pdf(*pages, link=("48 666 68 680", "river.md"))} | RIVER)["Grey Light"]
    assert light.text.split("\n\n") == [
        "Ash water, 10^6 litres of it, cools the lamp of this well-known lighthouse. The keepers, who have lived in "
        "the building since it was built, number no more and no fewer than 12 in all.",
        "They drink H2O.",
        "Gull | 40 | 55",
    ]
    assert light.anchored_links() == [("River Ash", "Ash")]


def test_a_ruled_table_in_a_pdf_keeps_each_value_under_its_column(tmp_path):
    rows = [("Year", "Ship", "Tons"), ("1901", "Gull", "40"), (None, "", "55")]
    page = text_at(50, 700, "The fleet grew.") + box(50, 560, 100, 40)
    for number, row in enumerate(rows):
        for column, text in enumerate(row):
            x, y = 50 + 100 * column, 600 - 20 * number
            page += (box(x, y, 100, 20) if column or not number else "") + text_at(
                x + 5, y + 6, text or "", 10, not number
            )
    text = articles_of(tmp_path, {"fleet.pdf": pdf(page)})["fleet"].text
    assert text == "The fleet grew.\n\nYear: 1901; Ship: Gull; Tons: 40.\nYear: 1901; Tons: 55."


BLOCK_TAGS = ["p", "div", "li", "td", "th", "h4", "blockquote", "pre", "dd", "caption"]
numbered_html = st.recursive(
    st.integers(1, 999).map(lambda number: f"<p>{number}</p>"),
    lambda inner: st.builds(
        lambda tag, parts: f"<{tag}>{''.join(parts)}</{tag}>",
        st.sampled_from([*BLOCK_TAGS, "ul", "table", "tr", "span", "b", "a href=x"]),
        st.lists(inner, max_size=4),
    ),
)


@given(numbered_html)
def test_no_nesting_of_blocks_loses_a_number_or_joins_two(html):
    plain = plain_text(LexborHTMLParser(html), Counter())
    assert set(re.findall(r"\d+", f"{plain.title} {plain.text}")) == set(re.findall(r">(\d+)<", html))


PIECES = [
    "[[",
    "]]",
    "](a.md)",
    "[",
    "*",
    "**",
    "2",
    "~~",
    "\n",
    "|",
    "--|",
    "<sup>",
    "</sup>",
    "<a href=b>",
    "\x01",
    "# ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.sampled_from(["md", "txt", "html"]))
def test_any_text_is_read_and_leaves_no_mark_behind(tmp_path_factory, content, ending):
    text = text_of(tmp_path_factory.getbasetemp(), f"any.{ending}", content.replace("\0", "").replace("\ufffd", ""))
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", text)


@given(st.text(st.characters(categories=["L", "N", "P", "Sm"]), min_size=1))
def test_text_that_is_no_markup_is_kept_as_it_is(text):
    assert plain_text(LexborHTMLParser(f"<p>{escape(text)}"), Counter()).text == text
