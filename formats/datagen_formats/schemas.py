"""Helpers for declaring Arrow schemas, and for making text that Arrow can hold.

Each kind of row declares its own schema, next to its record.
"""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

Record = TypeVar("Record")
REJECTED = "rejected"


def column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    """A column, with the sentence that the card prints for it."""
    return pa.field(name, kind, metadata={"description": description})


def description_of(field: pa.Field) -> str:
    text: bytes = (field.metadata or {}).get(b"description", b"")
    return text.decode()


def with_reason(schema: pa.Schema) -> pa.Schema:
    """The schema of the `rejected` config that goes with a main config's schema."""
    return schema.append(column("reason", pa.string(), "Why the row was dropped."))


def without_extensions(kind: pa.DataType) -> pa.DataType:
    """The type with text in place of Arrow's JSON type, however nested, since Python values cannot be given that."""
    if pa.types.is_struct(kind):
        return pa.struct([item.with_type(without_extensions(item.type)) for item in kind])
    return (
        pa.list_(without_extensions(kind.value_type)) if pa.types.is_list(kind) else getattr(kind, "storage_type", kind)
    )


def storable_text(text: str) -> str:
    """Replace half a surrogate pair, which Python's JSON parser lets through, with `?`."""
    return text.encode(errors="replace").decode()


def storable_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def with_texts_changed(record: Record, change: Callable[[str], str]) -> Record:
    """Copy a record, and pass every text in it through `change`, however deeply it is nested."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {changed(key): changed(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(changed, value))
        return change(value) if isinstance(value, str) else value

    return msgspec.convert(changed(msgspec.to_builtins(record)), type(record))
