"""Text that Arrow can hold. Half a surrogate pair, which Python's JSON parser lets through, becomes `?`."""

import json
from typing import Any


def storable_text(text: str) -> str:
    return text.encode(errors="replace").decode()


def storable_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
