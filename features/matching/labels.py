"""The labels that have sold, and which of them go together. A label is known by its position among them all."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_inline
from features.groups import find, mix
from features.items import Array

ABSENT, UNKNOWN = -1, -2  # in the place of a label
# How a field came by its value. The last two are of a parent, which follows from a child.
AS_GIVEN, RESPELLED, MENDED, FROM_TEXT, IMPLIED, REPLACED = range(6)
FEWEST_TO_REPLACE = 2  # sales of the child
FEWEST_TO_CONTRADICT = 3


class Labels(NamedTuple):
    field: Array  # (labels,) the position of each one's field
    sales: Array  # (labels,)
    hashes: Array  # (labels,) the `label_hash` of each one's usual spelling
    spellings: Array  # those of all its spellings, in a sorted section for each field
    starts: Array  # (fields + 1,)
    spelled: Array  # the label of each spelling
    ancestors: Array  # (fields, depth) the field that each nests in, then that one's, and so on; or -1
    implied: Array  # (labels, depth) the label that nearly all its sales have in each of those fields, or ABSENT
    sets: Array  # sorted; a `set_hash` for labels that have sold together, of a product or of a child and an ancestor
    set_sales: Array


@compiled_inline
def set_hash(others: int, label: int) -> int:
    """With one more label, in any order. That of none is 0."""
    return others ^ mix(label + 1, 0)


@compiled
def set_hashes(labels: Array) -> Array:
    """(sets,) from (members, sets)."""
    hashes = np.zeros(labels.shape[1], np.int64)
    for members in labels:
        for at in range(len(hashes)):
            hashes[at] = set_hash(hashes[at], members[at])
    return hashes


@compiled_inline
def sales_of_set(sets: Array, set_sales: Array, hashed: int) -> int:
    position = find(sets, 0, len(sets), hashed)
    return 0 if position < 0 else set_sales[position]


@compiled
def sales_together(sets: Array, set_sales: Array, first: int, second: int) -> int:
    return sales_of_set(sets, set_sales, set_hash(set_hash(0, first), second))


@compiled
def identify(known: Labels, hashes: Array, how: Array, product: int) -> tuple[Array, Array, Array]:
    """(fields, items) labels for hashes of that shape; the item and the field of each that is UNKNOWN; and the items
    that have none of the first `product` fields."""
    is_unnamed = np.full(hashes.shape[1], product > 0)
    labels, unknown, count = np.full(hashes.shape, ABSENT), np.empty((hashes.size, 2), np.int64), 0
    for item in range(hashes.shape[1]):
        for field in range(len(hashes)):
            if hashes[field, item]:
                is_unnamed[item] &= field >= product
                position = find(known.spellings, known.starts[field], known.starts[field + 1], hashes[field, item])
                labels[field, item] = label = UNKNOWN if position < 0 else known.spelled[position]
                if label == UNKNOWN:
                    unknown[count, 0], unknown[count, 1] = item, field
                    count += 1
                elif known.hashes[label] != hashes[field, item]:
                    how[field, item] = RESPELLED
    return labels, unknown[:count], np.flatnonzero(is_unnamed)


@compiled_inline
def follow_children(known: Labels, labels: Array, how: Array, item: int) -> None:
    """Children come after their parents among the fields. One that was read from text replaces nothing."""
    for field in range(len(labels) - 1, -1, -1):
        child = labels[field, item]
        for step in range(known.ancestors.shape[1] if child >= 0 else 0):
            ancestor, implied = known.ancestors[field, step], known.implied[child, step]
            if implied < 0 or labels[ancestor, item] >= 0 or contradicted(known, labels, item, field, 1) >= 0:
                continue
            if labels[ancestor, item] == ABSENT:
                labels[ancestor, item], how[ancestor, item] = implied, IMPLIED
            elif how[field, item] <= MENDED and known.sales[child] >= FEWEST_TO_REPLACE:
                labels[ancestor, item], how[ancestor, item] = implied, REPLACED


@compiled_inline
def contradicted(known: Labels, labels: Array, item: int, field: int, fewest: int) -> int:
    """The field of an ancestor that this field's label has never sold under, in at least so many sales; or -1."""
    child = labels[field, item]
    for step in range(known.ancestors.shape[1] if child >= 0 and known.sales[child] >= fewest else 0):
        ancestor = known.ancestors[field, step]
        if ancestor >= 0 and labels[ancestor, item] >= 0 and known.implied[child, step] != labels[ancestor, item]:
            pair = set_hash(set_hash(0, child), labels[ancestor, item])
            if known.implied[child, step] >= 0 and not sales_of_set(known.sets, known.set_sales, pair):
                return ancestor  # type: ignore[no-any-return]
    return -1
