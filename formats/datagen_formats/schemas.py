"""How a schema is declared. Each kind of row declares its own, next to its record."""

import pyarrow as pa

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
