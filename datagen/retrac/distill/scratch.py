"""Where a run that makes no dataset keeps its journal and its replies."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from datagen.llm.identity import digest
from datagen.retrac.distill.plan import Plan
from datagen_formats.files import cache_home, locked


def replies_place(out: str | Path | None, command: str) -> Path:
    """The folder that holds the run's reply cache: `out`, or else one for the command beside the other outputs."""
    return Path(out or f"data/{command}").expanduser()


@contextmanager
def journal_place(out: str | Path | None, plan: Plan, asked: Sequence[str]) -> Iterator[Path]:
    """Yield `out`, locked. Without one, a scratch folder that lasts until the run succeeds.

    So an interrupted run goes on. A finished one is made again from the reply cache, which tells servers apart.
    """
    folder = Path(out).expanduser() if out else cache_home() / "journals" / digest((plan.settings, asked))[:16]
    with locked(folder):
        yield folder
        if not out:
            shutil.rmtree(folder)
