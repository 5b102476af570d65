"""Prompts are Jinja templates in a folder, one to a file. A user's own folder can replace them one by one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError, meta, nodes

from datagen_formats.errors import DatagenError, UsageError

_JINJA = Environment(undefined=StrictUndefined, trim_blocks=True, autoescape=False)


@dataclass(frozen=True)
class Prompts:
    """The prompts of one job: `Prompts(folder).render("rate", state=...)` fills in `folder/rate.txt`."""

    built_in: Path
    own: Mapping[str, str] = field(default_factory=dict)
    """The text of the user's own files, by name."""

    def replaced_from(self, folder: str | Path | None) -> "Prompts":
        """These prompts, with each file in a user's folder in place of the built-in one of its name."""
        if folder is None:
            return self
        files = sorted(Path(folder).expanduser().glob("[!.]*[!~]"))
        if not files:
            raise UsageError(f"--prompts {folder} is not a folder with files; copy {self.built_in} to start one")
        known = sorted(path.name for path in self.built_in.glob("*.txt"))
        own: dict[str, str] = {}
        for path in files:
            name = path.stem.lower()
            if f"{name}.txt" not in known or name in own:
                raise UsageError(f"{path} is not a prompt; keep at most one each of {', '.join(known)}")
            own[name] = _read_replacement(path, _JINJA.parse(_built_in(self.built_in, name)))
        return Prompts(self.built_in, own)

    def render(self, name: str, /, **values: Any) -> str:
        return _compiled(self.own.get(name) or _built_in(self.built_in, name)).render(values).strip()


@cache
def _built_in(folder: Path, name: str) -> str:
    return (folder / f"{name}.txt").read_text(encoding="utf-8")


@cache
def _compiled(text: str) -> Template:
    return _JINJA.from_string(text)


def _read_replacement(path: Path, original: nodes.Template) -> str:
    """Read a user's template. It may use only the original's variables, and must use those that the original prints."""
    allowed = sorted(meta.find_undeclared_variables(original))
    printed = {name.name for output in original.find_all(nodes.Output) for name in output.find_all(nodes.Name)}
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        used = meta.find_undeclared_variables(_JINJA.parse(text))
        if unknown := used.difference(allowed):
            raise DatagenError(
                f"{path} uses {{{{ {min(unknown)} }}}}; it can use {', '.join(allowed) or 'no variable'}"
            )
        if not _compiled(text).render(dict.fromkeys(allowed, "text")).strip():
            raise DatagenError(f"{path} is empty; write the prompt, or remove the file")
    except UnicodeError:
        raise DatagenError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except TemplateError as error:
        line = f", line {error.lineno}," if hasattr(error, "lineno") else ""
        raise DatagenError(f"{path}{line} is not a Jinja template ({error.message}); fix it") from None
    if missing := printed.intersection(allowed) - used:
        raise DatagenError(f"{path} never shows the {min(missing)}; put {{{{ {min(missing)} }}}} in it")
    return text
