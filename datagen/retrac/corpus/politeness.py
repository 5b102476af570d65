"""What spares other people's servers: a rate limit and a cache of replies, both shared by processes through files."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from datagen_formats.files import write_whole

MAX_WAIT_S = 600


class RateLimit:
    """Lets `rate` requests a second begin. The time of the next one is kept in `folder`."""

    def __init__(self, folder: Path, rate: float) -> None:
        self._folder, self._interval_s = folder, 1 / rate
        self._queue = threading.Lock()
        self._next_request = 0.0

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until the next request is due. No other request begins before the block ends."""
        self._folder.mkdir(parents=True, exist_ok=True)
        stamp = self._folder / "next-request"
        with self._queue, FileLock(self._folder / "lock"):
            due = float((stamp.exists() and stamp.read_text()) or 0)
            time.sleep(min(max(0.0, due - time.time()), MAX_WAIT_S))
            self._next_request = time.time() + self._interval_s
            try:
                yield
            finally:
                stamp.write_text(str(self._next_request))

    def wait(self) -> None:
        """Wait until the next request is due, and let later ones overlap with it."""
        with self.turn():
            pass

    def pause(self, seconds: float) -> None:
        """Put off the next request. Call this within a `turn`."""
        self._next_request = max(self._next_request, time.time() + seconds)


@dataclass(frozen=True)
class ResponseCache:
    """Keeps one JSON value for each request, in a file that is named after the request's hash."""

    folder: Path
    max_age_s: float

    def get(self, request: Any) -> Any:
        """Return the value that was kept, or None if there is none, or if it is too old or damaged."""
        path = self._path(request)
        try:
            return json.loads(path.read_bytes()) if time.time() - path.stat().st_mtime < self.max_age_s else None
        except (FileNotFoundError, ValueError):
            return None

    def put(self, request: Any, value: Any) -> None:
        write_whole(self._path(request), json.dumps(value).encode())

    def _path(self, request: Any) -> Path:
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self.folder / key[:2] / f"{key}.json"
