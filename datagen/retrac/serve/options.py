"""The options of `datagen serve`."""

from dataclasses import dataclass
from typing import Annotated

from datagen.runtime.options import Options, at_least
from datagen_formats.errors import UsageError

MAX_TOPK = 1000


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Options):
    host: Annotated[str, "The address to listen on. Anyone who reaches it can read the corpus."] = "127.0.0.1"
    port: Annotated[int, "The port to listen on; 0 takes a free one."] = 8000
    topk: Annotated[int, "For /retrieve: the documents for each query, if the request names no number."] = 3
    passage_chars: Annotated[int, "For /retrieve: the most characters of one document's text."] = 1000
    page_chars: Annotated[int, "For /mcp: the most characters that `visit` shows of a page at a time."] = 4000

    def __post_init__(self) -> None:
        at_least(200, passage_chars=self.passage_chars)
        if not 0 <= self.port <= 65_535:
            raise UsageError(f"--port {self.port} is out of range; use 0 to 65,535")
        if not 1 <= self.topk <= MAX_TOPK:
            raise UsageError(f"--topk {self.topk} is out of range; use 1 to {MAX_TOPK:,}")
        if not self.host.strip():
            raise UsageError("--host is empty; give 127.0.0.1 for this machine alone, or 0.0.0.0 for every network")
