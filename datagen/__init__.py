"""Verified training data that teaches language models to search.

The public names are listed in `__init__.pyi`. Each is imported on first use, so `import datagen` costs nothing.
"""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

# The Hub's client and TRL report usage unless told not to, and read this when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# The lazy_loader package reads such a stub too, but it cannot import names from our other top-level packages.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_MODULE_OF = {name: home for home, name in re.findall(r"^from (\S+) import \(?\s*(\w+)", _STUB, re.MULTILINE)}

__all__ = sorted(name for name in _MODULE_OF if not name.startswith("_"))


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'datagen' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
