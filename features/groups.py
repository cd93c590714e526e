"""Groups of like items, named by 63-bit keys and found in sorted tables."""

from collections.abc import Sequence, Sized

import numpy as np

from features.compiled import compiled, compiled_step
from features.items import Array, Items

MARKET = 1  # the key of the group that every item is in


@compiled_step
def mix(first: int, second: int) -> int:
    """One key from two. It is odd, so never the 0 that stands for missing."""
    value = (np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)) ^ np.uint64(second)
    value = (value ^ (value >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((value ^ (value >> np.uint64(29))) >> np.uint64(1)) | 1  # type: ignore[return-value]


@compiled
def _combine(first: Array, second: Array) -> Array:
    keys = np.zeros(len(first), np.int64)
    for row in range(len(keys)):
        if first[row] and second[row]:
            keys[row] = mix(first[row], second[row])
    return keys


def group_keys(items: Items, key: tuple[str, ...]) -> Array:
    """Each item's group under these columns; 0 if any of them is missing."""
    if len(key) == 1:
        return items.keys(key[0])
    keys: Array | None = items.memo.get(key)
    if keys is None:
        keys = _combine(group_keys(items, key[:-1]), items.keys(key[-1])) if key else np.full(len(items), MARKET)
        items.memo[key] = keys
    return keys


def key_table(items: Items, keys: tuple[tuple[str, ...], ...]) -> Array:
    """A line of `group_keys` for each key."""
    table: Array | None = items.memo.get(("table", keys))
    if table is None:
        lines = [group_keys(items, key) for key in keys]
        table = items.memo["table", keys] = np.array(lines, np.int64).reshape(len(keys), len(items))
    return table


def grouping(items: Items, key: tuple[str, ...]) -> tuple[Array, Array]:
    """The sorted keys of the groups, and each item's place among them."""
    found: tuple[Array, Array] | None = items.memo.get(("grouping", key))
    if found is None:
        found = items.memo["grouping", key] = np.unique(group_keys(items, key), return_inverse=True)
    return found


@compiled_step
def find(table: Array, start: int, stop: int, key: int) -> int:
    """Where a key is in a sorted stretch of a table, or -1."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (table[start + half] <= key)
        size -= half
    return start if size and table[start] == key else -1


@compiled
def look_up(table: Array, values: Array, keys: Array, default: float) -> Array:
    found = np.empty(len(keys))
    for row in range(len(keys)):
        place = find(table, 0, len(table), keys[row])
        found[row] = default if place < 0 else values[place]
    return found


@compiled
def find_each(table: Array, starts: Array, keys: Array) -> Array:
    """`find` for each line of a `key_table`, in the stretch of the table that `starts` gives that line."""
    places = np.empty(keys.shape, np.int64)
    for line in range(keys.shape[0]):
        for row in range(keys.shape[1]):
            places[line, row] = find(table, starts[line], starts[line + 1], keys[line, row])
    return places


def starts_of(stretches: Sequence[Sized]) -> Array:
    return np.cumsum([0, *map(len, stretches)])
