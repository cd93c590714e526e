"""Gradient-boosted trees with soft splits, as flat arrays. It is the only predictor of trees.

A hard split makes a price jump where an input crosses its threshold. Here an item near the threshold goes partly each
way, by a linear ramp, so the output is continuous in every number. Monotone trees stay monotone, since a mixture only
moves weight from a split's lower side to its higher one.

The service needs no LightGBM, whose `predict` takes longer for one row than a whole request may.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array

LANES = 64  # items that pass a split together, in vector instructions
MOST_LEAVES = 64  # of a tree
HARD = 1e300  # the slope of a split with no ramp
OTHER_CODE = 63  # stands for a missing category, and for any that has no bit

# A tree is a run of splits. Each moves a share of the item from one leaf to a new one, whose value is `step` higher.
SPLIT = np.dtype(
    [
        ("input", np.uint32),
        ("leaf", np.uint16),
        ("new_leaf", np.uint16),  # 1 in the first split of a tree
        ("start", np.float64),  # of the ramp, on which the share rises from 0 to 1
        ("slope", np.float64),  # 0 for a category
        ("staying", np.int64),  # a bit for each code that does not move; for a number, 1 if a missing one does not
        ("step", np.float64),
    ]
)


class Forest(NamedTuple):
    splits: Array  # (splits,) of SPLIT
    intercept: float  # the sum of each tree's first leaf

    def __call__(self, inputs: Array) -> Array:
        """(items,) the sum of the trees, for inputs of (items, inputs)."""
        return _sums(self.splits, self.intercept, inputs)


@compiled
def _sums(splits: Array, intercept: float, inputs: Array) -> Array:
    sums, lanes = np.full(len(inputs), intercept), min(LANES, len(inputs))
    values, shares = np.empty((inputs.shape[1], lanes)), np.empty((MOST_LEAVES, lanes))
    for first in range(0, len(inputs), LANES):
        totals = sums[first : first + LANES]
        count = np.uint64(len(totals))
        for lane in range(len(totals)):
            for column in range(inputs.shape[1]):
                values[column, lane] = inputs[first + lane, column]
        for at in range(len(splits)):
            column, leaf, new_leaf = splits[at]["input"], splits[at]["leaf"], splits[at]["new_leaf"]
            start, slope, staying, step = (
                splits[at]["start"],
                splits[at]["slope"],
                splits[at]["staying"],
                splits[at]["step"],
            )
            if new_leaf == 1:
                for lane in range(count):
                    shares[0, lane] = 1.0
            if slope:
                if_missing = 1.0 - staying
                for lane in range(count):
                    ramp = (values[column, lane] - start) * slope
                    moved = shares[leaf, lane] * (if_missing if ramp != ramp else min(max(ramp, 0.0), 1.0))
                    shares[leaf, lane] -= moved
                    shares[new_leaf, lane] = moved
                    totals[lane] += moved * step
            else:
                for lane in range(count):
                    value = values[column, lane]
                    code = np.int64(value if (value >= 0) & (value < OTHER_CODE) else OTHER_CODE)
                    moved = 0.0 if (staying >> code) & 1 else shares[leaf, lane]
                    shares[leaf, lane] -= moved
                    shares[new_leaf, lane] = moved
                    totals[lane] += moved * step
    return sums
