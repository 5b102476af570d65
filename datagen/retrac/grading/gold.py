"""Reads gold answers as question sets write them, and decides which other names of an article are right too."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from datagen.runtime.terminal import log
from datagen_formats.cells import AbbreviatedListError, parse_collection
from datagen_formats.errors import UsageError
from datagen_formats.questions import Question
from datagen_formats.schemas import storable_text

# The names that public question sets give these columns, the likeliest first.
ANSWER_COLUMNS = ("answer", "answers", "golden_answers", "final_answer", "ground_truth", "reward_model")
ALIAS_COLUMNS = ("aliases", "answer_aliases")
# Where TriviaQA, SQuAD and verl keep the answers inside an object.
_ANSWER_KEYS = ("value", "text", "ground_truth", "target", "aliases")
# "[citation needed]" and the interval "[0, 1]" are answers. A written list or object holds quoted text, or nothing.
_WRITTEN_OUT = re.compile(rf"""\s*(?:\[\s*["'\]]|\{{.*["'](?:{"|".join(_ANSWER_KEYS)})["']:)""", re.DOTALL)


def gold_answers(value: Any) -> tuple[str, ...]:
    """Every right answer in a text, a number, a list or a list written out. Raises `ValueError` for anything else."""
    if isinstance(value, str) and _WRITTEN_OUT.match(value):
        try:
            value = parse_collection(value)
        except AbbreviatedListError:
            raise ValueError("a list that numpy cut short with `...`") from None
        except ValueError:
            pass
    return tuple(dict.fromkeys(texts_in(value)))


def texts_in(value: Any) -> list[str]:
    """A cell as texts: none if it is empty, and several if it is a list."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        if parts := [value[name] for name in _ANSWER_KEYS if name in value]:
            return [text for part in parts for text in gold_answers(part)]
        raise ValueError("an object where text is due")
    if isinstance(value, list | tuple | set | frozenset):
        return [text for item in value for text in texts_in(item)]
    if isinstance(value, float) and (value.is_integer() or value != value):
        # A column of whole numbers with a gap in it comes out of pandas as floats, and the gap as NaN.
        value = int(value) if value == value else None
    text = "" if value is None else storable_text(str(value)).strip()
    return [text] if text else []


def column_key(name: object) -> str:
    """The form in which column names are compared, so that `Final Answer` is `final_answer`."""
    return "_".join(str(name).lower().split())


class GoldColumns:
    """Finds the gold answers in each row of one table, and remembers the columns and gaps that it saw."""

    def __init__(self, table: object, answer_column: str | None, known: Sequence[str] = ANSWER_COLUMNS) -> None:
        self._table, self._chosen = table, answer_column
        self._names = (column_key(answer_column),) if answer_column else known
        self._seen: dict[str, None] = {}
        self._rows = self._unanswered = 0

    def answers(self, cells: Mapping[str, Any]) -> tuple[str, ...]:
        """The first answer column that is filled, then the aliases. `cells` is keyed by `column_key`."""
        self._seen.update(dict.fromkeys(cells))
        first = next(filter(None, (gold_answers(cells.get(name)) for name in self._names)), ())
        # The aliases belong to the table's usual answer, which need not be the one that the user chose.
        if self._chosen and "answer" not in self._names and cells.get("answer"):
            aliases = []
        else:
            aliases = [alias for name in ALIAS_COLUMNS for alias in gold_answers(cells.get(name))]
        self._rows += 1
        self._unanswered += not (first or aliases)
        return tuple(dict.fromkeys([*first, *aliases]))

    def check_choice(self) -> None:
        """After the last row, refuse an `--answer-column` that no row has."""
        if self._chosen and self._rows and self._names[0] not in self._seen:
            columns = ", ".join(list(self._seen)[:20])
            raise UsageError(f"{self._table} has no column {self._chosen}; give --answer-column one of {columns}")

    def warn_of_gaps(self, used: Iterable[str]) -> None:
        """After the last row, say how many rows had no gold answer, and name the columns that nothing `used`."""
        if not self._unanswered:
            return
        taken = {*used, *self._names, *ALIAS_COLUMNS}
        others = ", ".join([name for name in self._seen if name not in taken][:20])
        log.warning(
            "warning: %s of the %s rows of %s have no gold answer, so their answers cannot be graded%s",
            f"{self._unanswered:,}",
            f"{self._rows:,}",
            self._table,
            f"; if it is in one of the other columns ({others}), name that with --answer-column" if others else "",
        )


def own_aliases(title: str, names: Iterable[str], find: Callable[[str], object]) -> list[str]:
    """Those of `names` that name no other article than `title`, each once and without the title itself.

    `find` gives what a title or a redirect leads to, or None, as `corpus.titles.find` does. The grader ignores case
    and a leading "the", so "TURKEY" and "The Turkey" are no aliases of "Turkey (bird)" either.
    """
    own = (None, find(title))

    def names_another(name: str) -> bool:
        short = name.lower().removeprefix("the ")
        return any(find(form) not in own for form in (name, short, short.title(), f"the {short}"))

    return [name for name in dict.fromkeys(names) if name != title and not names_another(name)]


def with_own_aliases(question: Question, find: Callable[[str], object]) -> Question:
    """A question that release 0.1 made, without the aliases that name another article. Users' own are left alone."""
    if not (question.tree and question.answer and question.aliases) or find(question.answer) is None:
        return question
    return replace(question, aliases=tuple(own_aliases(question.answer, question.aliases, find)))
