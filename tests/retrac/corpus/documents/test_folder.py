import pytest

import datagen
from tests.retrac.corpus.documents.files import articles_of, box, pdf, write

TOWN = {"bree.md": "# Bree\n\nA market town.", "ash.txt": "It flows past Bree."}


@pytest.mark.parametrize(
    "link",
    [
        *[
            "[it](../rivers/River%20Ash.md#source)",
            "[it](</rivers/river ash.html?x=1>)",
            "[it](../rivers/River%20Ash/)",
        ],
        *["[[River Ash|it]]", "[[river-ash#Source|it]]", "[[The Ash|it]]", '<a href="..\\rivers\\River Ash.md">it</a>'],
    ],
)
def test_a_link_to_another_file_is_a_link_to_its_article(tmp_path, link):
    articles = articles_of(tmp_path, {"towns/bree.md": f"Bree is on {link}.", "rivers/River Ash.md": "# The Ash\nWet."})
    assert (articles["bree"].text, articles["bree"].anchored_links()) == ("Bree is on it.", [("The Ash", "it")])


def test_a_link_to_a_folder_leads_to_its_index_and_others_lead_nowhere(tmp_path):
    links = "[a](guide/) [b](https://a.example/ash.md) [c](#top) [d](start.md) [e](gone.md) [f](mailto:ash.md)"
    articles = articles_of(tmp_path, {"start.md": links, "guide/index.md": "Read on.", "ash.md": "Wet."})
    assert articles["start"].links == ("guide",)


def test_only_a_file_without_links_gets_them_from_the_titles_that_it_mentions(tmp_path):
    articles = articles_of(tmp_path, TOWN | {"mill.md": "It stands in Bree, on [the river](ash.txt)."})
    assert (articles["ash"].links, articles["mill"].links) == (("Bree",), ("ash",))


def test_files_with_one_title_stay_apart_and_open_by_their_urls(tmp_path):
    articles = articles_of(tmp_path, {"a/setup.md": "# Setup\n[Next](../b/setup.md)", "b/setup.md": "# Setup\nDone."})
    assert articles["Setup (a/setup.md)"].links == ("Setup (b/setup.md)",)
    assert datagen.open_corpus(tmp_path / "corpus").page("https://docs.example/b/setup.md").text == "Done."


def test_each_file_that_cannot_be_read_is_counted_and_named_with_its_cause(cli, tmp_path):
    faults = {
        "latin.txt": ("Île".encode("cp1252"), "not UTF-8"),
        "wide.md": ("Isle".encode("utf-16"), "not UTF-8"),
        "latin.html": ("<p>Île".encode("cp1252"), "encoding"),
        "empty.md": ("", "no text"),
        "huge.txt": ("a " * (3 << 20), "over 5 MB"),
        "cut.pdf": (pdf("")[:60], "damaged"),
        "scan.pdf": (pdf(box(0, 0, 9, 9)), "OCR"),
        "old.docx": (b"\xd0\xcf\x11\xe0", "no Word file"),
    }
    write(tmp_path / "docs", TOWN | {name: content for name, (content, _) in faults.items()} | {"memo.doc": "x"})
    (tmp_path / "docs/gone.md").symlink_to("nowhere")
    run = cli("corpus", "docs")
    assert run.code == 0 and "kept 2 of 11" in run.out and "dropped 9: unreadable_file" in run.out
    for name, cause in [*((name, cause) for name, (_, cause) in faults.items()), ("gone.md", "link"), ("memo.doc", "")]:
        assert any(name in line and cause in line for line in run.err.split("\n")), name


def test_a_folder_with_nothing_readable_is_an_error(cli, tmp_path):
    write(tmp_path / "docs", {"a.md": b"\xff"})
    run = cli("corpus", "docs")
    assert run.code == 1 and "no document in docs can be read" in run.err


def test_a_sites_own_files_hidden_files_and_the_output_are_no_documents(cli, tmp_path):
    others = {"package.json": '{"name": "site"}', "manifest.json": "{}", "sitemap.xml": "<urlset/>", "LICENSE.txt": "x"}
    write(tmp_path, TOWN | others | {".git/a.md": "x", "node_modules/a/README.md": "x", "~$draft.docx": "x"})
    assert all("kept 2 of 2" in cli("corpus", ".").out for _ in range(2))


def test_a_table_of_articles_is_read_in_place_of_the_documents_beside_it_with_a_warning(cli, tmp_path):
    write(tmp_path / "docs", TOWN | {"articles.csv": "title,text\nMill,It grinds."})
    run = cli("corpus", "docs")
    assert "kept 1 of 1" in run.out and "not the 2 documents beside it" in run.err


def test_one_file_is_a_source_and_count_stops_early(cli, tmp_path):
    write(tmp_path / "docs", TOWN)
    assert "kept 1 of 1" in cli("corpus", "docs/bree.md", "--out", "one").out
    assert "kept 1 of 1" in cli("corpus", "docs", "--count", 1).out


def test_an_edited_file_is_other_input_and_no_local_path_is_recorded(cli, tmp_path):
    cli("corpus", write(tmp_path / "docs", TOWN))
    assert str(tmp_path) not in (tmp_path / "data/corpus/manifest.json").read_text()
    assert "other input" in cli("corpus", write(tmp_path / "docs", {"ash.txt": "It is dry."})).err


def test_line_ends_a_byte_order_mark_and_the_case_of_an_ending_change_nothing(tmp_path):
    text = "---\ntitle: Bree\n---\nA town\nwith a market.\n\n| A | B |\n|-|-|\n| 1 | 2 |\n"
    plain = articles_of(tmp_path / "plain", {"a.md": text})["Bree"]
    saved = articles_of(tmp_path / "saved", {"a.MD": "\ufeff" + text.replace("\n", "\r\n")})["Bree"]
    assert plain.text == saved.text == "A town with a market.\n\nA: 1; B: 2."
