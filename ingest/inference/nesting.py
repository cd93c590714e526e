"""Which categories nest in which, as references do in models and models in brands."""

from collections.abc import Sequence

import numpy as np

from features.items import Array, Items

MOST_CATEGORIES = 40  # every pair is tried
FEWEST_REPEATS = 10  # pairs of rows with one child; fewer may agree on the parent by chance
EXPLAINED = 0.85  # of the parent's variety; real files have mislabelled rows, and names that two brands share


def parents(items: Items, categories: Sequence[str]) -> dict[str, str]:
    """For each category that nearly determines a coarser one, the nearest such."""
    hashes = {name: items.hashes(name) for name in categories[:MOST_CATEGORIES]}
    codes = {name: np.unique(own, return_inverse=True)[1] for name, own in hashes.items()}
    sizes = {name: int(code.max()) for name, code in codes.items()}
    found = {}
    for child in hashes:
        for parent in sorted(hashes, key=sizes.__getitem__, reverse=True):
            both = (hashes[child] != 0) & (hashes[parent] != 0)
            is_coarser = sizes[parent] < sizes[child] and both.sum() > np.count_nonzero(hashes[child]) / 2
            if is_coarser and _determines(codes[child][both], codes[parent][both]):
                found[child] = parent
                break
    return found


def _determines(child: Array, parent: Array) -> bool:
    """Whether two rows with one child agree on the parent far more often than any two rows do."""
    order = np.argsort(child, kind="stable")
    neighbours = np.diff(child[order]) == 0
    if neighbours.sum() < FEWEST_REPEATS:
        return False
    differing = np.mean(np.diff(parent[order])[neighbours] != 0)
    by_chance = 1 - np.sum((np.bincount(parent) / len(parent)) ** 2)
    return bool(by_chance > 0.1 and differing <= (1 - EXPLAINED) * by_chance)
