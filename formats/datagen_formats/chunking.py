"""Streams cut into lists. The cuts depend on the items alone, so every run makes the same ones."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Cut `items` into lists of `size`. The last list may be shorter."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def chunks_by_weight(items: Iterable[Item], weigh: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Cut `items` into lists, each of which ends with the item that brings its total weight to `limit`."""
    chunk, weight = [], 0
    for item in items:
        chunk.append(item)
        if (weight := weight + weigh(item)) >= limit:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk
