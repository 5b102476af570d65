"""What a card says in words about each kind of dataset."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from datagen_formats.manifest import Manifest

EXPORTS = ("messages", "sharegpt", "tree")

_PUZZLES = {"blocks": "Blocks World", "navigation": "Navigation", "sokoban": "Sokoban"}

_LINTREE = 'Kang, Teh and Lee, "LinTree: Improving LLM Reasoning with Explicitly Structured Search Histories" (2026).'
_RETRAC = '"RE-TRAC: REcursive TRAjectory Compression for Deep Search Agents" (2026), arXiv:2602.02486.'
_INFOAGENT = "InfoAgent (2025), arXiv:2509.25189, for questions made from entity trees."
_UNIQUENESS = (
    "An answer is unique within the corpus and under the tree's predicates. A larger corpus may hold a second one, "
    "and a model's rewording can weaken a clue."
)


@dataclass(frozen=True)
class Kind:
    title: str
    about: str
    task: str = "text-generation"
    tags: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    papers: tuple[str, ...] = ()


_KINDS = {
    "traces": Kind(
        "{puzzle} search traces",
        "Each row is a {puzzle} problem, every step of a search that solved it, and the plan that the search found. "
        "In the explicit format each line names the node that it expands; the implicit format is the same search "
        "without those names.",
        tags=("synthetic", "reasoning", "search", "planning", "lintree"),
        limits=(
            "Problems that the search did not finish within its budget are left out, so the hardest are missing.",
            "A plan is a shortest one only if the search strategy guarantees that.",
            "The LinTree paper has no public code. The trace formats are the paper's; the prompt, the splits and the "
            "order of ties are datagen's, so scores may differ from the paper's.",
        ),
        papers=(_LINTREE,),
    ),
    "outputs": Kind(
        "Judged attempts at search",
        "Each row is a puzzle, the trace that was written for it, and the verdict of a replay by the puzzle's rules.",
        tags=("synthetic", "evaluation", "search", "lintree"),
        limits=("Wrong and malformed traces are kept. Select on `valid` and `correct` before training on any.",),
        papers=(_LINTREE,),
    ),
    "corpus": Kind(
        "Linked articles",
        "Each row is an article with its links, categories and facts. Questions are built on these articles, and the "
        "search and visit tools read them.",
        task="text-retrieval",
        tags=("corpus",),
        limits=("Links are as the source gave them, so some may lead outside the corpus.",),
    ),
    "questions": Kind(
        "Multi-hop questions from entity trees",
        "Each row is a question that describes an article through a tree of linked articles, with its answer and the "
        "evidence for each clue. The tree was run as a query over the corpus, and the root is its one solution.",
        task="question-answering",
        tags=("synthetic", "multi-hop", "deep-research", "re-trac"),
        limits=(_UNIQUENESS, "Splits share no root, but may share the articles further down a tree."),
        papers=(_RETRAC, _INFOAGENT),
    ),
    "samples": Kind(
        "Research trajectories with a compressed state",
        "Each row is one round of research on a question: calls of the search and visit tools, an answer, and a state "
        "that sums up the round. The next round starts from the question and that state alone.",
        tags=("synthetic", "agent", "tool-use", "deep-research", "re-trac"),
        limits=(
            "The filters judge the form of a round. Unless the settings say otherwise, wrong answers stay in, and "
            "`correct` marks them.",
            "A filter on the number of turns drops rounds that end quickly, which are mostly later ones.",
            "Splits share no question and no root, but may share the pages that were read.",
        ),
        papers=(_RETRAC, _INFOAGENT),
    ),
}
_OTHER = Kind("A table", "Rows stored by datagen.")
_EXPORTED = {
    "messages": "Here each row is a conversation in the `messages` shape that TRL reads.",
    "sharegpt": "Here each row is a conversation in the `sharegpt` shape that LLaMA-Factory reads.",
    "tree": "Here each search is given as JSON nodes and edges.",
}

_MODEL_ROLES = {
    "teacher": "The teacher was a model",
    "state_model": "A model wrote the states",
    "extractor": "A model read the pages for the teacher",
    "judge": "A model judged the answers that do not match the gold one",
}


def origin(manifest: Manifest) -> str:
    """The kind of dataset that the rows were first made as, before any export."""
    return str(manifest.facts.get("converted", {}).get("kind", manifest.recipe.kind))


def kind_of(manifest: Manifest) -> Kind:
    return _KINDS.get(origin(manifest), _OTHER)


def name_of(manifest: Manifest) -> str:
    """What a dataset is called among others in one repo: its puzzle, or its kind."""
    kind, domain = origin(manifest), manifest.recipe.settings.get("domain")
    name = domain if kind == "traces" and domain in _PUZZLES else kind
    return f"{name}-{manifest.recipe.kind}" if manifest.recipe.kind in EXPORTS else name


def title_of(manifest: Manifest) -> str:
    return kind_of(manifest).title.format(puzzle=_puzzle(manifest))


def about(manifest: Manifest) -> str:
    text = kind_of(manifest).about.format(puzzle=_puzzle(manifest))
    return f"{text} {_EXPORTED.get(manifest.recipe.kind, '')}".strip()


def authorship(manifest: Manifest) -> str:
    """Who wrote the rows. It quotes names from the settings, so it is plain text and not Markdown."""
    settings = manifest.recipe.settings
    match origin(manifest):
        case "traces":
            search = f"{settings.get('search', 'best-first')} search with the {settings.get('scorer', 'rule')} scorer"
            return f"A program wrote every trace: {search}. No person wrote or reviewed the rows."
        case "outputs" if settings.get("model") == "rule-based search":
            return "A rule-based search wrote every completion, and no model took part."
        case "outputs":
            return f"A model wrote or steered every completion: {settings.get('model', 'not recorded')}."
        case "questions" if settings.get("writer") in (None, "templates"):
            return "A program worded every question from templates. No person wrote or reviewed the rows."
        case "questions":
            return f"A model worded every question: {settings['writer']}. No person wrote or reviewed the rows."
        case "samples" if "teacher" not in settings:
            return "The trajectories were made elsewhere, and datagen only filtered them."
        case "samples":
            return f"{' '.join(_researchers(manifest))} No person wrote or reviewed the rows."
        case "corpus" if _is_fiction(manifest):
            return "A program wrote every article. All of it is fiction."
        case _:
            return "The rows come from the inputs that are named below."


def limits(manifest: Manifest) -> list[str]:
    fiction = "The encyclopedia is generated fiction, so no fact in the rows is true of the world."
    return [*[fiction] * _is_fiction(manifest), *kind_of(manifest).limits]


def commands(manifest: Manifest) -> list[str]:
    """The commands that make the dataset, in order."""
    earlier = manifest.facts.get("converted", {}).get("commands", [])
    return [*earlier, shlex.join(["datagen", *manifest.recipe.command])]


def commands_into(manifest: Manifest, name: str) -> list[str]:
    """The commands that leave the dataset where a later one finds it as `name`. One from the Hub needs none."""
    *earlier, last = commands(manifest)
    return [] if "/" in name else [*earlier, f"{last} --out {shlex.quote(name)}"]


def made_after(earlier: Iterable[str], kind: str) -> dict[str, Any]:
    """The facts by which a dataset that was made from others remembers their commands, and its rows' first kind."""
    steps = list(dict.fromkeys(earlier))
    return {"converted": {"kind": kind, "commands": steps}} if steps else {}


def details(manifest: Manifest) -> list[tuple[str, str]]:
    """The settings and the facts of the run, as names and values."""
    recipe = manifest.recipe
    facts = {name: value for name, value in manifest.facts.items() if name not in ("converted", "rounds")}
    return list(_flat({**recipe.settings, **recipe.adjustable, "seed": recipe.seed, **facts}))


def _researchers(manifest: Manifest) -> Iterator[str]:
    settings = manifest.recipe.settings | manifest.recipe.adjustable
    if settings["teacher"] is None:
        yield "The teacher was a rule-based program, not a language model."
    for role, work in _MODEL_ROLES.items():
        if model := settings.get(role):
            # A model from a folder is stored with a mark of its weights.
            yield f"{work}: {re.sub(r'@[0-9a-f]{8}$', '', model)}."


def _is_fiction(manifest: Manifest) -> bool:
    generated = any(command.startswith("datagen corpus fiction ") for command in commands(manifest))
    return generated or any(item.name == "fiction" for item in manifest.recipe.inputs)


def _puzzle(manifest: Manifest) -> str:
    return _PUZZLES.get(str(manifest.recipe.settings.get("domain")), "Puzzle")


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value not in (None, [], ""):
            value = round(value, 4) if isinstance(value, float) and abs(value) >= 0.01 else value
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield f"{prefix}{name}", text if len(text) <= 200 else f"{text[:200]}…"
