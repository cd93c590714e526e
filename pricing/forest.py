"""LightGBM's trees as flat arrays, walked many at a time without branches. It is the only predictor of trees."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array

IN_STEP = 16  # trees walked together, so that the processor need not wait for one node before it reads the next
# A row is laid out in three views of each input, and a node reads the one that suits it.
MISSING_LOW, MISSING_HIGH, AS_BIT = range(3)
NODE = np.dtype([("test", np.int64), ("view", np.uint32), ("left", np.uint32)])


class Forest(NamedTuple):
    nodes: Array  # the right child follows the left one; a leaf is its own left child and never goes right
    values: Array  # of each node that is a leaf
    roots: Array  # a line of IN_STEP trees
    depths: Array  # of the deepest tree in each line

    def __call__(self, inputs: Array) -> Array:
        return walk(self.nodes, self.values, self.roots, self.depths, inputs)


@compiled
def ordered(number: float) -> int:
    """An integer that sorts as the float does."""
    bits = np.float64(number + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)  # type: ignore[return-value]


@compiled
def walk(nodes: Array, values: Array, roots: Array, depths: Array, inputs: Array) -> Array:
    sums, at = np.zeros(len(inputs)), np.empty(IN_STEP, np.uint32)
    views = np.zeros(4 * inputs.shape[1], np.int64)
    for row in range(len(inputs)):
        for column in range(inputs.shape[1]):
            number = inputs[row, column]
            missing = np.isnan(number)
            views[4 * column + MISSING_LOW] = ordered(-np.inf if missing else number)
            views[4 * column + MISSING_HIGH] = ordered(np.inf) + 1 if missing else ordered(number)
            views[4 * column + AS_BIT] = 1 << (int(number) if 0 <= number < 63 else 63)
        total = 0.0
        for line in range(len(roots)):
            for tree in range(IN_STEP):
                at[tree] = roots[line, tree]
            for _ in range(depths[line]):
                for tree in range(IN_STEP):
                    node = nodes[at[tree]]
                    seen, test = views[node["view"]], node["test"]
                    is_bit = (node["view"] & AS_BIT) != 0
                    at[tree] = node["left"] + ((is_bit & ((seen & test) == 0)) | ((not is_bit) & (seen > test)))
            for tree in range(IN_STEP):
                total += values[at[tree]]
        sums[row] = total
    return sums
