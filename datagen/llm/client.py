"""The client of one OpenAI-compatible chat server. It retries failed requests, and masks keys in what it reports."""

import asyncio
import os
import random
import re
import time
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from datagen.llm import failures
from datagen.llm.completions import UnfinishedReply, parse_reply
from datagen.llm.failures import PARSER_FLAGS, ContextOverflow, RequestFailed, ServerDown
from datagen.llm.identity import server_id
from datagen.llm.options import KEY_VARIABLE, LOOPBACK, ServerOptions, api_root
from datagen.llm.replies import EncodedHistory, Reply
from datagen.llm.semaphore import AdaptiveSemaphore
from datagen.runtime.terminal import log
from datagen_formats.credentials import MASK, Secrets
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.messages import Message

_GREETING = EncodedHistory([Message("user", "This is a test of the connection. Reply with the word OK.")])
_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_SILENT_WAIT_S = 0.25, 60, 5
# A server that has never answered is more likely the wrong one than a busy one.
_RETRIES_BEFORE_FIRST_REPLY = 4
# llama.cpp also fails to parse some sound calls, so another draw often succeeds. Each draw is paid for, though.
_UNPARSED_ATTEMPTS = 3


class ChatClient:
    """Sends chat requests to one server. Use it with `async with`.

    `has_answered` says that the server has already replied in this run. Until it has, an error is taken for a wrong
    URL, key or model name, and is retried less. `optional` names the sampling fields that the user did not ask for,
    which are left out if the server turns them down.
    """

    def __init__(
        self,
        url: str,
        options: ServerOptions,
        key_variable: str = KEY_VARIABLE,
        has_answered: bool = False,
        optional: Collection[str] = (),
    ):
        self._root = api_root(url)
        self.server = server_id(url)
        self.has_answered = has_answered
        self._chat_url = (self._root / "chat/completions").with_query(self._root.query)
        self._options, self._key_variable = options, key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{key_variable} holds characters that no key has; set it again")
        self._secrets = Secrets.held(url, options.sensitive, {"api_key": self._key})
        self.name = self._secrets.redact(str(self._root.with_query(None)))
        sampling = {"temperature": options.temperature, "top_p": options.top_p}
        self._sampling = {name: value for name, value in sampling.items() if value is not None}
        self._sampling |= options.sampling.get("extra_body", {})
        self._max_tokens_field, self._optional = "max_tokens", optional
        self._semaphore = AdaptiveSemaphore(options.concurrency)
        self._recent_failures: deque[bool] = deque(maxlen=max(8, options.concurrency))
        self._down: str | None = None
        self._last_reply_at = self._retry_logged_at = self._announced_until = -float("inf")
        self._models: list[str] = []

    async def __aenter__(self) -> Self:
        host = self._root.host or ""
        # aiohttp's own `trust_env` looks this up again, in a thread, for every request.
        direct = host in LOOPBACK or proxy_bypass(host)
        self._proxy = None if direct else getproxies().get(self._root.scheme)
        self._session = aiohttp.ClientSession(
            # vLLM closes a connection after 5 idle seconds; leaving first avoids a race with that.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=aiohttp.ClientTimeout(total=self._options.timeout_s, sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._session.close()

    async def check(self, model: str) -> int | None:
        """Stop unless the server answers and may serve the model. Return its context length, if that is listed."""
        url = (self._root / "models").with_query(self._root.query)
        try:
            async with asyncio.timeout(8), self._session.get(url, proxy=self._proxy, allow_redirects=False) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise DatagenError(
                f"no server answers at {self.name} ({self._describe(error)}); check the URL, and that it has started"
            ) from None
        try:
            cards = msgspec.json.decode(body, type=_Models).data
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        self._models = [self._secrets.redact(card.id) for card in cards]
        for card in cards:
            if model == card.id or model in (card.aliases or ()):
                return card.max_model_len or card.context_length or (card.meta.n_ctx if card.meta else None)
        # Hosted services accept models that they do not list. These servers list them all, yet may accept any name.
        if any(card.owned_by in ("vllm", "llamacpp", "sglang") for card in cards):
            raise DatagenError(f"{self.name} has no model {model}; {self._model_advice()}")
        return None

    async def complete(
        self, model: str, history: EncodedHistory, max_tokens: int | None, *, may_drop: bool = False, **fields: Any
    ) -> Reply:
        """Ask for one reply, and retry as often as the options allow. `fields` are more fields of the request.

        A prompt that a content filter refuses gets a reply with a `refusal`. With `may_drop`, so does one that the
        server turns down in words that we do not know, both before and after it has answered a harmless prompt.
        """
        request = {"model": model, **fields}
        outcome = await self._retried(history, request, max_tokens)
        is_suspect = may_drop and isinstance(outcome, _Failure) and outcome.rejected
        if is_suspect and isinstance(await self._retried(_GREETING, request, max_tokens), Reply):
            outcome = await self._retried(history, request, max_tokens)
            if isinstance(outcome, _Failure) and outcome.rejected:
                return Reply.refused(outcome.cause)
        if isinstance(outcome, _Failure):
            raise self._give_up(outcome)
        return outcome

    async def greet(self, model: str) -> None:
        """Send one tiny request. Unlike `check`, it shows a wrong key or model name at any service."""
        await self.complete(model, _GREETING, None)

    async def _retried(
        self, history: EncodedHistory, request: dict[str, Any], max_tokens: int | None
    ) -> "Reply | _Failure":
        failed = attempts = 0
        began_at = time.monotonic()
        while True:
            async with self._semaphore:
                if self._down:
                    raise ServerDown(self._down)
                outcome = await self._attempt(history, request, max_tokens)
            if isinstance(outcome, Reply):
                return outcome
            attempts += 1
            if outcome.unparsed and attempts >= min(_UNPARSED_ATTEMPTS, self._options.retries + 1):
                return Reply.malformed("")
            # Waiting for a turn at a busy server is no failure while it is answering others.
            answers_others = self._last_reply_at > max(began_at, time.monotonic() - _LONGEST_WAIT_S)
            failed += not (outcome.busy and answers_others)
            doubtful = not (self.has_answered or outcome.busy) and failed > _RETRIES_BEFORE_FIRST_REPLY
            if outcome.final or doubtful or failed > self._options.retries:
                return outcome
            self._log_retry(outcome.cause, attempts)
            wait_s = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2 ** max(0, failed - 1))
            await asyncio.sleep(random.uniform(wait_s / 2, wait_s))

    async def _attempt(
        self, history: EncodedHistory, request: dict[str, Any], max_tokens: int | None
    ) -> "Reply | _Failure":
        fields = self._sampling | request | ({self._max_tokens_field: max_tokens} if max_tokens else {})
        data = history.request(fields)
        try:
            async with self._session.post(self._chat_url, data=data, proxy=self._proxy, allow_redirects=False) as sent:
                body = await sent.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            return _Failure(self._describe(error))
        if (status := sent.status) == 200:
            try:
                reply = self._without_secrets(parse_reply(body, len(history), len(data), max_tokens))
            except UnfinishedReply as reason:
                return _Failure(f"the reply broke off with the finish reason {self._quote(str(reason).encode())}")
            except (ValueError, msgspec.DecodeError, RecursionError):
                # A gateway that has already sent its headers can give the true status only in the body.
                if (status := failures.error_in(body).get("code", 0)) not in range(400, 600):
                    return _Failure(f"the reply is not a chat completion: {self._quote(body)}")
            else:
                self.has_answered, self._last_reply_at = True, time.monotonic()
                self._recent_failures.append(False)
                self._semaphore.widen()
                return reply
        if status in failures.REJECTIONS and self._adapt(fields, body.decode(errors="replace")):
            return await self._attempt(history, request, max_tokens)
        return self._read_error(status, sent.headers, body, max_tokens)

    def _adapt(self, fields: dict[str, Any], error: str) -> bool:
        """If an error names a field of ours that can be renamed or left out, do that from now on, and say so."""
        if "max_tokens" in fields and "max_completion_tokens" in error and "nsupported" in error:
            self._max_tokens_field = "max_completion_tokens"
            return True
        unwanted = [name for name in self._optional if name in fields and name in error]
        for name in unwanted:
            if self._sampling.pop(name, None) is not None:
                log.warning("warning: %s takes no %s, so the model samples at its own default", self.name, name)
        return bool(unwanted)

    def _without_secrets(self, reply: Reply) -> Reply:
        """A proxy may echo a key in a reply. The reply is searched once parsed, since JSON can spell it many ways."""
        if not self._secrets.sources:
            return reply
        text = msgspec.json.encode(reply)
        return reply if (redacted := self._secrets.redact(text)) == text else msgspec.json.decode(redacted, type=Reply)

    def _read_error(
        self, status: int, headers: Mapping[str, str], body: bytes, max_tokens: int | None
    ) -> "Reply | _Failure":
        """Classify an HTTP error. Raise at once if sending the request again cannot help."""
        text, cause = body.decode(errors="replace"), f"HTTP {status}: {self._quote(body)}"
        # Some services check a model's call themselves, and send a bad one back inside an error.
        if isinstance(written := failures.error_in(body).get("failed_generation"), str):
            return Reply.malformed(self._secrets.redact(written))
        if failures.is_unparsed(text):
            return _Failure(cause, unparsed=True)
        if failures.is_moderated(status, text):
            return Reply.refused(cause)
        if failures.is_out_of_credit(status, text):
            raise DatagenError(f"{self.name} is out of credit ({cause}); add some, and run the same command again")
        if status == 401 or (status == 403 and not self.has_answered):
            fault = "refused the key in" if self._key else "wants a key; set"
            raise DatagenError(f"{self.name} {fault} {self._key_variable} ({cause})")
        if failures.is_busy(status, text):
            wait_s = failures.retry_after_s(headers)
            self._semaphore.narrow(wait_s)
            self._announce_wait(wait_s, cause)
            return _Failure(cause, busy=True)
        if failures.is_overflow(status, text, max_tokens):
            raise ContextOverflow(f"a request does not fit the model's context at {self.name} ({cause})")
        if re.search(r"--enable-auto-tool-choice|--tool-call-parser|--jinja", text):
            raise DatagenError(f"{self.name} cannot parse tool calls ({cause}); {PARSER_FLAGS}")
        if not self.has_answered and (
            status in (404, 405) or status < 400 or re.search(r"model_not_found|(?i:(invalid|unknown) model)", text)
        ):
            raise DatagenError(f"{self.name} does not serve this model's chats ({cause}); {self._model_advice()}")
        if status in failures.REJECTIONS:
            advice = failures.advice_on(text, self._options.sampling.get("extra_body", ()), self._key_variable)
            return _Failure(cause, final=True, rejected=advice is None, advice=advice)
        return _Failure(cause, final=status < 500 and status not in (404, 408, 409))

    def _give_up(self, failure: "_Failure") -> RequestFailed:
        cause = f"({failure.cause})" + (f"; {failure.advice}" if failure.advice else "")
        self._recent_failures.append(True)
        if 2 * sum(self._recent_failures) > (self._recent_failures.maxlen or 0):
            self._down = f"most requests to {self.name} fail {cause}"
            return ServerDown(self._down)
        return RequestFailed(f"a request to {self.name} failed {cause}")

    def _log_retry(self, cause: str, attempts: int) -> None:
        if self.has_answered and attempts > 1 and time.monotonic() - self._retry_logged_at > 60:
            self._retry_logged_at = time.monotonic()
            log.warning("%s: %s; waiting, then trying again", self.name, cause)

    def _announce_wait(self, wait_s: float, cause: str) -> None:
        """Log a long pause once, however many of the requests in flight are told to wait."""
        until = time.monotonic() + wait_s
        if wait_s > _LONGEST_SILENT_WAIT_S and until > self._announced_until + _LONGEST_SILENT_WAIT_S:
            self._announced_until = until
            log.warning(
                "%s asks for a pause of %s seconds (%s); waiting until %s. Nothing is lost if you stop with Ctrl-C",
                *(self.name, f"{wait_s:,.0f}", cause, time.strftime("%H:%M:%S", time.localtime(time.time() + wait_s))),
            )

    def _model_advice(self) -> str:
        if not self._models:
            return "check the model's name, and the URL, which usually ends in /v1"
        return f"it serves {', '.join(self._models[:8])}" + (" and more" if self._models[8:] else "")

    def _describe(self, error: Exception) -> str:
        # The text of aiohttp's errors can hold the request's headers and URL.
        if isinstance(error, TimeoutError):
            return "timed out"
        if isinstance(error, aiohttp.ClientConnectorError):
            return self._quote(f"cannot connect: {error.strerror}".encode())
        return f"the connection broke: {type(error).__name__}"

    def _quote(self, body: bytes) -> str:
        text = body.decode(errors="replace")
        with suppress(msgspec.DecodeError, UnicodeError, KeyError, TypeError, RecursionError):
            # Written anew, JSON spells a key in the way that we search for.
            text = msgspec.json.encode(said := msgspec.json.decode(body)).decode()
            text = str(said["error"]["message"])
        text = self._secrets.redact(text)
        # Masking too much does no harm in an error message, so even a key that is an ordinary word is masked.
        for secret in (self._key, *self._root.query.values()):
            if len(secret) >= 4:
                text = text.replace(secret, MASK)
        return " ".join(text.split())[:300]


class _Failure(msgspec.Struct, frozen=True):
    cause: str
    busy: bool = False
    final: bool = False
    unparsed: bool = False
    """Whether the server could not parse what its model wrote."""
    rejected: bool = False
    """Whether the server turned the request down, and the prompt may be the reason."""
    advice: str | None = None


class _Meta(msgspec.Struct):
    n_ctx: int | None = None


class _ModelCard(msgspec.Struct):
    id: str
    owned_by: str | None = None
    aliases: list[str] | None = None
    max_model_len: int | None = None
    context_length: int | None = None
    meta: _Meta | None = None


class _Models(msgspec.Struct):
    data: list[_ModelCard]
