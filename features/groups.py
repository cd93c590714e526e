"""Groups of like items.

A key is a tuple of columns, and a group is the items that agree in all of them. A group is known by a 63-bit hash of
its labels, so it has the same name in every batch and every model, and is found by binary search in a sorted table.
A table that serves several keys has a sorted section for each, and `starts` (keys + 1,) says where the sections begin.
"""

from collections.abc import Sequence, Sized
from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_inline
from features.items import Array, Items, read_only

Key = tuple[str, ...]
MARKET = 1  # the hash of the one group of the empty key, which every item is in


class Groups(NamedTuple):
    hashes: Array  # (groups,) sorted; 0 is the group of items that lack a label
    of_item: Array  # (items,) each item's position in `hashes`


@compiled_inline
def mix(first: int, second: int) -> int:
    """One hash from two, by multiply-xorshift. It is odd, so never the 0 that stands for missing."""
    value = (np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)) ^ np.uint64(second)
    value = (value ^ (value >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64((value ^ (value >> np.uint64(29))) >> np.uint64(1)) | 1  # type: ignore[return-value]


def group_hashes(items: Items, key: Key) -> Array:
    """(items,) each item's group; 0 if it lacks any of the key's columns."""
    return items.hashes(key[0]) if len(key) == 1 else items.derived(_composite_hashes, key)


def hashes_by_key(items: Items, keys: tuple[Key, ...]) -> Array:
    """(keys, items) the `group_hashes` of each key."""
    return items.derived(_hashes_by_key, keys)


def groups_of(items: Items, key: Key) -> Groups:
    return items.derived(_groups_of, key)


def _composite_hashes(items: Items, key: Key) -> Array:
    if not key:
        return read_only(np.full(len(items), MARKET))
    return read_only(_mix_each(group_hashes(items, key[:-1]), items.hashes(key[-1])))


def _hashes_by_key(items: Items, keys: tuple[Key, ...]) -> Array:
    if len(keys) == 1:
        return group_hashes(items, keys[0])[None]
    return read_only(np.array([group_hashes(items, key) for key in keys], np.int64).reshape(len(keys), len(items)))


def _groups_of(items: Items, key: Key) -> Groups:
    return Groups(*map(read_only, np.unique(group_hashes(items, key), return_inverse=True)))


@compiled
def _mix_each(first: Array, second: Array) -> Array:
    mixed = np.zeros(len(first), np.int64)
    for item in range(len(mixed)):
        if first[item] and second[item]:
            mixed[item] = mix(first[item], second[item])
    return mixed


@compiled_inline
def find(table: Array, start: int, stop: int, group: int) -> int:
    """The position of a hash in one section of a table, or -1."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (table[start + half] <= group)
        size -= half
    return start if size and table[start] == group else -1


@compiled
def find_each(table: Array, starts: Array, hashes: Array) -> Array:
    """(keys, items) `find` for hashes of that shape, each in its own key's section."""
    positions = np.empty(hashes.shape, np.int64)
    for key in range(hashes.shape[0]):
        for item in range(hashes.shape[1]):
            positions[key, item] = find(table, starts[key], starts[key + 1], hashes[key, item])
    return positions


@compiled
def look_up(table: Array, values: Array, hashes: Array, default: float) -> Array:
    """(items,) the value beside each hash in a table of one section."""
    found = np.empty(len(hashes))
    for item in range(len(hashes)):
        position = find(table, 0, len(table), hashes[item])
        found[item] = default if position < 0 else values[position]
    return found


def smoothed_means(groups: Array, values: Array, size: int, smoothing: float) -> Array:
    """(size,) each group's mean, as if it had `smoothing` more values at the overall mean. The inputs are (items,)."""
    totals = np.bincount(groups, values, size) + smoothing * values.mean()
    return np.asarray(totals / np.maximum(np.bincount(groups, minlength=size) + smoothing, 1e-9))


def starts_of(sections: Sequence[Sized]) -> Array:
    return np.cumsum([0, *map(len, sections)])
