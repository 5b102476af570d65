"""Verified training data that teaches language models to search.

The public names are in `__init__.pyi`. Each is imported on first use, so `import datagen` costs nothing.
"""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

# The Hub's client and TRL report usage unless told not to, and read this when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"^from (\S+) import \(?\s*(\w+)", _STUB, re.MULTILINE)}

__all__ = sorted(name for name in _HOMES if not name.startswith("_"))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'datagen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
