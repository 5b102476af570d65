"""Users' own code: tools, search back ends, teachers, filters and puzzles.

From Python, a user passes the object itself. On the command line it is named as `FILE.py:NAME` or `MODULE:NAME`.
"""

import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from datagen_formats.credentials import Secrets
from datagen_formats.errors import DatagenError, UsageError

_REFERENCE = re.compile(r"(?:.+\.py|[A-Za-z_][\w.]*):[A-Za-z_][\w.]*")


class PluginError(DatagenError):
    """A user's code raised an exception, or returned something that it should not."""


@dataclass(frozen=True)
class Plugin:
    """A user's object, with the name under which messages and cards show it."""

    kind: str
    """What the object is for, such as `tool`. With two dashes before it, this is also its flag."""
    value: Any
    label: str
    """`FILE.py:NAME` or `MODULE:NAME`, without the file's folder, so that it may be published."""
    reference: str | None = None
    """Where another process can load the object. Without this, the object itself is pickled."""

    @property
    def name(self) -> str:
        """The object's own `name`, if it has one, and otherwise its label."""
        own = getattr(self.value, "name", None)
        return own if own and isinstance(own, str) else self.label

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn an exception from the user's code into a `PluginError` that names the code and the line."""
        try:
            yield
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> PluginError:
        """Return the error that `reporting_errors` raises, for code that cannot afford a `with` block."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).name == self.label.partition(":")[0]] or frames
        said = Secrets.held().redact(" ".join(str(error).split()))[:300]
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
        return self.error(f"raised {type(error).__name__} at {place} ({said})")

    def error(self, fault: str) -> PluginError:
        return PluginError(f"the {self.kind} {self.label} {fault}")

    def reason_to_drop(self, row: Any, id: str) -> str | None:
        """Run a user's filter on a row, and return its reason to drop the row, or None to keep it."""
        with self.reporting_errors():
            reason = self.value(row)
        # True and False are refused, since other libraries' filters return True to keep a row.
        if reason is None or (isinstance(reason, str) and re.fullmatch(r"\w[\w -]{0,59}", reason)):
            return reason
        raise self.error(
            f'returned {reason!r:.80} for {id}; return None to keep a row, or a short name such as "too_long"'
        )

    def check_picklable(self) -> None:
        """Stop unless the object can be sent to a worker process."""
        try:
            cloudpickle.dumps(self)
        except Exception as error:
            raise UsageError(
                f"the {self.kind} {self.label} cannot be sent to other processes ({error}); "
                'give it as "FILE.py:NAME", so that each process loads it, or drop --workers and --ray'
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        if self.reference:
            return _load_once, (self.kind, self.reference, inspect.isclass(self.value))
        return Plugin, (self.kind, self.value, self.label)


def as_list(given: Any) -> list[Any]:
    """The items of an option such as `tools=`, where a single function or reference stands for a list of one."""
    return [given] if isinstance(given, str) or callable(given) else list(given or ())


def load_filters(given: Any) -> list[Plugin]:
    """Load the functions that the option `filters=` or `--filter` gives."""
    plugins = [load_plugin("filter", source) for source in as_list(given)]
    if unfit := next((plugin for plugin in plugins if not callable(plugin.value)), None):
        raise UsageError(f"the filter {unfit.label} is not a function; give one that takes a row")
    return plugins


def is_reference(given: object) -> bool:
    """Whether `given` is text of the form `FILE.py:NAME` or `MODULE:NAME`."""
    return isinstance(given, str) and _REFERENCE.fullmatch(given) is not None


def names_a_module(reference: str) -> bool:
    """Whether a `MODULE:NAME` begins with a module that exists. The model id `llama3:latest` has that form too."""
    _allow_imports_from(Path.cwd())
    spec = find_spec(re.split("[.:]", reference)[0])
    return spec is not None and (spec.origin is not None or "." in reference)


def load_plugin(kind: str, given: Any, *, instantiate: bool = True) -> Plugin:
    """Wrap a user's object, or load the one that a reference names. A class is called with no arguments.

    Args:
        kind: What the object is for, such as `tool`.
        given: The object, `FILE.py:NAME` or `MODULE:NAME`.
        instantiate: False leaves a class as it is.
    """
    if isinstance(given, str):
        plugin = _load_reference(kind, given)
    else:
        plugin = given if isinstance(given, Plugin) else Plugin(kind, given, _label_of(given))
    if not (instantiate and inspect.isclass(plugin.value)):
        return plugin
    with plugin.reporting_errors():
        return Plugin(kind, plugin.value(), plugin.label, plugin.reference)


def load_file(kind: str, file: str | Path) -> list[Plugin]:
    """Run a user's Python file, and return every name that it defines or imports."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise UsageError(f"--{kind} {file}: there is no such file; check its name")
    with Plugin(kind, None, path.name).reporting_errors():
        module = _run_file(path, path.read_bytes())
    return [Plugin(kind, value, f"{path.name}:{name}", f"{path}:{name}") for name, value in vars(module).items()]


def _load_reference(kind: str, reference: str) -> Plugin:
    if not is_reference(reference):
        raise UsageError(f"--{kind} {reference} does not name Python code; write it as FILE.py:NAME or MODULE:NAME")
    source, _, name = reference.rpartition(":")
    path = Path(source).expanduser().resolve() if source.endswith(".py") else None
    if not (path.is_file() if path else names_a_module(reference)):
        raise UsageError(f"--{kind} {reference}: there is no {'file' if path else 'module'} {source}; check its name")
    label = f"{Path(source).name}:{name}"
    with Plugin(kind, None, label).reporting_errors():
        module = _run_file(path, path.read_bytes()) if path else import_module(source)
    try:
        return Plugin(kind, attrgetter(name)(module), label, f"{path or source}:{name}")
    except AttributeError:
        raise UsageError(f"--{kind} {reference}: {source} does not define {name}; check the name") from None


@cache
def _load_once(kind: str, reference: str, is_class: bool) -> Plugin:
    """A worker is sent the plugin with each unit of work, and should build it only once."""
    return load_plugin(kind, reference, instantiate=not is_class)


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Run a file as a module, once for each version of its text. Its name cannot hide an installed module."""
    module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _allow_imports_from(path.parent)
    exec(compile(source, path, "exec"), vars(module))
    return module


def _allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _label_of(value: Any) -> str:
    """Where a function or a class is defined. Any other object is named after its class."""
    value = value.func if isinstance(value, partial) else value
    named = value if hasattr(value, "__qualname__") and hasattr(value, "__module__") else type(value)
    script = named.__module__ == "__main__" and getattr(sys.modules["__main__"], "__file__", None)
    return f"{Path(script).name if script else named.__module__}:{named.__qualname__.rpartition('<locals>.')[2]}"
