"""Which categories nest in which, as references do in models and models in brands."""

from collections.abc import Sequence

import numpy as np

from features.items import Array, Items

MOST_CATEGORIES = 40
FEWEST_REPEATS = 10
EXPLAINED = 0.85  # of the parent's variety; real files have mislabelled rows, and names that two brands share


def parents(items: Items, categories: Sequence[str]) -> dict[str, str]:
    """For each category that nearly determines a coarser one, the nearest such."""
    keys = {name: items.keys(name) for name in categories[:MOST_CATEGORIES]}
    codes = {name: np.unique(key, return_inverse=True)[1] for name, key in keys.items()}
    sizes = {name: int(code.max()) for name, code in codes.items()}
    found = {}
    for child in keys:
        for parent in sorted(keys, key=sizes.__getitem__, reverse=True):
            both = (keys[child] != 0) & (keys[parent] != 0)
            is_coarser = sizes[parent] < sizes[child] and both.sum() > np.count_nonzero(keys[child]) / 2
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
