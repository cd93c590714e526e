"""Gradient-boosted trees as flat arrays, walked many at a time without branches. It is the only predictor of trees.

The service therefore needs no LightGBM, whose `predict` takes longer for one row than a whole request may.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array

LANES = 16  # trees walked together, so that the processor need not wait for one node before it reads the next
# Each input is encoded in three ways, and a node reads the one that suits it: as an integer that sorts like the
# number, with missing below all or above all; or as one bit for a category's code.
MISSING_LOW, MISSING_HIGH, AS_BIT = range(3)
ENCODINGS = 4  # places for each input, so that a node's low bits tell its encoding
# `test` is a threshold, or the bits of the categories that go left. `encoded` is the position of the value to test.
NODE = np.dtype([("test", np.int64), ("encoded", np.uint32), ("left", np.uint32)])


class Forest(NamedTuple):
    nodes: Array  # (nodes,) the right child follows the left one; a leaf is its own left child and never goes right
    values: Array  # (nodes,) of each leaf
    roots: Array  # (bundles, LANES)
    depths: Array  # (bundles,) of the deepest tree in each

    def __call__(self, inputs: Array) -> Array:
        """(items,) the sum of the trees, for inputs of (items, inputs)."""
        return _walk(self.nodes, self.values, self.roots, self.depths, inputs)


@compiled
def sortable(number: float) -> int:
    """An integer that sorts as the float does."""
    bits = np.float64(number + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)  # type: ignore[return-value]


@compiled
def _walk(nodes: Array, values: Array, roots: Array, depths: Array, inputs: Array) -> Array:
    sums, at = np.zeros(len(inputs)), np.empty(LANES, np.uint32)
    encoded = np.zeros(ENCODINGS * inputs.shape[1], np.int64)
    for item in range(len(inputs)):
        for column in range(inputs.shape[1]):
            number = inputs[item, column]
            missing = np.isnan(number)
            encoded[ENCODINGS * column + MISSING_LOW] = sortable(-np.inf if missing else number)
            encoded[ENCODINGS * column + MISSING_HIGH] = sortable(np.inf) + 1 if missing else sortable(number)
            encoded[ENCODINGS * column + AS_BIT] = 1 << (int(number) if 0 <= number < 63 else 63)
        total = 0.0
        for bundle in range(len(roots)):
            for lane in range(LANES):
                at[lane] = roots[bundle, lane]
            for _ in range(depths[bundle]):
                for lane in range(LANES):
                    node = nodes[at[lane]]
                    value, test = encoded[node["encoded"]], node["test"]
                    is_bit = (node["encoded"] & AS_BIT) != 0
                    at[lane] = node["left"] + ((is_bit & ((value & test) == 0)) | ((not is_bit) & (value > test)))
            for lane in range(LANES):
                total += values[at[lane]]
        sums[item] = total
    return sums
