"""Prints docs/api.md, from the source of the names that datagen/__init__.pyi lists."""

import inspect
import re
import textwrap
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import griffe

ROOT = Path(__file__).parent.parent

_OPENING = """# The Python API

Everything here is imported from `datagen`. `make docs` writes this page from the docstrings. A function raises
`DatagenError` for anything that you can fix, and a keyword that is not described is the
[flag](commands.md) of the same name.
"""

# A name belongs to the first topic that has its module.
_TOPICS = {
    "Your own puzzles": ("datagen.lintree.puzzles", "datagen_formats.text"),
    "Search traces": ("datagen.lintree", "datagen_formats.lintree"),
    "Corpora and tools": (
        "datagen.retrac.corpus",
        "datagen.retrac.tools",
        "datagen.retrac.serve",
        "datagen_formats.articles",
    ),
    "Training, evaluation and RL": (
        "datagen.train",
        "datagen.evaluation",
        "datagen.retrac.rl",
        "datagen.dataset.convert.verl",
    ),
    "Questions and research": (
        "datagen.retrac",
        "datagen.llm",
        "datagen_formats.messages",
        "datagen_formats.questions",
        "datagen_formats.samples",
    ),
    "Any dataset": ("datagen",),
}

# These members have no underscore because datagen's other modules use them. They are not for users.
_INTERNAL = {
    "Agent": {"research"},
    "Article": {"anchored_links"},
    "Corpus": {"__init__", "open", "is_top_hit"},
    "DatagenError": {"exit_code"},
    "Dataset": {"open", "counts_of", "file", "problems", "count_problems", "shards"},
    "Problem": {"packed", "of", "world", "show_action", "successors"},
    "Puzzle": {"hold_states", "rules", "plain_rules"},
    "Question": {"from_row"},
    "Reply": {"reasoning_in", "own_fields", "own_call_fields", "refused", "wire"},
    "Report": {"add", "note"},
    "Step": {"before", "action_code", "after"},
    "TrainingRecord": {"save"},
}


@cache
def public_objects():
    """Map each public name to its definition. The source is only parsed, so a kernel shows the function behind it."""
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "formats"], docstring_parser="google")
    for package in ("datagen_formats", "datagen"):
        loader.load(package)
    names = loader.modules_collection["datagen"].members.values()
    return {each.name: each.final_target for each in names if each.is_alias and _is_exported(each)}


def _is_exported(alias):
    return alias.target_path.startswith("datagen") and not alias.name.startswith("_")


def api_reference():
    by_topic = {topic: [] for topic in _TOPICS}
    for each in sorted(public_objects().values(), key=lambda each: (not each.is_function, each.name)):
        by_topic[next(topic for topic, modules in _TOPICS.items() if each.path.startswith(modules))].append(each)
    topics = dict(sorted(by_topic.items()))
    topics["What the functions return"] = _result_classes()
    contents = [f"| [{topic}](#{anchor_of(topic)}) | {_names(members)} |" for topic, members in topics.items()]
    blocks = ["\n".join(["| Topic | Names |", "|---|---|", *contents])]
    for topic, members in topics.items():
        blocks += [f"## {topic}", *(block for each in members for block in _entry(each))]
    return _OPENING + "\n" + "\n\n".join(blocks) + "\n"


def _result_classes():
    """The records that public functions return, which a user reads but never imports."""
    found = {}
    for function in (each for each in public_objects().values() if each.is_function):
        for name in function.returns.iterate(flat=True) if isinstance(function.returns, griffe.Expr) else []:
            if isinstance(name, griffe.ExprName) and name.canonical_path.startswith("datagen"):
                found[name.name] = function.modules_collection[name.canonical_path]
    records = (each for each in found.values() if each.is_class and not _constructor(each))
    return sorted((each for each in records if each.name not in public_objects()), key=lambda each: each.name)


def _constructor(definition):
    """The `__init__` that the source spells out. A record has none, and is shown by its fields."""
    constructor = definition.members.get("__init__")
    return constructor if constructor and constructor.lineno else None


def _entry(definition):
    yield f"### {definition.name}"
    called = definition if definition.is_function else _constructor(definition)
    if called and "__init__" not in _INTERNAL.get(definition.name, ()):
        yield _code(textwrap.fill(_signature(definition.name, called), 120, subsequent_indent="    "))
    for section in definition.docstring.parse(warnings=False) if definition.docstring else []:
        yield from _section(section)
    if definition.is_class and (members := [_member(each) for each in _shown_members(definition)]):
        yield "\n".join(members)


def _section(section):
    kind = section.kind.value
    if kind == "text":
        yield section.value
    elif kind == "parameters":
        yield "\n".join(f"- `{each.name}`: {_one_line(each.description)}" for each in section.value)
    elif kind == "returns":
        yield "**Returns:** " + _one_line(" ".join(each.description for each in section.value))
    elif kind == "raises":
        yield from (f"**Raises** `{each.annotation}`: {_one_line(each.description)}" for each in section.value)
    else:
        assert section.title == "Example", f"the section {section.title or kind} has no layout yet"
        yield _code(inspect.cleandoc("\n" + section.value.description))


def _shown_members(definition):
    hidden = _INTERNAL.get(definition.name, set())
    for name, member in definition.members.items():
        # What a constructor stores is shown only if a docstring says what it is.
        is_stored = _constructor(definition) and member.is_attribute and "property" not in member.labels
        if not name.startswith("_") and name not in hidden and (member.docstring or not is_stored):
            yield member


def _member(member):
    if member.is_function:
        head = _signature(member.name, member)
    else:
        head = f"{member.name}: {member.annotation}" if member.annotation else member.name
    return f"- `{head}`" + (f": {_one_line(member.docstring.value)}" if member.docstring else "")


def _signature(name, function):
    words, kinds = [], griffe.ParameterKind
    for each in function.parameters:
        if each.kind is kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        if stars := {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind):
            words.append(stars + each.name)
        elif each.name not in ("self", "cls"):
            words.append(each.name if each.default is None else f"{each.name}={_default(each.default, function)}")
    returns = "" if function.returns in (None, "None") else f" -> {function.returns}"
    return f"{name}({', '.join(words)}){returns}"


def _default(expression, function):
    """Show a constant's value rather than its name."""
    if not isinstance(expression, griffe.ExprName | griffe.ExprAttribute):
        return str(expression)
    return repr(attrgetter(str(expression))(import_module(function.module.path)))


def _names(definitions):
    return ", ".join(f"`{each.name}`" for each in definitions)


def anchor_of(heading):
    """The anchor that GitHub gives to a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _one_line(text):
    return " ".join(text.split())


def _code(text):
    return f"```py\n{text}\n```"


if __name__ == "__main__":
    print(api_reference(), end="")
