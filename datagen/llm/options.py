"""The options that say where a model is served, and how it is asked."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from yarl import URL

from datagen.runtime.options import Options, at_least
from datagen_formats.errors import UsageError

KEY_VARIABLE = "OPENAI_API_KEY"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
# A request in flight holds three open files, and we ask the system for at most 65,536.
_MOST_CONCURRENCY = 16_384


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    base_url: Annotated[
        Sequence[str],
        f"An OpenAI-compatible server, such as http://localhost:8000/v1; repeat it for several. Its key is read from "
        f"{KEY_VARIABLE}. Without it, `vllm serve` is started.",
    ] = ()
    vllm_args: Annotated[str | None, "More arguments for `vllm serve`, such as '--tensor-parallel-size 8'."] = None
    concurrency: Annotated[int, "The most requests in flight at each server; fewer while it answers 429."] = 64
    temperature: Annotated[float | None, "The sampling temperature; by default, the server's."] = None
    top_p: Annotated[float | None, "The nucleus sampling mass; by default, the server's."] = None
    max_tokens: Annotated[int, "The most tokens in one reply, reasoning included."] = 8192
    extra_body: Annotated[
        str | Mapping[str, Any] | None, "More request fields as JSON, such as '{\"top_k\": 20}'. The card shows them."
    ] = None
    timeout_s: Annotated[float, "Seconds to wait for one reply."] = 1200.0
    retries: Annotated[int, "How often a failed request is sent again, after ever longer waits."] = 10
    fresh: Annotated[bool, "Ask again instead of using stored replies, as after retraining a model of this name."] = (
        False
    )

    def __post_init__(self) -> None:
        urls = [self.base_url] if isinstance(self.base_url, str) else self.base_url or ()
        object.__setattr__(self, "base_url", tuple(dict.fromkeys(urls)))
        object.__setattr__(self, "extra_body", _request_fields(self.extra_body))
        at_least(1, concurrency=self.concurrency, max_tokens=self.max_tokens)
        for name in ("temperature", "top_p"):
            # From Python these may be whole numbers. Stored replies must be found whether 1 or 1.0 was given.
            if isinstance(value := getattr(self, name), int):
                object.__setattr__(self, name, float(value))
        at_least(0, temperature=self.temperature, retries=self.retries)
        if self.concurrency > _MOST_CONCURRENCY:
            raise UsageError(f"--concurrency {self.concurrency} is out of range; use {_MOST_CONCURRENCY:,} or less")
        at_least(0.01, timeout_s=self.timeout_s)
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise UsageError(f"--top-p {self.top_p} is out of range; use more than 0, up to 1")
        if self.base_url and self.vllm_args:
            raise UsageError("--vllm-args is for a server that datagen starts; drop it, or drop --base-url")

    @property
    def sampling(self) -> dict[str, Any]:
        """What decides the replies and is not at its default. It holds no URL or key, so it may be published."""
        return self.changed("temperature", "top_p", "max_tokens", "extra_body")

    @property
    def sensitive(self) -> tuple[Any, ...]:
        """The settings that may hold a secret."""
        return self.base_url, self.extra_body, self.vllm_args

    def for_helper(self, url: str | None) -> "ServerOptions":
        """The options for a second model, such as a judge, at `url` or these servers. It gets no sampling options."""
        return _HelperOptions(
            inherited=self.sensitive,
            base_url=[url] if url else self.base_url,
            vllm_args=None if url else self.vllm_args,
            concurrency=self.concurrency,
            timeout_s=self.timeout_s,
            retries=self.retries,
            fresh=self.fresh,
        )


@dataclass(frozen=True, kw_only=True)
class _HelperOptions(ServerOptions):
    """A helper is not sent the teacher's secrets, but a proxy in front of both models could still echo them."""

    inherited: tuple[Any, ...] = field(default=(), repr=False)

    @property
    def sensitive(self) -> tuple[Any, ...]:
        return *super().sensitive, *self.inherited


def api_root(url: str) -> URL:
    """The URL under which `chat/completions` lies."""
    try:
        root = URL(url.strip())
    except ValueError:
        root = URL()
    if root.scheme not in ("http", "https") or not root.host:
        raise UsageError("the server's URL is not an http or https one; write it like http://localhost:8000/v1")
    if root.user or root.password:
        raise UsageError(f"the URL of {root.host} holds a password; put the key in {KEY_VARIABLE} instead")
    return root.with_path(root.path.rstrip("/").removesuffix("/chat/completions") or "/v1").with_query(root.query)


def _request_fields(given: str | Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not given:
        return None
    try:
        body = json.loads(given) if isinstance(given, str) else dict(given)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise UsageError("--extra-body is not a JSON object; write it like '{\"top_k\": 20}'")
    if ours := body.keys() & {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}:
        raise UsageError(f"--extra-body cannot set {min(ours)}, which datagen sets; remove it")
    return body or None
