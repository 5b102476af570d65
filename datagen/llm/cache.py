"""The reply cache, which lies under every command that asks a model, so that no reply is paid for twice.

A reply is used again when the server, the model, the request and the number of the draw are all the same. Replies are
only ever appended to files in the `replies` folder of the output, so processes and nodes can share it without a lock.

`--fresh` deletes nothing. It moves the model on to its next generation, which is a part of every key. That generation
becomes the current one only when the run has succeeded. Until then, the same command goes on with the new replies, and
the command without `--fresh` still finds all the old ones.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, Self

import msgspec
import xxhash

from datagen.llm.identity import OWN_SERVER, identity_of, server_id
from datagen.llm.logfile import HEADER, append, read_entries
from datagen.llm.options import ServerOptions
from datagen.llm.replies import EncodedHistory, Reply
from datagen.runtime.terminal import log
from datagen_formats.credentials import publishable
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.files import atomic
from datagen_formats.manifest import Recipe

# This file is outside the cache's folder, so that deleting the cache cannot bring an outdated journal back into use.
_GENERATIONS = ".datagen-generations.json"


@dataclass(frozen=True)
class ReplyCache:
    """Says which of the replies in an output folder are those of one model. It pickles, and it holds no secret."""

    out: Path
    model: str
    servers: frozenset[str]
    """The servers of this run. They serve the same model, so a reply from any of them will do."""
    sampling: bytes
    generation: int

    @classmethod
    def of(cls, out: Path, model: str, options: ServerOptions) -> Self:
        identity = identity_of(model)
        servers = frozenset(map(server_id, options.base_url) if options.base_url else [OWN_SERVER])
        sampling = msgspec.json.encode(publishable(options.sampling), order="sorted")
        return cls(out.resolve(), identity, servers, sampling, _generations(out).get(identity, 0) + options.fresh)

    def key(self, history: EncodedHistory, fields: dict[str, Any], draw: int | tuple[int, ...]) -> str:
        """The name of one draw of one request. `fields` are the request's fields apart from its messages."""
        parts = (self.model, self.generation, msgspec.Raw(self.sampling), history.digest, fields, draw)
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode(parts, order="sorted"))

    def finish(self) -> None:
        """Call this when the run has succeeded. The replies of a fresh run then take the place of the earlier ones."""
        generations = _generations(self.out)
        if self.generation > generations.get(self.model, 0):
            with atomic(self.out / _GENERATIONS) as partial:
                partial.write_bytes(msgspec.json.encode(generations | {self.model: self.generation}))


def with_generation(recipe: Recipe, out: Path, options: ServerOptions, *models: str | None) -> Recipe:
    """The recipe of a dataset that these models' replies make, marked so that `--fresh` makes its rows again."""
    generations = [ReplyCache.of(out, model, options).generation for model in models if model]
    if options.fresh and not generations:
        raise UsageError("--fresh asks a served model again, and this run asks none; drop it")
    if not any(generations):
        return recipe
    return msgspec.structs.replace(recipe, adjustable={**recipe.adjustable, "fresh_runs": max(generations)})


def report_reuse(model: str, reused: int, paid: int) -> None:
    if reused:
        replies = f"{reused:,} stored {'reply' if reused == 1 else 'replies'}"
        log.info("reused %s of %s, and asked for %s more", replies, model, f"{paid:,}")


def _generations(out: Path) -> dict[str, int]:
    """How many fresh runs of each model have succeeded in this folder."""
    try:
        return msgspec.json.decode((out / _GENERATIONS).read_bytes(), type=dict[str, int])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except msgspec.DecodeError:
        raise DatagenError(
            f"{out / _GENERATIONS} is damaged, so it is unknown which replies are the latest; use another --out"
        ) from None


class CacheEntry(msgspec.Struct, frozen=True):
    key: str
    reply: Reply | None
    """None withdraws an earlier entry."""
    server: str | None = None
    """None in format 1, which did not record it."""


_DECODER = msgspec.json.Decoder(CacheEntry)


class ReplyFile:
    """One file of the cache. It is made when the first reply is added. A damaged line costs only its own reply."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: FileIO | None = None

    def entries(self) -> Iterator[tuple[CacheEntry, int]]:
        """Each sound entry, with its offset."""
        return ((line.entry, line.start) for line in read_entries(self.path, _DECODER) if line.entry)

    def entry_at(self, offset: int) -> CacheEntry:
        with self.path.open("rb") as file:
            file.seek(offset)
            return _DECODER.decode(file.readline())

    def add(self, entry: CacheEntry) -> None:
        append(self._file or self._open(), msgspec.json.encode(entry) + b"\n")

    def next_offset(self) -> int:
        """Where the next entry will lie, if no other process adds to this file."""
        return (self._file or self._open()).tell()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> FileIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = file = FileIO(self.path, "a+")
        if not (size := file.seek(0, os.SEEK_END)):
            append(file, HEADER)
        elif os.pread(file.fileno(), 1, size - 1) != b"\n":
            # A crash left half a line, which must not run into the next one.
            append(file, b"\n")
        return file


class QuestionReplies:
    """The cached replies about one research question. Use it with `with`.

    Each question has a file of its own, so memory holds only the replies of the questions that are being researched.
    With no path, nothing is kept.
    """

    def __init__(self, path: Path | None) -> None:
        self._file = ReplyFile(path or Path(os.devnull))
        self._stored = {(entry.key, entry.server): entry.reply for entry, _ in self._file.entries()}
        self.paid = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def find(self, key: str, servers: frozenset[str]) -> Reply | None:
        for server in sorted(servers):
            if reply := self._stored.get((key, server)):
                return reply
        return None

    def add(self, key: str, server: str, reply: Reply) -> None:
        self._file.add(CacheEntry(key, reply, server))
        self._stored[key, server] = reply
        self.paid += bool(reply.usage.prompt_tokens)

    def withdraw(self, reply: Reply) -> None:
        """Have a later run ask again for a reply that was found or added here."""
        with self:
            for (key, server), stored in self._stored.items():
                if stored is reply:
                    self._file.add(CacheEntry(key, None, server))
