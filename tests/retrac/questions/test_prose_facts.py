from random import Random

import pytest

from datagen.retrac.questions.prose_facts import statements_in

LINKS = ("Lenz", "Ostria", "Corvia", "Sarn", "Tolland", "Cholera", "Kestrel Bay")


def found(text, title="Karl Ebner"):
    return {(each.phrase, each.link, each.year) for each in statements_in(text, title, LINKS) if each.link}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ebner was born on 3 May 1671 in Lenz, Ostria.", ("born in", "Lenz", 1671)),
        ("Ebner was born in Upper Marton, Ostria.", ("born in", "Ostria", None)),
        ("Born in Lenz, he became a clockmaker.", ("born in", "Lenz", None)),
        ("Karl Josef Ebner (1671–1740) died of cholera at sea.", ("died of", "Cholera", None)),
        ("In 1702, he sailed to Kestrel Bay.", ("sailed to", "Kestrel Bay", 1702)),
        ("He fell ill that winter. He died in 1740 and was buried in Lenz.", ("buried in", "Lenz", None)),
        ("He made three voyages to Kestrel Bay.", ("voyages to", "Kestrel Bay", None)),
    ],
)
def test_a_sentence_about_the_subject_gives_its_phrase_link_and_year(text, expected):
    assert expected in found(text)


@pytest.mark.parametrize(
    "text",
    [
        "His father was born in Lenz, and stayed there.",
        "Ebner met Tessa Morland, who was born in Lenz.",
        "Ebner was probably born in Lenz, near the sea.",
        "Ebner was not buried in Lenz after all.",
        "Ebner's mother died of cholera in 1680.",
        "Tessa Morland sailed to Kestrel Bay in 1702.",
        "In 1702, Ebner sailed to Corvia, Sarn and Tolland.",
        "Ebner was born in Lenz Castle in the spring.",
    ],
)
def test_a_sentence_about_another_a_doubt_or_a_list_gives_nothing(text):
    assert found(text) == set()


def test_each_border_with_one_direction_and_one_name_is_read_in_either_order():
    rng = Random(0)
    for _ in range(200):
        names, ways = rng.sample(LINKS[2:5], 3), rng.sample(["north", "east", "south-west", "northwest"], 3)
        crowded = rng.randrange(3)
        said = [f"{name} and Lenz" if place == crowded else name for place, name in enumerate(names)]
        form = rng.choice(["by {name} to the {way}", "on the {way} by {name}"])
        items = [form.format(name=name, way=way) for name, way in zip(said, ways, strict=True)]
        text = f"Ostria is a small country in the hills, bordered {items[0]}, {items[1]} and {items[2]}."
        expected = {(f"borders … to the {ways[place]}", names[place], None) for place in {0, 1, 2} - {crowded}}
        assert found(text, "Ostria") == expected, text
