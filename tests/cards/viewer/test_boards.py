"""The board of each kind of puzzle, and the page at large sizes, in a narrow window and in the dark theme."""

import pytest

import datagen
from datagen_formats.lintree.prompt import cells, parse_prompt
from tests.cards.viewer.browser import NARROW, WIDE
from tests.lintree.puzzles.python.test_python_puzzle import JUGS
from tests.lintree.puzzles.strips.reference import DOMAINS

# The size at which a text is drawn, after any scaling of the picture that holds it.
FONT_PIXELS = "parseFloat(getComputedStyle(item).fontSize) * (item.getScreenCTM?.().a ?? 1)"


def one_row(*arguments, **options):
    return next(iter(datagen.stream_traces(*arguments, limit=1, **options)))


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def holds(outer, inner):
    x, y = middle(inner)
    return outer["left"] <= x <= outer["right"] and outer["top"] <= y <= outer["bottom"]


def test_blocks_are_drawn_with_their_goal(visit, made):
    size = next(made("blocks").rows())["size"]
    page = visit(made("blocks"))
    assert len(page.texts(".now .block.good")) == len(page.texts(".goal .block")) == size
    page.press("Home")
    assert len(page.texts(".now .block.good")) < size


def test_countdown_shows_the_numbers_that_are_left_and_the_sums_that_made_them(visit):
    row = one_row("countdown")
    numbers, target = (line.split()[1:] for line in row["prompt"].splitlines()[1:])
    page = visit([row])
    assert (page.texts(".tile.good"), page.texts(".tile.wanted"), page.texts(".actions li")) == (
        target,
        target,
        row["plan"],
    )
    page.press("Home")
    assert page.texts(".left .tile") == numbers
    page.press("ArrowRight")
    [action] = page.texts(".actions li")
    assert (page.texts(".tile.made"), len(page.texts(".left .tile"))) == ([action.partition("=")[2]], len(numbers) - 1)


def test_strips_shows_what_an_action_changed_and_which_goals_are_met(visit):
    row = one_row("strips", sources=DOMAINS / "ferry")
    before, after = (set(node.state.strip("{}").split()) for node in datagen.parse_trace(row["completion"]).nodes[:2])
    goal = row["prompt"].partition("Goal: ")[2].strip("{}\n").split()
    page = visit([row])
    assert (page.texts(".atom.met"), page.texts(".atom.unmet")) == (goal, [])
    page.press("Home", "ArrowRight")
    assert (set(page.texts(".atom.new")), set(page.texts(".atom.deleted"))) == (after - before, before - after)
    assert page.texts(".atom.unmet") == [atom for atom in goal if atom not in after] != []
    page.click(".written summary")
    assert page.texts(".written .prompt") == [row["prompt"]]


def test_a_plugins_puzzle_shows_its_state_and_is_replayed_only_with_its_rules(visit):
    datagen.add_puzzle(JUGS)
    row = one_row("jugs")
    page = visit([row, row | {"prompt": row["prompt"].replace("jugs", "pots")}])
    assert page.texts(".badge.good") == ["solved"]
    page.press("Home", "ArrowRight")
    state = datagen.parse_trace(row["completion"]).nodes[1].state
    assert (page.texts(".state-text"), page.texts(".written mark")) == (
        [state],
        [w for w in state.split() if w[2:] != "0"],
    )
    page.press("ArrowDown")
    assert (page.texts(".badge.good"), page.texts(".chip")) == ([], [])
    assert "1 for structure alone" in page.texts(".size")[0]


@pytest.mark.parametrize("window", [WIDE, NARROW])
def test_a_large_maze_has_readable_coordinates_and_zooms_in_on_the_player(visit, window):
    maze = one_row("navigation", size=40)
    page = visit([maze], window=window)
    assert (
        page.texts(".ruler.top span:not(:empty)")[:3]
        == page.texts(".ruler.left span:not(:empty)")[:3]
        == ["0", "5", "10"]
    )
    assert min(page.each(".ruler span, .node text", FONT_PIXELS)) >= 10
    for _ in range(4):
        page.click(".board .zoom button", "+")
    for key, line in (("Home", "Start"), ("End", "Goal")):
        page.press(key)
        [player], [view] = page.boxes(".player"), page.boxes(".board .zoomed")
        [(row, column)] = cells(parse_prompt(maze["prompt"])[line])
        top, left = page.boxes(".ruler.top span")[column], page.boxes(".ruler.left span")[row]
        assert (middle(top)[0], middle(left)[1]) == pytest.approx(middle(player), abs=1.5)
        assert all(holds(view, box) for box in (player, top, left))
    assert page.texts(".ruler.top span") == list(map(str, range(40)))
    page.click(".tree .zoom button", "fit")
    [view] = page.boxes(".tree .zoomed")
    assert all(holds(view, node) for node in page.boxes(".node"))


@pytest.mark.parametrize("window", [WIDE, NARROW])
def test_twenty_blocks_have_readable_names_inside_them(visit, window):
    page = visit([one_row("blocks", blocks=20)], window=window)
    assert min(page.each(".block text, .node text", FONT_PIXELS)) >= 10
    blocks, names = page.boxes(".block rect"), page.boxes(".block text")
    assert (len(blocks), all(map(holds, blocks, names))) == (40, True)


@pytest.mark.parametrize("name", ["outputs", "samples", "questions"])
def test_a_narrow_window_has_a_usable_list_and_never_scrolls_sideways(visit, made, name):
    page = visit(made(name), window=NARROW, limit=6)
    assert page.boxes(".rows")[0]["height"] > 3 * page.boxes(".row")[0]["height"]
    last = page.texts(".row b")[-1]
    page.click(".row", last)
    assert page.texts("h2") == [last]
    for tab in ("overview", *made(name).configs[:1]):
        page.click("nav button", tab)
        assert page.run("document.documentElement.scrollWidth <= innerWidth")


def test_in_a_narrow_window_the_slider_is_wide_and_stays_in_view(visit, made):
    page = visit(made("sokoban"), window=NARROW)
    page.click(".board h3")
    [slider] = page.boxes("[type=range]")
    assert (slider["width"] > 330, slider["bottom"] < NARROW[1]) == (True, True)
    page.click_at(*map(round, middle(slider)))
    node, nodes = map(int, page.texts(".counter")[0].split()[1::2])
    assert node == pytest.approx(nodes / 2, abs=1.5)


@pytest.mark.parametrize(("theme", "brightness"), [("dark", range(60)), ("light", range(240, 256))])
def test_plots_follow_the_theme(visit, made, theme, brightness):
    page = visit(made("sokoban"), "overview", theme=theme, limit=1)
    page.run("Promise.all([...document.images].map((plot) => plot.decode()))")
    plot = page.boxes(".plots img")[0]
    assert page.brightness_at(plot["right"] - 12, plot["top"] + 12) in brightness
