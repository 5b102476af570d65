"""Finds the secrets that a run holds, such as API keys, and keeps them out of everything that it writes.

For example, `Secrets.held(base_url, extra_body).redact(reply)` gives a reply that is safe to store.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, AnyStr, Self
from urllib.parse import quote, unquote

MASK = "***"

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|SECRET_KEY|_SECRET|_TOKEN)$", re.IGNORECASE)
# A bare "token" is a secret, but `eos_token` and `max_tokens` are ordinary settings.
_SECRET_FIELD = re.compile(
    r"^(key|token|auth|sig|cookie)$"
    r"|(api|access|secret|private|subscription|auth|master|virtual)[-_]?key$"
    r"|(api|access|auth|bearer|session|refresh|security|hub|hf|[-_]ad)[-_]?token$"
    r"|(authorization|secret|password|passwd|credentials?|signature)$",
    re.IGNORECASE,
)
_KNOWN_KEY = re.compile(
    r"(?<![\w-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|(?:hf|gsk|gh[pousr])_[A-Za-z0-9]{30,}|AIza[\w-]{35}|AKIA[A-Z0-9]{16}"
    r"|(?:xai|tvly|nvapi|pplx)-(?=[\w-]*\d)[\w-]{28,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
)
# The manuals of vLLM and llama.cpp print the first two, so a corpus may well hold them.
_PLACEHOLDERS = {"token-abc123", "sk-no-key-required", "your-api-key-here", "your_api_key_here", "your_api_key"}
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_NAMED_VALUE = re.compile(r"(?:[?&]|(?<!\S)--)([\w-]+)[= ]([^\s&#]+)")
_JSON_FIELD = re.compile(r'"([\w-]+)":\s*"(?:Bearer )?([^"]+)"')
_WORDS_OR_NUMBER = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[ -](?:[A-Z]?[a-z]++|[A-Z]++))*|[\d.,-]+")


@dataclass(frozen=True)
class Secrets:
    """Some secrets, each with a phrase that says where it came from. Make it once for a run, and use it often."""

    sources: Mapping[str, str] = field(repr=False)

    @classmethod
    def held(cls, *options: Any) -> Self:
        """The keys in the environment, and those in `options`: URLs, command lines and settings, however nested.

        A key of any other origin is given as `{"api_key": key}`. A placeholder such as `EMPTY` is no secret.
        """
        found = [*_in_environment(), *_in_settings(options)]
        sources = {form: source for value, source in found if not _is_placeholder(value) for form in _spellings(value)}
        # The longest comes first, in case one key contains another.
        return cls(dict(sorted(sources.items(), key=lambda item: -len(item[0]))))

    def redact(self, text: AnyStr) -> AnyStr:
        """The text with `***` in place of each secret. JSON stays valid."""
        for secret in self.sources:
            text = text.replace(secret, MASK) if isinstance(text, str) else text.replace(secret.encode(), MASK.encode())
        return text

    def redact_settings(self, value: Any) -> Any:
        """A copy of nested dicts, lists and strings, with every string redacted."""
        return _with_strings_changed(value, lambda text, name: self.redact(text))

    def found_in(self, content: bytes) -> str | None:
        """If `content` holds a secret, say where that secret comes from, such as "the value of OPENAI_API_KEY"."""
        # Looking for one byte is many times faster than looking for a string, and generated text uses few characters.
        # So a byte that the content lacks rules out, at little cost, every secret that has this byte.
        absent: set[int | None] = set()
        for secret, source in self.sources.items():
            if absent.isdisjoint(spelled := secret.encode()):
                absent.add(lacking := next((byte for byte in spelled if byte not in content), None))
                if lacking is None and spelled in content:
                    return source
        return None


def publishable(settings: Any) -> Any:
    """Settings as they may be recorded: without the secrets that we hold, and without any that they hold themselves."""
    return Secrets.held(settings).redact_settings(_with_strings_changed(settings, _masked_by_name))


def _with_strings_changed(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """Copy nested dicts and lists, and pass each string through `change`, together with the name of its field."""
    if isinstance(value, Mapping):
        return {key: _with_strings_changed(item, change, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_strings_changed(item, change, name) for item in value]
    return change(value, name) if isinstance(value, str) else value


def _masked_by_name(value: str, name: str) -> str:
    """In a field such as `password`, even a short word is masked. Elsewhere that word is left alone."""
    if fields := _json_fields(value):
        return value if (masked := _with_strings_changed(fields, _masked_by_name)) == fields else json.dumps(masked)
    if value and _SECRET_FIELD.search(name):
        return MASK
    return _URL_PASSWORD.sub(lambda url: url[0].removesuffix(f"{url[1]}@") + f"{MASK}@", value)


def _in_environment() -> Iterator[tuple[str, str]]:
    """Yield each secret in the environment variables, with a phrase that says where it is."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and value.strip().isprintable():
            yield value.strip(), f"the value of {name}"
        elif name.lower().endswith("_proxy"):
            yield from ((password, f"the password in {name}") for password in _URL_PASSWORD.findall(value))


def _in_settings(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each secret in nested settings, with a phrase that says where it is. `name` is the enclosing field's."""
    if isinstance(value, str) and (fields := _json_fields(value)):
        value = fields
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _in_settings(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _in_settings(item, name)
    elif isinstance(value, str):
        if _SECRET_FIELD.search(name):
            yield value.strip().removeprefix("Bearer ").removeprefix("Basic "), f"the setting {name}"
        yield from ((password, "the password of a URL") for password in _URL_PASSWORD.findall(value))
        yield from ((key, "what looks like an API key") for key in _KNOWN_KEY.findall(value))
        for option, given in _NAMED_VALUE.findall(value) + _JSON_FIELD.findall(value):
            # Azure calls the key in a URL `code`.
            if _SECRET_FIELD.search(option) or (option == "code" and "code=" in value):
                yield given, f"the setting {option}"


def _json_fields(text: str) -> dict[str, Any]:
    """The fields of a JSON object that was given as text, as `--extra-body` is in a recorded command."""
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _is_placeholder(value: str) -> bool:
    """Whether real text could hold this value by chance, so that replacing it would change that text."""
    return (
        len(value) < 8
        or value.lower() in _PLACEHOLDERS
        or (len(value) < 16 and bool(_WORDS_OR_NUMBER.fullmatch(value)))
    )


def _spellings(secret: str) -> set[str]:
    """The secret as it stands in plain text, in JSON and in a URL."""
    escaped = json.dumps(secret)[1:-1]
    forms = {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe=""), unquote(secret)}
    return {form for form in forms if not _is_placeholder(form)}
