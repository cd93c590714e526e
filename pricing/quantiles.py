"""From features to q10, q50 and q90 of log price, as of the model's last day: a location-scale model of boosted trees.

    centre   = blend of the price features + effects of the ordered columns + trees
    quantile = centre + scale × shape of that quantile

The scale is the centre's typical error, so the trees for each shape have little left to learn, and items with few
like them still get a sensible width. Calibration then stretches each tail. `training.quantiles` fits all this.

An ordered column reaches the centre through monotone trees, and the tails through `pricing.tilt` alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.estimate.tokens import between_knots
from features.items import Array
from pricing.forest import Forest
from pricing.scores import LOWER, Q10, Q50, Q90, UPPER
from pricing.seen import MISSING, GroupLookup
from pricing.tilt import SURE_SHARE, tilt_ranges

PLAIN, PRICE, PREMIUM = range(3)  # what a column of the matrix holds
LACKING, LEVEL = -2, -1  # the trees' last two inputs: how many fields are missing or unseen, and the log price so far
NARROWEST = 0.05  # of a tail, in typical errors: the shapes are fitted apart, and the quantiles must not cross


@dataclass(frozen=True)
class Blend:
    """Where the trees start: the log of the estimate, moved by a weighted sum of the other price features."""

    roles: Array  # (features,) PLAIN, PRICE or PREMIUM
    weights: Array  # (features,)
    estimate: int  # its column in the matrix, or -1
    median: float  # the log price that stands in for a spec with no estimate

    def tree_inputs(self, matrix: Array, lookup: GroupLookup) -> Array:
        """(items, inputs): the features, with prices relative to the blend; `missing_or_unseen`; LACKING; LEVEL."""
        by_feature = np.asfortranarray(matrix).T
        return _tree_inputs(by_feature, lookup.missing_or_unseen, self.roles, self.weights, self.estimate, self.median)


class Calibration(NamedTuple):
    """Log factors on the length of each tail. All that apply to an item add up."""

    band_middles: Array  # (bands,) log prices, rising; between them the factors are interpolated
    by_band: Array  # (bands, 2)
    by_column: Array  # (columns, 3, 2) for a field that is GIVEN, MISSING or UNSEEN
    costliest_missing: Array  # the positions of the columns whose absence adds most error
    by_pattern: Array  # (patterns, 2) for each set of those that is missing together, as bits
    by_group: Array  # (groups + 1, 2) as in `SeenGroups.hashes`; the last is for a group that is not there

    def apply(self, ranges: Array, levels: Array, lookup: GroupLookup) -> Array:
        """`levels` (items,) are the log prices that choose each item's band."""
        return _calibrated(self, ranges, levels, lookup.missing_or_unseen, lookup.positions)


class Ranges(NamedTuple):
    log_ranges: Array  # (items, 3)
    tilts: Array  # (items, 2) that they include


@dataclass(frozen=True)
class Quantiles:
    blend: Blend
    centre: Forest
    scale: Forest  # gives its log
    q10: Forest  # the three shapes
    q50: Forest
    q90: Forest
    calibration: Calibration
    monotone: bool  # a column keeps its order, so no trees but the centre's may depend on it
    effects: Array  # (ordered columns,) the positions in the matrix of their effects in the estimate
    tilts: Array  # (ordered columns, 2) the rise in the log of each tail's length, for a unit of each effect

    def __call__(self, matrix: Array, lookup: GroupLookup) -> Ranges:
        inputs = self.blend.tree_inputs(matrix, lookup)
        start, tilts = start_and_tilts(inputs, self.effects, self.tilts)
        centre = start + self.centre(inputs)
        if not self.monotone:
            inputs[:, LEVEL] = centre
        ranges = assemble(centre, self.scale(inputs), self.q10(inputs), self.q50(inputs), self.q90(inputs))
        return Ranges(tilt_ranges(self.calibration.apply(ranges, inputs[:, LEVEL].copy(), lookup), tilts), tilts)


@compiled
def start_and_tilts(inputs: Array, effects: Array, slopes: Array) -> tuple[Array, Array]:
    """(items,) where the centre's trees start, and the items' tilts."""
    start, tilts = inputs[:, LEVEL].copy(), np.zeros((len(inputs), 2))
    for item in range(len(inputs)):
        for at, column in enumerate(effects):
            start[item] += SURE_SHARE * inputs[item, column]
            for tail in range(2):
                tilts[item, tail] += slopes[at, tail] * inputs[item, column]
    return start, tilts


@compiled
def _tree_inputs(
    by_feature: Array, missing_or_unseen: Array, roles: Array, weights: Array, estimate: int, median: float
) -> Array:
    features, items = by_feature.shape
    inputs = np.empty((items, features + len(missing_or_unseen) + 2))
    for item in range(items):
        start = median if estimate < 0 else np.log(by_feature[estimate, item])
        moved = 0.0
        for feature in range(features):
            value = by_feature[feature, item]
            inputs[item, feature] = value = np.log(value) - start if roles[feature] == PRICE else value
            if roles[feature] != PLAIN and not np.isnan(value):
                moved += weights[feature] * value
        for feature in range(features):
            if roles[feature] != PLAIN:
                inputs[item, feature] -= moved
        inputs[item, LACKING] = 0
        for column in range(len(missing_or_unseen)):
            inputs[item, features + column] = missing_or_unseen[column, item]
            inputs[item, LACKING] += missing_or_unseen[column, item] > 0
        inputs[item, LEVEL] = start + moved
    return inputs


@compiled
def assemble(centre: Array, log_scale: Array, q10: Array, q50: Array, q90: Array) -> Array:
    """Uncalibrated log ranges, from the (items,) outputs of the stages."""
    ranges = np.empty((len(centre), 3))
    for item in range(len(centre)):
        scale = np.exp(log_scale[item])
        ranges[item, Q50] = median = centre[item] + scale * q50[item]
        ranges[item, Q10] = median - scale * max(q50[item] - q10[item], NARROWEST)
        ranges[item, Q90] = median + scale * max(q90[item] - q50[item], NARROWEST)
    return ranges


@compiled
def _calibrated(factors: Calibration, ranges: Array, levels: Array, lacking: Array, positions: Array) -> Array:
    calibrated = ranges.copy()
    for item in range(len(ranges)):
        (band, share), pattern = between_knots(factors.band_middles, len(factors.by_band), levels[item]), 0
        for bit, column in enumerate(factors.costliest_missing):
            pattern |= (lacking[column, item] == MISSING) << bit
        for tail, end in ((LOWER, Q10), (UPPER, Q90)):
            factor = (1 - share) * factors.by_band[band, tail] + share * factors.by_band[band + 1, tail]
            factor += factors.by_pattern[pattern, tail]
            for column in range(len(lacking)):
                factor += factors.by_column[column, lacking[column, item], tail]
            for key in range(len(positions)):
                factor += factors.by_group[positions[key, item], tail]
            calibrated[item, end] = ranges[item, Q50] + (ranges[item, end] - ranges[item, Q50]) * np.exp(factor)
    return calibrated
