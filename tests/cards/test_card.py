import re
import shlex
import statistics
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from huggingface_hub import DatasetCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import datagen
from datagen_cards.card import write_card
from datagen_cards.edits import with_part
from datagen_cards.markdown import fenced, table
from datagen_cards.plots import bar_plot, line_plot
from datagen_cards.statistics import measure
from datagen_formats.manifest import Counts, Recipe
from datagen_formats.schemas import column
from datagen_formats.shards import Layout, PartWriter
from datagen_formats.writer import DatasetWriter

KINDS = ["blocks", "labelled", "corpus", "questions", "samples"]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = "<script>x</script> ![i](http://e.invalid/i) | `a` \n```\n# H\n<!-- datagen: end card -->\n\x1b[2J"


def card_of(dataset):
    return (dataset.path / "README.md").read_text()


def table_row(dataset, first):
    line = next(line for line in card_of(dataset).split("\n") if line.startswith(f"| {first} |"))
    return [cell.strip() for cell in line.strip("|").split("|")][1:]


def store(folder, kind, rows, **recipe):
    schema = pa.schema(column(field.name, field.type, "") for field in pa.Table.from_pylist(rows).schema)
    layout = Layout(folder, {kind: schema})
    recipe = Recipe(kind=kind, **{"command": (kind,), "settings": {}} | recipe)
    with DatasetWriter(layout, recipe) as writer, PartWriter(layout, "all") as part:
        for row in rows:
            part.add(kind, "train", row)
        writer.commit(part.close(Counts.of(len(rows))))
        return writer.finish(write_card)


@pytest.mark.parametrize("name", KINDS)
def test_a_card_has_every_section_every_column_a_real_row_and_its_plots(made, name):
    dataset = made(name)
    card = card_of(dataset)
    sections = {"Load it", "Example", "Columns", "Statistics", "Filters", "How it was made", "Limits"}
    assert sections | {"Licence and credit"} <= set(re.findall(r"^## (.*)", card, re.MULTILINE))
    assert all(f"| {item.name} |" in card for config in dataset.configs for item in dataset.manifest.configs[config])
    assert re.search(r"The row (.*):", card)[1] in [row.get("id") or row["title"] for row in dataset.rows()]
    plots = re.findall(r"!\[.*\]\((.*)\)", card)
    assert plots
    assert all(ElementTree.parse(dataset.path / plot).getroot().tag.endswith("svg") for plot in plots)
    assert DatasetCard(card).data.license == "cc0-1.0"
    assert ("program" in card, str(dataset.path.parent) in card) == (True, False)


@pytest.mark.parametrize("name", KINDS)
def test_the_cards_command_remakes_the_rows_and_its_code_loads_them(cli, made, load_dataset, name):
    code, command = (
        re.search(rf"```{language}\n(.*?)\n```", card_of(made(name)), re.DOTALL)[1] for language in ("python", "sh")
    )
    assert cli(*shlex.split(command)[1:], "--workers", 1, "--out", "again").code == 0
    scope = {"load_dataset": load_dataset}
    exec(code.partition("\n")[2].replace("path/to/this/folder", str(Path("again").resolve())), scope)
    assert scope["rows"].to_list() == list(made(name).rows(split="train"))


def test_the_figures_are_those_of_the_rows(made):
    dataset = made("blocks")
    values = [row["expansions"] for row in dataset.rows()]
    figures = (min(values), statistics.median_low(values), sorted(values)[47], max(values))
    assert table_row(dataset, "Expansions") == [f"{statistics.mean(values):.1f}", *map(str, figures)]
    assert all(sum(count for _, count in item.bars) == 50 for item in measure(dataset).distributions)
    sixes = sum(row["size"] == 6 for row in dataset.rows(split="train"))
    assert table_row(dataset, "6")[0] == f"{sixes} ({sixes / 40:.1%})"


def test_the_funnel_counts_each_reason_in_each_round(made):
    dataset = made("samples")
    dropped = Counter(row["reason"] for row in dataset.rows("rejected"))
    assert {reason: int(table_row(dataset, f"dropped: {reason}")[0]) for reason in dropped} == dropped
    by_round = next(item for item in measure(dataset).filters if item.title == "By round")
    kept = Counter(row["round"] for row in dataset.rows())
    assert [(row[1], row[-2]) for row in by_round.rows] == [("6", str(kept[number])) for number in (1, 2, 3, 4)]
    assert "rule-based program, not a language model" in card_of(dataset)


def test_lengths_of_a_large_dataset_come_from_a_sample_and_say_so(tmp_path):
    dataset = store(tmp_path, "corpus", [{"title": str(at), "text": "x" * (at % 100)} for at in range(5000)])
    assert table_row(dataset, "Characters in the text (sample of 2,000)")[0] == "49.5"


def test_a_models_outputs_are_called_so_and_counted_by_error(tmp_path):
    rows = [
        {"domain": "blocks", "valid": ok, "correct": True, "error": None if ok else "wrong_state"}
        for ok in (True, False)
    ]
    dataset = store(tmp_path, "outputs", rows, settings={"model": "some/model"})
    assert "A model wrote or steered every completion: some/model." in card_of(dataset)
    assert (table_row(dataset, "blocks"), table_row(dataset, "wrong_state")) == (
        ["2", "50.0%", "100.0%", "50.0%"],
        ["1"],
    )


def test_the_licence_and_credit_of_the_inputs_reach_the_card_of_an_export(tmp_path):
    credit = "The text is by Wikipedia's contributors."
    source = store(tmp_path / "a", "questions", [{"question": "Q?", "answer": "A"}], license="gfdl", credits=(credit,))
    card = (datagen.convert(source, tmp_path / "b", to="messages").path / "README.md").read_text()
    assert (DatasetCard(card).data.license, credit in card, "must keep the credit" in card) == ("gfdl", True, True)


def test_the_text_of_rows_and_settings_stays_text(tmp_path):
    recipe = {"settings": {"writer": HOSTILE}, "credits": (HOSTILE,), "command": ("questions", HOSTILE)}
    dataset = store(tmp_path, "questions", [{"id": HOSTILE, "question": HOSTILE}], **recipe)
    first = card_of(dataset)
    page = MARKDOWN.render(DatasetCard(first).text)
    assert not re.search(r"<script|<img|<a |<h1>H|\x1b", page)
    write_card(dataset)
    assert card_of(dataset) == first


def test_a_folder_that_is_remade_is_not_served_from_the_cache_of_datasets(tmp_path, load_dataset):
    for seed in (1, 2):
        made = datagen.make_traces(
            domain="blocks", train=5, rl=0, test=0, seed=seed, out=tmp_path / "d", overwrite=True
        )
        assert {split: rows.to_list() for split, rows in load_dataset(made.path).items()} == {
            "train": list(made.rows())
        }


def test_a_dataset_that_kept_nothing_has_a_card_and_shows_its_rejects(cli, made, load_dataset):
    assert cli("filter", made("samples").path, "--min-turns", 99, "--out", "none").code == 1
    assert "0 were kept" in Path("none/README.md").read_text()
    assert "reason" in load_dataset(Path("none").resolve(), "rejected", split="train").column_names
    assert "too_few_turns" in cli("show", "none").out
    assert "dropped" in cli("show", "none", "--config", "rejected", "--row", 0).out


def test_the_users_text_survives_a_run_that_extends_the_folder(tmp_path):
    card = datagen.make_questions(count=2, workers=1, out=tmp_path).path / "README.md"
    card.write_text(card.read_text().replace("## Limits\n", "## Limits\n\nMy note.\n"))
    assert "## Limits\n\nMy note." in card_of(datagen.make_questions(count=3, workers=1, out=tmp_path))
    assert ("--count 3" in card.read_text(), "--count 2" in card.read_text()) == (True, False)


@given(st.text(), st.text(min_size=1).filter(str.isprintable))
def test_no_text_breaks_out_of_a_code_block_or_a_table_cell(text, cell):
    assert [token.type for token in MARKDOWN.parse(fenced(text))] == ["fence"]
    page = MARKDOWN.render(table(["a", "b"], [[cell, text]]))
    assert page.count("<td") == 2
    assert set(re.findall(r"</?(\w+)", page)) <= {"table", "thead", "tbody", "tr", "th", "td", "code"}


@given(st.text("ab`\n #", max_size=30), st.text("ab`\n #", max_size=30), st.integers(0, 4))
def test_rewriting_our_part_keeps_the_owners_paragraph_and_nothing_of_our_old_one(old, new, place):
    ours = ["# Title", fenced(f"OLD{old}"), "End."]
    pieces = with_part("", "x", ours).split("\n\n", 2)
    pieces.insert(min(place, 3) if place != 3 else 0, "Mine.")
    rewritten = with_part("\n\n".join(pieces), "x", ["# Title", fenced(new), "End."])
    assert (rewritten.count("Mine."), "OLD" in rewritten, fenced(new) in rewritten) == (1, False, True)
    assert with_part(rewritten, "x", ["# Title", fenced(new), "End."]) == rewritten


@given(st.text(), st.lists(st.tuples(st.floats(0.01, 1e9), st.floats(0, 100)), max_size=4), st.booleans())
def test_plots_are_well_formed_and_keep_their_points_inside(name, points, log_x):
    labels = {"title": name, "x_label": name, "y_label": name}
    ElementTree.fromstring(bar_plot([(name, 0)], **labels))
    plot = ElementTree.fromstring(line_plot({name: points}, **labels, log_x=log_x))
    dots = plot.findall("{*}circle")
    assert len(dots) == len(points)
    assert all(0 < float(dot.get("cx")) < 420 and 0 < float(dot.get("cy")) < 240 for dot in dots)
