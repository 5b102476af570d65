"""A place for the journal of a run that makes no dataset."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from datagen.llm.identity import digest
from datagen.retrac.distill.plan import Plan
from datagen_formats.files import cache_home, locked


@contextmanager
def journal_place(out: str | Path | None, plan: Plan, asked: Sequence[str]) -> Iterator[Path]:
    """Yield `out`, locked. Without one, a folder in the cache that lasts until the run succeeds.

    So an interrupted run goes on, and a finished one is not mistaken for that of a new model under the same name.
    """
    folder = Path(out).expanduser() if out else cache_home() / "journals" / digest((plan.settings, asked))[:16]
    with locked(folder):
        yield folder
        if not out:
            shutil.rmtree(folder)
