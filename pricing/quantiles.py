"""From features to q10, q50 and q90 of log price, as of the model's last day."""

from dataclasses import dataclass

import numpy as np

from features.compiled import compiled
from features.items import Array
from pricing.forest import Forest
from pricing.seen import MISSING, Recall

LEVELS = np.array([0.1, 0.5, 0.9])
PLAIN, PRICE, PREMIUM = range(3)
NARROWEST = 0.05  # of a tail, in typical errors: the quantiles are fitted apart, and must not cross


@dataclass(frozen=True)
class Blend:
    """Where the trees start: the estimate, moved by a weighted sum of the other price features."""

    roles: Array  # of each column of the matrix
    weights: Array
    anchor: int  # the estimate's column, or -1
    median: float  # log price, for a spec with no estimate

    def __call__(self, matrix: Array, gaps: Array) -> Array:
        """The trees' inputs: the features, with prices relative to the start; the gaps; their count; the start."""
        return _tree_inputs(np.asfortranarray(matrix).T, gaps, self.roles, self.weights, self.anchor, self.median)


@dataclass(frozen=True)
class Calibration:
    """Log factors on the lower and upper tail, which add up."""

    bands: Array  # log prices, rising
    by_band: Array
    by_gap: Array  # for each column and kind of gap
    telling: Array  # the columns whose absence costs most
    by_pattern: Array  # for each set of those that may be missing together, as bits
    by_group: Array  # for each place in the tables of experience; the last is for no place

    def __call__(self, raw: Array, levels: Array, recall: Recall) -> Array:
        factors = (self.bands, self.by_band, self.by_gap, self.telling, self.by_pattern, self.by_group)
        return _calibrated(raw, levels, recall.gaps, recall.places, *factors)


@dataclass(frozen=True)
class Quantiles:
    blend: Blend
    centre: Forest  # what is left of the log price after the blend
    scale: Forest  # the log of the centre's typical error
    q10: Forest  # these three give the quantiles of that error, in typical errors
    q50: Forest
    q90: Forest
    calibration: Calibration
    # With a column declared increasing or decreasing, only the centre may depend on it.
    monotone: bool

    def __call__(self, matrix: Array, recall: Recall) -> Array:
        inputs = self.blend(matrix, recall.gaps)
        centre = inputs[:, -1] + self.centre(inputs)
        if not self.monotone:
            inputs[:, -1] = centre
        raw = assemble(centre, self.scale(inputs), self.q10(inputs), self.q50(inputs), self.q90(inputs))
        return self.calibration(raw, inputs[:, -1].copy(), recall)


@compiled
def _tree_inputs(lines: Array, gaps: Array, roles: Array, weights: Array, anchor: int, median: float) -> Array:
    width, size = lines.shape
    inputs = np.empty((size, width + len(gaps) + 2))
    for row in range(size):
        estimate = median if anchor < 0 else np.log(lines[anchor, row])
        moved = 0.0
        for column in range(width):
            value = lines[column, row]
            inputs[row, column] = value = np.log(value) - estimate if roles[column] == PRICE else value
            if roles[column] != PLAIN and not np.isnan(value):
                moved += weights[column] * value
        for column in range(width):
            if roles[column] != PLAIN:
                inputs[row, column] -= moved
        inputs[row, -2] = 0
        for line in range(len(gaps)):
            inputs[row, width + line] = gaps[line, row]
            inputs[row, -2] += gaps[line, row] > 0
        inputs[row, -1] = estimate + moved
    return inputs


@compiled
def assemble(centre: Array, log_scale: Array, low: Array, middle: Array, high: Array) -> Array:
    """For each row, the length of the lower tail, q50, and the length of the upper tail."""
    raw = np.empty((len(centre), 3))
    for row in range(len(centre)):
        scale = np.exp(log_scale[row])
        raw[row, 0] = scale * max(middle[row] - low[row], NARROWEST)
        raw[row, 1] = centre[row] + scale * middle[row]
        raw[row, 2] = scale * max(high[row] - middle[row], NARROWEST)
    return raw


@compiled
def _calibrated(
    raw: Array, levels: Array, gaps: Array, places: Array,
    bands: Array, by_band: Array, by_gap: Array, telling: Array, by_pattern: Array, by_group: Array,
) -> Array:  # fmt: skip
    quantiles = raw.copy()
    for row in range(len(raw)):
        band, pattern = np.searchsorted(bands, levels[row]), 0
        for bit in range(len(telling)):
            pattern |= (gaps[telling[bit], row] == MISSING) << bit
        for tail in range(2):
            factor = by_band[band, tail] + by_pattern[pattern, tail]
            for line in range(len(gaps)):
                factor += by_gap[line, gaps[line, row], tail]
            for line in range(len(places)):
                factor += by_group[places[line, row], tail]
            quantiles[row, 2 * tail] = raw[row, 1] + (2 * tail - 1) * raw[row, 2 * tail] * np.exp(factor)
    return quantiles
