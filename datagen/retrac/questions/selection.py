"""From the workers' attempts to a varied set of questions. It goes in order, so the workers make no difference."""

import itertools
from collections import Counter, deque
from collections.abc import Generator

from datagen.retrac.questions.attempts import Attempts, Outcome
from datagen.runtime.workers import Workers
from datagen_filters.questions import Variety
from datagen_filters.runner import Reason
from datagen_formats.questions import Question

HOPELESS = 100
"""Work stops where it takes more tries than this to keep one question."""
_UNIT_ATTEMPTS = 100
_PATIENCE = 2000


class Selection:
    def __init__(self, attempts: Attempts, per_root: int, pool: Workers) -> None:
        self.variety = Variety(per_root)
        self._patience = min(_PATIENCE, max(200, 4 * len(attempts.corpus)))
        self._outcomes = self._run(attempts, pool)
        self.begin_part(0)

    def begin_part(self, cursor: int) -> None:
        """Count afresh. Until the first question is taken, `cursor` can skip the attempts of an earlier run."""
        self.cursor = cursor
        self.dropped: Counter[Reason] = Counter()
        self._passed_at = deque([cursor], maxlen=self._patience // HOPELESS)

    def take(self, count: int) -> list[Question]:
        """The next `count` questions, or fewer if the corpus is spent."""
        taken: list[Question] = []
        while len(taken) < count and self.cursor - self._passed_at[0] < self._patience:
            outcome = next(self._outcomes)
            self.cursor += 1
            if isinstance(outcome, str):
                self.dropped[outcome] += 1
            elif reason := self.variety(outcome):
                self.dropped[reason] += 1
            else:
                self._passed_at.append(self.cursor)
                taken.append(outcome)
        return taken

    def close(self) -> None:
        self._outcomes.close()

    def _run(self, attempts: Attempts, pool: Workers) -> Generator[Outcome, None, None]:
        units = (range(first, first + _UNIT_ATTEMPTS) for first in itertools.count(self.cursor, _UNIT_ATTEMPTS))
        for outcomes in pool.map(attempts, units):
            yield from outcomes
