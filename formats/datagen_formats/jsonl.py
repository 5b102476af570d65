"""Batches as JSON lines. A value of Arrow's JSON type is written as the object that it holds."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa

from datagen_formats.errors import UsageError

JSON = pa.json_()

# JSON allows these in a string, but `str.splitlines` would cut the line there.
_LINE_BREAKS = {character.encode(): b"\\u%04x" % ord(character) for character in "\x85\u2028\u2029"}


def batch_lines(batch: pa.RecordBatch) -> bytes:
    """Encode a batch as JSON lines, with polars. Columns that already hold JSON are spliced in as they are."""
    spliced: dict[str, pl.Series] = {}
    for field in batch.schema:
        if "binary" in str(field.type):
            raise UsageError(f"the column {field.name} holds bytes, which JSON cannot; write .parquet or .arrow")
        if field.type == JSON:
            spliced[field.name] = pl.Series(batch[field.name].storage)
        elif field.name == "messages" and "tool_calls" in str(field.type):
            splice = "arrow.json" in str(field.type)
            spliced[field.name] = pl.Series([_messages(row, splice) for row in batch[field.name].to_pylist()])
    frame, out = pl.DataFrame(batch.drop_columns(list(spliced))), io.BytesIO()
    if not spliced:
        frame.write_ndjson(out)
        return _on_one_line(out.getvalue())
    pieces = [pl.struct(pl.all()).struct.json_encode().str.strip_suffix("}")] if frame.width else []
    for name, texts in spliced.items():
        # A line break in JSON text can only be spacing.
        value = pl.lit(texts).str.replace_all("[\n\r]", " ").fill_null("null")
        pieces += [pl.lit(("," if pieces else "{") + json.dumps(name) + ":"), value]
    frame.select(pl.concat_str(*pieces, pl.lit("}"))).write_csv(out, include_header=False, quote_style="never")
    return _on_one_line(out.getvalue())


def row_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Encode rows that came from JSON, so that big integers, NaN and lone surrogates go out as they came in."""
    lines = "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    return _on_one_line(lines.encode(errors="backslashreplace"))


def _messages(messages: list[dict[str, Any]] | None, splice_arguments: bool) -> str:
    """Encode messages without the null fields that Arrow adds, since chat templates test whether a key is there."""
    for message in messages or ():
        for name in [name for name, value in message.items() if value is None and name != "content"]:
            del message[name]
        for call in message.get("tool_calls", ()) if splice_arguments else ():
            call["function"]["arguments"] = msgspec.Raw(call["function"]["arguments"])
    return msgspec.json.encode(messages).decode()


def _on_one_line(lines: bytes) -> bytes:
    if not lines.isascii():
        for character, escape in _LINE_BREAKS.items():
            lines = lines.replace(character, escape)
    return lines
