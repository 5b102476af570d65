"""The table of dataset kinds. `validate`, `show`, `convert`, `push` and the card all read it.

To add a kind, add a row to `KINDS` under the name that its maker gives as `Recipe.kind`. A row names its checker, its
view and its statistics as `MODULE:FUNCTION`. They are imported only by the command that calls them, because some take
a second to import, and because the checkers lie above the makers that write cards.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from datagen_cards import provenance
from datagen_formats.manifest import Manifest

_PUZZLES = {
    "blocks": "Blocks World",
    "navigation": "Navigation",
    "sokoban": "Sokoban",
    "countdown": "Countdown",
    "strips": "STRIPS planning",
}

_LINTREE = 'Kang, Teh and Lee, "LinTree: Improving LLM Reasoning with Explicitly Structured Search Histories" (2026).'
_RETRAC = '"RE-TRAC: REcursive TRAjectory Compression for Deep Search Agents" (2026), arXiv:2602.02486.'
_INFOAGENT = "InfoAgent (2025), arXiv:2509.25189, for questions made from entity trees."
_UNIQUENESS = (
    "An answer is unique within the corpus and under the tree's predicates. A larger corpus may hold a second one, "
    "and a model's wording can weaken a clue."
)
UNTRIED_TEMPLATE = (
    "Some chat templates drop calls or reasoning; `datagen convert --to messages --tokenizer NAME` checks for that."
)


@dataclass(frozen=True, kw_only=True)
class DatasetKind:
    """Everything that the commands need to know about one kind of dataset."""

    columns: tuple[str, ...] = ()
    """The part of the schema that every dataset of this kind has, and that its checker and view rely on."""
    optional_columns: tuple[str, ...] = ()
    """The columns that the checker also reads where they are present."""
    other_configs: Mapping[str, str] = field(default_factory=dict)
    """The configs that hold rows of another kind, each with the name of that kind."""
    recognised_by_columns: bool = False
    """Whether any table with these `columns` is taken to be of this kind. The first kind that fits wins."""
    has_journal: bool = False
    """Whether the folder keeps a teacher's raw rounds, which `push --raw` uploads."""

    checker: str | None = None
    """A function of a dataset, a config's name and `CheckOptions`, which yields `Checked` batches."""
    file_checker: str | None = None
    """The same for a table file: a function of a `TableFile` and `CheckOptions`."""
    check_options: tuple[str, ...] = ()
    """The options of `validate` that these checkers use. Any other is refused."""
    keeps_wrong_rows: bool = False
    """Whether rows that fail their check belong in the dataset, so that `push` accepts them."""

    view: str = "datagen_cards.reading:record_view"
    """A function of a `Row` and `ViewOptions`, which returns what `show` draws."""

    title: str = "A table"
    """In this and in `about`, `{puzzle}` stands for the name of the puzzle."""
    about: str = "Rows stored by datagen."
    column_notes: Mapping[str, str] = field(default_factory=dict)
    """Sentences that follow `about` if the rows have the column of that name."""
    named_after_puzzle: bool = False
    """Whether the dataset goes by its puzzle's name, instead of its kind's, among others in a Hub repo."""
    authors: Callable[[Manifest], str] = provenance.authors_of_inputs
    example_columns: tuple[str, ...] = ()
    """The columns that the card shows of its example row; by default, the first twelve."""
    statistics: str | None = None
    """A function of a dataset, which yields the tables and distributions that only this kind has."""
    task: str = "text-generation"
    tags: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    papers: tuple[str, ...] = ()
    export: str = ""
    """For a shape that `convert --to` gives, a sentence about it. The rest of the card is that of the original kind."""
    advice: str = ""
    """What the trainer that reads this shape must be told. The card and `convert` both say it."""
    loading: tuple[str, ...] = ()
    """Paragraphs of Markdown that follow the card's code for loading the rows."""


KINDS = {
    "traces": DatasetKind(
        columns=("prompt", "completion"),
        other_configs={"steps": "table", "frontier": "table"},
        checker="datagen.dataset.validate.traces:check_unique_traces",
        check_options=("max_expansions",),
        view="datagen.dataset.show.traces:trace_view",
        named_after_puzzle=True,
        authors=provenance.authors_of_traces,
        example_columns=("prompt", "completion"),
        statistics="datagen_cards.statistics:block_counts",
        title="{puzzle} search traces",
        about="Each row is a problem, every step of a search that solved it, and the plan that the search "
        "found. In the explicit format each line names the node that it expands; the implicit format is the same "
        "search without those names.",
        column_notes={
            "sample": "A problem may have several traces, which `sample` tells apart.",
            "solved": "Where `solved` is false, the search failed and the trace ends in `NO_PLAN`.",
        },
        tags=("synthetic", "reasoning", "search", "planning", "lintree"),
        limits=(
            "Problems that the search did not finish within its budget are left out, so the hardest are missing, "
            "unless `--keep-failed` is among the commands above.",
            "A plan is a shortest one only if the search strategy guarantees that.",
            "The LinTree paper has no public code. The trace formats are the paper's; the prompt, the splits and the "
            "order of ties are datagen's, so scores may differ from the paper's.",
        ),
        papers=(_LINTREE,),
    ),
    "outputs": DatasetKind(
        columns=("completion",),
        optional_columns=("prompt", "solved", "drop_level"),
        recognised_by_columns=True,
        checker="datagen.dataset.validate.traces:check_traces",
        file_checker="datagen.dataset.validate.traces:check_trace_table",
        check_options=("max_expansions",),
        keeps_wrong_rows=True,
        view="datagen.dataset.show.traces:trace_view",
        authors=provenance.authors_of_outputs,
        example_columns=("prompt", "completion"),
        statistics="datagen_cards.statistics:verdict_tables",
        title="Judged attempts at search",
        about="Each row is a puzzle, the trace that was written for it, and the verdict of a replay by the puzzle's "
        "rules.",
        tags=("synthetic", "evaluation", "search", "lintree"),
        limits=("Wrong and malformed traces are kept. Select on `valid` and `correct` before training on any.",),
        papers=(_LINTREE,),
    ),
    "messages": DatasetKind(
        columns=("messages",),
        optional_columns=("tools",),
        recognised_by_columns=True,
        checker="datagen.dataset.validate.conversations:check_conversations",
        file_checker="datagen.dataset.validate.conversations:check_conversation_table",
        check_options=("max_expansions",),
        view="datagen_cards.reading:conversation_view",
        export="Here each row is a conversation in the `messages` shape that TRL reads.",
        advice="In TRL's `SFTConfig`, set `assistant_only_loss=True` and `max_length=None`, or it trains on every "
        "message and cuts each conversation at 1,024 tokens.",
        loading=(UNTRIED_TEMPLATE,),
    ),
    "rendered": DatasetKind(
        columns=("text", "input_ids", "labels"),
        example_columns=("text",),
        export="Here each row is one training sequence for one model: the text that its chat template writes, the "
        "tokens, and `labels` as the loss mask. A conversation may give several.",
        advice="Train with the tokenizer that the rows were rendered for. In TRL's `SFTConfig`, set "
        "`max_length=None`, or it cuts each row at 1,024 tokens.",
    ),
    "sharegpt": DatasetKind(
        columns=("conversations",),
        recognised_by_columns=True,
        view="datagen_cards.reading:conversation_view",
        export="Here each row is a conversation in the `sharegpt` shape that LLaMA-Factory reads.",
        advice="In LLaMA-Factory, set `cutoff_len` to hold the longest conversation. At its default of 2,048 tokens, "
        "long rows lose their ends, where the answers are.",
        loading=(
            "In LLaMA-Factory's `dataset_info.json`, the dataset's entry needs:",
            '```json\n{"formatting": "sharegpt", '
            '"columns": {"messages": "conversations", "system": "system", "tools": "tools"}}\n```',
        ),
    ),
    "thinned": DatasetKind(
        columns=("prompt", "completion", "drop_level"),
        checker="datagen.dataset.validate.traces:check_unique_traces",
        check_options=("max_expansions",),
        view="datagen.dataset.show.traces:trace_view",
        example_columns=("prompt", "completion"),
        export="Here traces are thinned at random, as in Dualformer (arXiv:2410.09918); `drop_level` says how far.",
    ),
    "plan": DatasetKind(
        columns=("prompt", "completion", "drop_level"),
        checker="datagen.dataset.validate.traces:check_unique_traces",
        view="datagen.dataset.show.traces:trace_view",
        example_columns=("prompt", "completion"),
        export="Here the trace is left out, and the completion is the plan alone.",
    ),
    "preference": DatasetKind(
        columns=("prompt", "chosen", "rejected"),
        recognised_by_columns=True,
        checker="datagen.dataset.validate.pairs:check_pairs",
        file_checker="datagen.dataset.validate.pairs:check_pair_table",
        check_options=("max_expansions",),
        example_columns=("prompt", "chosen", "rejected"),
        export="Here each row pairs a problem's best and worst trace, in the shape that TRL's DPO trainer reads.",
        advice="In TRL's `DPOConfig`, set `max_length=None`, or it cuts each trace at 1,024 tokens.",
    ),
    "tree": DatasetKind(
        columns=("tree",),
        example_columns=("prompt", "tree"),
        export="Here each search is given as JSON nodes and edges.",
    ),
    "verl": DatasetKind(
        columns=("data_source", "prompt", "reward_model"),
        example_columns=("prompt", "reward_model"),
        export="Here each row is only the prompt and what its reward needs, in the shape that verl reads.",
        advice="In verl, set `reward.custom_reward_function.path=pkg://datagen`, and raise `data.max_prompt_length` "
        "and `data.max_response_length`, which are both 512 by default.",
        loading=("Give verl the Parquet shards as `data.train_files` and `data.val_files`.",),
    ),
    "corpus": DatasetKind(
        columns=("title", "text"),
        checker="datagen.dataset.validate.run:check_index",
        authors=provenance.authors_of_corpus,
        example_columns=("title", "text", "categories"),
        title="Linked articles",
        about="Each row is an article with its links, categories and facts. Questions are built on these articles, and "
        "the search and visit tools read them.",
        task="text-retrieval",
        tags=("corpus",),
        limits=("Links are as the source gave them, so some may lead outside the corpus.",),
    ),
    "questions": DatasetKind(
        columns=("question",),
        recognised_by_columns=True,
        checker="datagen.dataset.validate.run:check_question_config",
        check_options=("corpus",),
        view="datagen.dataset.show.questions:question_view",
        authors=provenance.authors_of_questions,
        example_columns=("question", "answer", "aliases"),
        title="Multi-hop questions from entity trees",
        about="Each row is a question that leads through hidden entities to its answer, with the evidence for each "
        "clue. Run as a query over the corpus, the clues have one solution, and each of them is needed.",
        task="question-answering",
        tags=("synthetic", "multi-hop", "deep-research", "re-trac"),
        limits=(_UNIQUENESS, "Splits share no root, but may share the articles further down a tree."),
        papers=(_RETRAC, _INFOAGENT),
    ),
    "pass_rates": DatasetKind(
        columns=("question", "pass_rate"),
        checker="datagen.dataset.validate.run:check_question_config",
        check_options=("corpus",),
        view="datagen.dataset.show.questions:question_view",
        authors=provenance.authors_of_pass_rates,
        example_columns=("question", "answer", "pass_rate", "given_answers"),
        statistics="datagen_cards.statistics:pass_rate_table",
        title="Questions with pass rates",
        about="Each row is a question with its answer, and the share of independent research runs that gave that "
        "answer. GRPO learns only from questions on which some runs succeed and others fail.",
        task="question-answering",
        tags=("deep-research", "evaluation", "reinforcement-learning"),
        limits=(
            "A pass rate holds for one model, corpus and way of sampling, and is estimated from a few runs.",
            "A question that no run answered may be hard, or may have a wrong or incomplete gold answer.",
        ),
        papers=(_RETRAC,),
    ),
    "samples": DatasetKind(
        columns=("messages",),
        optional_columns=("tools",),
        other_configs={"questions": "questions"},
        has_journal=True,
        checker="datagen.dataset.validate.conversations:check_conversations",
        check_options=("max_expansions",),
        view="datagen_cards.reading:conversation_view",
        authors=provenance.authors_of_samples,
        statistics="datagen_cards.statistics:round_quality",
        title="Research trajectories with a compressed state",
        about="Each row is one round of research on a question: calls of the search and visit tools, an answer, and a "
        "state that sums up the round. The next round starts from the question and that state alone.",
        tags=("synthetic", "agent", "tool-use", "deep-research", "re-trac"),
        limits=(
            "The filters judge the form of a round. Unless the settings say otherwise, wrong answers stay in, and "
            "`correct` marks them.",
            "A filter on the number of turns drops rounds that end quickly, which are mostly later ones.",
            "Splits share no question and no root, but may share the pages that were read.",
        ),
        papers=(_RETRAC, _INFOAGENT),
    ),
    "table": DatasetKind(),
}
TABLE = KINDS["table"]
"""Rows from a user's file, and any kind that this release does not know."""


def kind_of(manifest: Manifest) -> DatasetKind:
    return KINDS.get(manifest.recipe.kind, TABLE)


def kind_of_config(manifest: Manifest, config: str) -> DatasetKind:
    """The kind of the rows in one config. Only for a plain table is it told from the columns."""
    kind = KINDS.get(kind_of(manifest).other_configs.get(config, manifest.recipe.kind), TABLE)
    return kind_of_columns([column.name for column in manifest.configs[config]]) if kind is TABLE else kind


def kind_of_columns(names: Collection[str]) -> DatasetKind:
    """The kind of rows that come with no manifest. This is the only place that guesses a kind."""
    fitting = (kind for kind in KINDS.values() if kind.recognised_by_columns and set(kind.columns) <= set(names))
    return next(fitting, TABLE)


def original_kind_name(manifest: Manifest) -> str:
    """The name of the kind that the rows were first made as, before any export."""
    return str(manifest.facts.get("converted", {}).get("kind", manifest.recipe.kind))


def original_kind(manifest: Manifest) -> DatasetKind:
    return KINDS.get(original_kind_name(manifest), TABLE)


def name_of(manifest: Manifest) -> str:
    """What a dataset is called among others in one repo: its puzzle or its kind, followed by the shape of an export."""
    domain = str(manifest.recipe.settings.get("domain"))
    name = domain if original_kind(manifest).named_after_puzzle and domain in _PUZZLES else original_kind_name(manifest)
    return f"{name}-{manifest.recipe.kind}" if kind_of(manifest).export else name


def title_of(manifest: Manifest) -> str:
    return original_kind(manifest).title.format(puzzle=_puzzle_name(manifest))


def description_for(manifest: Manifest) -> str:
    """The first paragraph of the card, which says what a row is."""
    kind, columns = original_kind(manifest), {each.name for each in next(iter(manifest.configs.values()))}
    notes = (note for name, note in kind.column_notes.items() if name in columns)
    return " ".join([kind.about.format(puzzle=_puzzle_name(manifest)), *notes, kind_of(manifest).export]).strip()


def authors_of(manifest: Manifest) -> str:
    """Say who wrote the rows. A mix has recorded what its datasets said."""
    return str(manifest.recipe.settings.get("authors") or original_kind(manifest).authors(manifest))


def _puzzle_name(manifest: Manifest) -> str:
    domain = str(manifest.recipe.settings.get("domain"))
    is_plugin = "plugin" in manifest.recipe.settings and domain.replace("-", "").isalnum()
    return _PUZZLES.get(domain, domain.capitalize() if is_plugin else "Puzzle")
