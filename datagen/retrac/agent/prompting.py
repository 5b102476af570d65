"""The prompts: strict Jinja templates, which a user's folder can replace one by one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from jinja2 import Environment, StrictUndefined, Template, TemplateError, meta

from datagen_formats.errors import DatagenError, UsageError

BUILT_IN = Path(__file__).with_name("prompts")
FORMAT_1 = Path(__file__).with_name("format_1")
"""What journals of format 1 ran under and did not record. These files never change."""

# For each prompt, a stand-in for every variable. A prompt must use those that are text.
_VARIABLES: dict[str, dict[str, Any]] = {
    "system": {},
    "question": {"question": "q"},
    "continue": {"question": "q", "state": "s", "state_first": True},
    "state": {"full": True},
    "state_again": {},
    "confidence": {},
    "extract": {"goal": "g", "page": "p"},
    "judge": {"question": "q", "answers": ["a"], "response": "r"},
    "branches": {"question": "q", "record": "r"},
}
JUDGING = ("judge", "branches")
_JINJA = Environment(undefined=StrictUndefined, trim_blocks=True, autoescape=False)


@dataclass(frozen=True)
class Prompts:
    own: Mapping[str, str]
    """The text of the user's own files, by name."""

    @classmethod
    def load(cls, folder: str | Path | None) -> Self:
        if folder is None:
            return cls({})
        folder = Path(folder).expanduser()
        files = sorted(folder.glob("[!.]*[!~]"))
        if not files:
            raise UsageError(f"--prompts {folder} is not a folder with files; copy {BUILT_IN} to start one")
        own: dict[str, str] = {}
        for path in files:
            name = path.stem.lower()
            if name not in _VARIABLES or name in own:
                raise UsageError(f"{path} is not a prompt; keep at most one each of {'.txt, '.join(_VARIABLES)}.txt")
            own[name] = _checked(path, _VARIABLES[name])
        return cls(own)

    def render(self, name: str, **values: Any) -> str:
        return _compiled(self.own.get(name) or _built_in(name)).render(values).strip()

    def format_1_state_request(self, full: bool) -> str:
        text = self.own.get("state") or (FORMAT_1 / "state.txt").read_text(encoding="utf-8")
        return _compiled(text).render(full=full).strip()


@cache
def _built_in(name: str) -> str:
    return (BUILT_IN / f"{name}.txt").read_text(encoding="utf-8")


@cache
def _compiled(text: str) -> Template:
    return _JINJA.from_string(text)


def _checked(path: Path, variables: Mapping[str, Any]) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        used = meta.find_undeclared_variables(_JINJA.parse(text))
        if unknown := used - variables.keys():
            raise DatagenError(
                f"{path} uses {{{{ {min(unknown)} }}}}; it can use {', '.join(variables) or 'no variable'}"
            )
        if not _compiled(text).render(variables).strip():
            raise DatagenError(f"{path} is empty; write the prompt, or remove the file")
    except UnicodeError:
        raise DatagenError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except TemplateError as error:
        line = f", line {error.lineno}," if hasattr(error, "lineno") else ""
        raise DatagenError(f"{path}{line} is not a Jinja template ({error.message}); fix it") from None
    if missing := [name for name, value in variables.items() if name not in used and not isinstance(value, bool)]:
        raise DatagenError(f"{path} never shows the {missing[0]}; put {{{{ {missing[0]} }}}} in it")
    return text
