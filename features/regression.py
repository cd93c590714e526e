"""A robust ridge regression that learns from the data how hard to shrink each block of its columns."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array
from features.terms import Design

ROUNDS = 6  # of re-estimating the penalties and the weights of the sales
STEPS = 12  # of conjugate gradients in a round; each round starts from the last, so few are needed
TAILS = 5.0  # degrees of freedom of the errors: a junk price gets almost no weight
BANDS = 8  # of the fitted price, each with its own noise
SAMPLE = 25_000  # sales are enough to set the penalties; only the last two rounds read them all
SEED = 0x51635EED  # not a seed that synthetic sales are likely to share, or the signs would follow them


class Solution(NamedTuple):
    mean: float
    weights: Array
    doubts: Array  # of each weight, as a variance, taking the others as known
    priors: Array  # the variance of each block's weights: the doubt about a token never seen
    spreads: Array  # the noise in each row's price band, beside the usual


def solve(design: Design, targets: Array) -> Solution:
    """Rows whose target is NaN take no part.

    The penalties follow MacKay's evidence updates. The number of weights that the data determine in each block is
    estimated by fitting random signs beside the targets.
    """
    rng = np.random.default_rng(SEED)
    priced = np.flatnonzero(~np.isnan(targets))
    low, mean, high = np.quantile(targets[priced], [0.005, 0.5, 0.995])
    sample = np.sort(rng.permutation(priced)[:SAMPLE])
    signs, trust, spreads = rng.choice([-1.0, 1.0], len(targets)), np.ones(len(targets)), np.ones(len(targets))
    penalties, solved = np.ones(design.blocks.max() + 1), np.zeros((len(design.tokens), 2))
    wanted = np.clip(targets, low, high) - mean  # until junk prices have lost their weight
    for left in reversed(range(ROUNDS)):
        rows = sample if left > 1 else priced
        weights = trust[rows]
        both = np.c_[wanted[rows] * weights, signs[rows] * np.sqrt(weights)]
        sums = _gather(design, rows, both, weights)
        each = penalties[design.blocks]
        fitted, echoed = _descend(design, rows, weights, each, sums, solved, STEPS * (1 if left else 2)).T
        determined = np.maximum(np.bincount(design.blocks, sums[:, 1] * solved[:, 1]), 1.0)
        freedom = max(len(rows) - determined.sum(), len(rows) / 10)
        noise = max(weights @ (wanted[rows] - fitted) ** 2 / freedom, 1e-8)
        if left:
            asked = noise * determined / (np.bincount(design.blocks, solved[:, 0] ** 2) + 1e-12)
            penalties = np.clip(asked, np.maximum(penalties / 5, 0.01), penalties * 5)
            wanted = targets - mean
            bands = _noise_by_band(
                fitted, np.minimum(np.abs(wanted[rows] - fitted), 4 * np.sqrt(noise)), echoed * both[:, 1]
            )
            everyone = fitted_values(design, solved[:, 0])
            spreads = np.interp(everyone, *bands)
            trust = 1 / (TAILS * spreads + (wanted - everyone) ** 2 / noise)
            trust /= trust[priced].mean()
    return Solution(mean, solved[:, 0] * (sums[:, 2] > 0), noise / (sums[:, 2] + each), noise / penalties, spreads)


def _noise_by_band(fitted: Array, errors: Array, leverage: Array) -> tuple[Array, Array]:
    """The middle of each band of fitted price, and its noise beside the usual."""
    bands = np.array_split(np.argsort(fitted), min(BANDS, max(1, len(fitted) // 200)))
    # A band that is trusted more is fitted more closely, which must not pass for less noise.
    typical = np.array([errors[band].mean() / max(1 - leverage[band].mean(), 0.05) for band in bands]) + 1e-6
    return np.array([fitted[band[len(band) // 2]] for band in bands]), np.clip(typical / np.median(typical), 0.1, 10)


@compiled
def fitted_values(design: Design, weights: Array) -> Array:
    fitted = np.zeros(len(design.ends) - 1)
    for row in range(len(fitted)):
        for cell in range(design.ends[row], design.ends[row + 1]):
            fitted[row] += design.values[cell] * weights[design.columns[cell]]
    return fitted


@compiled
def _gather(design: Design, rows: Array, both: Array, trust: Array) -> Array:
    """For each column, its products with the two right-hand sides, and its weighted sum of squares."""
    sums = np.zeros((len(design.tokens), 3))
    for at in range(len(rows)):
        for cell in range(design.ends[rows[at]], design.ends[rows[at] + 1]):
            column, value = design.columns[cell], design.values[cell]
            sums[column, 0] += value * both[at, 0]
            sums[column, 1] += value * both[at, 1]
            sums[column, 2] += value * value * trust[at]
    return sums


@compiled
def _apply(
    design: Design, rows: Array, trust: Array, penalties: Array, vectors: Array, out: Array, fitted: Array
) -> None:
    """The normal matrix times two vectors, in one pass over the data."""
    for column in range(len(out)):
        out[column, 0], out[column, 1] = penalties[column] * vectors[column, 0], penalties[column] * vectors[column, 1]
    for at in range(len(rows)):
        start, stop = np.uint64(design.ends[rows[at]]), np.uint64(design.ends[rows[at] + 1])
        first = second = 0.0
        for cell in range(start, stop):
            first += design.values[cell] * vectors[design.columns[cell], 0]
            second += design.values[cell] * vectors[design.columns[cell], 1]
        fitted[at, 0], fitted[at, 1] = first, second
        first, second = first * trust[at], second * trust[at]
        for cell in range(start, stop):
            out[design.columns[cell], 0] += design.values[cell] * first
            out[design.columns[cell], 1] += design.values[cell] * second


@compiled
def _descend(
    design: Design, rows: Array, trust: Array, penalties: Array, sums: Array, solved: Array, steps: int
) -> Array:
    """Improve `solved` in place by preconditioned conjugate gradients; return the fitted values."""
    product, fitted, moved = np.empty_like(solved), np.empty((len(rows), 2)), np.empty((len(rows), 2))
    _apply(design, rows, trust, penalties, solved, product, fitted)
    diagonal = sums[:, 2] + penalties
    left, direction, sizes = np.empty_like(solved), np.zeros_like(solved), np.ones(2)
    for column in range(len(solved)):
        left[column, 0], left[column, 1] = sums[column, 0] - product[column, 0], sums[column, 1] - product[column, 1]
    for _ in range(steps):
        for side in range(2):
            size = 1e-300
            for column in range(len(solved)):
                size += left[column, side] ** 2 / diagonal[column]
            kept, sizes[side] = size / sizes[side], size
            for column in range(len(solved)):
                direction[column, side] = left[column, side] / diagonal[column] + kept * direction[column, side]
        _apply(design, rows, trust, penalties, direction, product, moved)
        for side in range(2):
            curvature = 1e-300
            for column in range(len(solved)):
                curvature += direction[column, side] * product[column, side]
            step = sizes[side] / curvature
            for column in range(len(solved)):
                solved[column, side] += step * direction[column, side]
                left[column, side] -= step * product[column, side]
            for at in range(len(rows)):
                fitted[at, side] += step * moved[at, side]
    return fitted
