import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datagen.retrac.corpus.sources.wikitext import Site, read_wikitext

SITE = Site.of("https://wiki.example/wiki/Main_Page", {}, "first-letter")
HEAD = "! Year !! Ship\n|-\n"


def read(rows, left_out=None):
    return read_wikitext("Fleet", f'{{| class="wikitable"\n{rows}\n|}}', SITE, None, left_out)


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        (f"|+ Ships\n{HEAD}| 1901 || ''Gull''<ref>A|B</ref>", ["Ships", "Year: 1901; Ship: Gull."]),
        (f'{HEAD}| rowspan="2" | 1901\n| Gull\n|-\n| Tern', ["Year: 1901; Ship: Gull.", "Year: 1901; Ship: Tern."]),
        (f"{HEAD}|\n| -5", ["Ship: -5."]),
        (
            f"{HEAD}| <span style='display:none'>00</span>7 || {{{{nowrap|Gull}}}}<br>Tern",
            ["Year: 7; Ship: Gull, Tern."],
        ),
        (f"{HEAD}| 1 || rowspan=2 {{{{won}}}}\n|-\n| 2", ["Year: 1; Ship: Won.", "Year: 2; Ship: Won."]),
        (f"{HEAD}| colspan=99 | Sold\n|-\n! 1901\n| Gull", ["Sold", "Year: 1901; Ship: Gull."]),
        (f"{HEAD}| 1 || A\n|-\n! Total !! 2\n|-\n{HEAD}", ["Year: 1; Ship: A.", "Year: Total; Ship: 2."]),
        (f"{HEAD}| 1 || A\n|-\n! Port !! Tons\n|-\n| Bree || 4", ["Year: 1; Ship: A.", "Port: Bree; Tons: 4."]),
        (f"{HEAD}| 1 || A\n|-\n! 1990 !! 1991\n|-\n| 3 || 4", ["Year: 1; Ship: A.", "1990 | 1991", "3 | 4"]),
        (
            "! rowspan=2 | Song !! colspan=2 | Peak\n|-\n! UK !! US\n|-\n| Ash || 1 || 2",
            ["Song: Ash; Peak / UK: 1; Peak / US: 2."],
        ),
        ("| a || || c", ["a | (empty) | c"]),
        ("|\n* Gull\n* Tern\n|\n* Auk", ["- Gull", "- Tern", "", "- Auk"]),
    ],
)
def test_each_value_stands_under_the_name_of_its_column(rows, lines):
    assert read(rows).text.split("\n") == lines


def test_a_table_in_html_tags_is_read_too():
    wikitext = "A.\n<table><tr><th>Year</th><th>Ship</th></tr>\n<tr><td>1901</td><td>Gull</td></tr></table>\nB."
    assert read_wikitext("Fleet", wikitext, SITE).text == "A.\n\nYear: 1901; Ship: Gull.\n\nB."


def test_a_row_that_cannot_be_rendered_is_counted_and_left_out_with_its_links():
    rows = HEAD + "| 1901 || [[Gull (ship)|Gull]]\n|-\n| {{unknown|2}} || [[Tern]]\n|-\n{{a whole row}}"
    article = read(rows, left_out := Counter())
    assert (article.text, article.anchored_links()) == ("Year: 1901; Ship: Gull.", [("Gull (ship)", "Gull")])
    assert left_out == {"table rows": 2}


def test_a_table_inside_an_infobox_is_neither_a_fact_nor_text():
    article = read_wikitext("Bree", "{{Infobox town\n| a = 1\n| b =\n{|\n| x\n|}\n}}\nA town.", SITE)
    assert (article.text, [fact.value for fact in article.facts]) == ("A town.", ["1"])


@given(st.integers(2, 5), st.integers(1, 5), st.randoms())
def test_any_grid_with_spans_gives_each_row_the_values_that_stand_in_it(width, height, rng):
    grid, wikitext = {}, "! " + " !! ".join("ABCDE"[:width])
    for row in range(height):
        wikitext += "\n|-"
        # The last column has no spans, so that each row has a cell of its own.
        for column in (column for column in range(width) if (row, column) not in grid):
            down = rng.randint(1, height - row) if column < width - 1 else 1
            grid |= {(row + step, column): f"v{row}{column}" for step in range(down)}
            wikitext += f"\n| rowspan={down} | {grid[row, column]}"
    expected = [[("ABCDE"[column], grid[row, column]) for column in range(width)] for row in range(height)]
    assert [re.findall(r"(\w): (\w+)", line) for line in read(wikitext).text.split("\n")] == expected
