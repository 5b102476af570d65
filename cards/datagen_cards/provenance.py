"""What a manifest tells about the making of a dataset: who wrote the rows, and with which commands and settings.

The sentences about authors quote names from the settings, so they are plain text and not Markdown.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from datagen_formats.manifest import Manifest

_UNREVIEWED = "No person wrote or reviewed the rows."
_MODEL_ROLES = {
    "teacher": "The teacher was a model",
    "state_model": "A model wrote the states",
    "extractor": "A model read the pages for the teacher",
    "judge": "A model judged the answers that do not match the gold one",
}


def authors_of_traces(manifest: Manifest) -> str:
    settings = manifest.recipe.settings
    if model := settings.get("model"):
        return (
            f"A model wrote every search: {model}. Of its samples on each problem, the shortest that replay proved "
            "sound was kept. A program wrote that search out in both formats, with all its BLOCKED lines and with the "
            f"path to its goal as the plan. {_UNREVIEWED}"
        )
    strategies = settings.get("search", "best-first")
    named = strategies if isinstance(strategies, str) else " or ".join(strategies)
    search = f"{named} search with the {settings.get('scorer', 'rule')} scorer"
    return f"A program wrote every trace: {search}. {_UNREVIEWED}"


def authors_of_outputs(manifest: Manifest) -> str:
    model = manifest.recipe.settings.get("model", "not recorded")
    if model == "rule-based search":
        return "A rule-based search wrote every completion, and no model took part."
    return f"A model wrote or steered every completion: {model}."


def authors_of_questions(manifest: Manifest) -> str:
    writer, clues = map(manifest.recipe.settings.get, ("writer", "clues"))
    if clues == "links":
        return (
            "The corpus has too few facts, so a program wrote puzzles about its links. They teach multi-step search "
            f"with operators, and are not natural questions. {_UNREVIEWED}"
        )
    if writer in (None, "templates"):
        return f"A program worded every question from templates. {_UNREVIEWED}"
    work = {"prose": "stated the facts and smoothed the text of", "facts": "tested and smoothed"}.get(
        clues or "", "worded"
    )
    return f"A model {work} every question: {writer}. {_UNREVIEWED}"


def authors_of_pass_rates(manifest: Manifest) -> str:
    settings = manifest.recipe.settings
    written = authors_of_questions(manifest) if "writer" in settings else "The questions were made elsewhere."
    return f"{written} The runs were made by {settings['teacher']}."


def authors_of_samples(manifest: Manifest) -> str:
    settings = manifest.recipe.settings | manifest.recipe.adjustable
    if "teacher" not in settings:
        return "The trajectories were made elsewhere, and datagen only filtered them."
    program = ["The teacher was a rule-based program, not a language model."] if settings["teacher"] is None else []
    if settings.get("own_teacher"):
        program = [f"The teacher was the maker's own code: {settings.pop('teacher')}."]
    # The name of a model from a folder ends in a hash of its weights, which means nothing to a reader.
    models = [
        f"{work}: {re.sub(r'@[0-9a-f]{8}$', '', model)}."
        for role, work in _MODEL_ROLES.items()
        if (model := settings.get(role))
    ]
    return " ".join([*program, *models, _UNREVIEWED])


def authors_of_corpus(manifest: Manifest) -> str:
    fiction = "A program wrote every article. All of it is fiction."
    return fiction if is_fiction(manifest) else authors_of_inputs(manifest)


def authors_of_inputs(manifest: Manifest) -> str:
    return "The rows come from the inputs that are named below."


def is_fiction(manifest: Manifest) -> bool:
    """Whether the rows are, or were made from, the generated encyclopedia."""
    generated = any(command.startswith("datagen corpus fiction ") for command in commands(manifest))
    return generated or any(item.name == "fiction" for item in manifest.recipe.inputs)


def plugins_of(manifest: Manifest) -> dict[str, str]:
    """The file that defines each of the dataset's puzzles that is not built in. Only a mix can have several."""
    settings = manifest.recipe.settings
    return {settings["domain"]: settings["plugin"]} if "plugin" in settings else dict(settings.get("plugins", {}))


def commands(manifest: Manifest) -> list[str]:
    """The commands that make the dataset, in order."""
    earlier = manifest.facts.get("converted", {}).get("commands", [])
    return [*earlier, shlex.join(["datagen", *manifest.recipe.command])]


def commands_into(manifest: Manifest, name: str) -> list[str]:
    """The commands that make the dataset and save it as `name`, for the card of a dataset that is made from it.

    A dataset from the Hub, whose name has a slash, needs no commands.
    """
    *earlier, last = commands(manifest)
    return [] if "/" in name else [*earlier, f"{last} --out {shlex.quote(name)}"]


def made_after(earlier: Iterable[str], kind: str) -> dict[str, Any]:
    """The manifest facts that record the commands of earlier datasets and the first kind of the rows."""
    steps = list(dict.fromkeys(earlier))
    return {"converted": {"kind": kind, "commands": steps}} if steps else {}


def details(manifest: Manifest) -> list[tuple[str, str]]:
    """The settings and the facts of the run, as pairs of a name and a short text."""
    recipe = manifest.recipe
    facts = {name: value for name, value in manifest.facts.items() if name not in ("converted", "rounds")}
    settings = {name: value for name, value in recipe.settings.items() if name != "authors"}
    return list(_flat({**settings, **recipe.adjustable, "seed": recipe.seed, **facts}))


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Flatten nested settings into dotted names, and leave out the empty ones."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value not in (None, [], ""):
            value = round(value, 4) if isinstance(value, float) and abs(value) >= 0.01 else value
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield f"{prefix}{name}", text if len(text) <= 200 else f"{text[:200]}…"
