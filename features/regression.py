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
SIGNS_SEED = 0x51635EED  # not a seed that synthetic sales are likely to share, or the signs would follow them
import os
HP=float(os.environ.get('X_HP',1));HET=float(os.environ.get('X_HET',.5))
ROUNDS=int(os.environ.get("X_ROUNDS",ROUNDS));STEPS=int(os.environ.get("X_STEPS",STEPS));TAILS=float(os.environ.get("X_TAILS",TAILS))


class Solution(NamedTuple):
    mean: float
    weights: Array
    doubts: Array  # of each weight, as a variance, taking the others as known
    priors: Array  # the variance of each block's weights: the doubt about a token never seen


def solve(design: Design, targets: Array) -> Solution:
    """Rows whose target is NaN take no part.

    The penalties follow MacKay's evidence updates. The number of weights that the data determine in each block is
    estimated by fitting random signs beside the targets.
    """
    rows = np.flatnonzero(~np.isnan(targets))
    low, mean, high = np.quantile(targets[rows], [0.005, 0.5, 0.995])
    exact = targets[rows] - mean
    wanted = np.clip(exact, low - mean, high - mean)
    signs = np.random.default_rng(SIGNS_SEED).choice([-1.0, 1.0], len(rows))
    penalties = np.ones(design.blocks.max() + 1)
    trust, solved = np.ones(len(rows)), np.zeros((len(design.tokens), 2))
    for left in reversed(range(ROUNDS)):
        both = np.c_[wanted * trust, signs * np.sqrt(trust)]
        sums = _gather(design, rows, both, trust)
        diagonal = sums[:, 2] + penalties[design.blocks]
        fitted, echoed = _descend(design, rows, trust, penalties[design.blocks], diagonal, sums, solved, STEPS * (1 if left else 2)).T
        determined = np.maximum(np.bincount(design.blocks, sums[:, 1] * solved[:, 1]), 1.0)
        errors = exact - fitted
        noise = max((trust * (wanted - fitted) ** 2).sum() / max(len(rows) - determined.sum(), len(rows) / 10), 1e-8)
        if left:
            sizes = np.bincount(design.blocks, solved[:, 0] ** 2)
            penalties = np.clip(noise * determined / (sizes + 1e-12), np.maximum(penalties / 5, 0.01), penalties * 5)
            trust, wanted = _trust(fitted, errors, echoed * both[:, 1], noise), exact
    return Solution(mean, solved[:, 0] * (sums[:, 2] > 0), noise / diagonal, noise / penalties)


def _trust(fitted: Array, errors: Array, leverage: Array, noise: float) -> Array:
    """Less weight for sales in noisy price bands, and for those far from their fit."""
    order = np.argsort(fitted)
    bands = np.array_split(order, min(BANDS, max(1, len(order) // 200)))
    # A band that is trusted more is fitted more closely, which must not pass for less noise.
    typical = np.array([np.mean(np.minimum(np.abs(errors[band]), 4 * np.sqrt(noise))) / max(1 - leverage[band].mean(), 0.05) ** HP for band in bands]) + 1e-6
    typical = typical ** HET
    spread = np.interp(fitted, [np.median(fitted[band]) for band in bands], np.clip(typical / np.median(typical), 0.3, 3))
    trust = 1 / (TAILS * spread**2 + errors**2 / noise)
    return np.asarray(trust / trust.mean())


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
def _apply(design: Design, rows: Array, trust: Array, penalties: Array, vectors: Array, out: Array, fitted: Array) -> None:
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
    design: Design, rows: Array, trust: Array, penalties: Array, diagonal: Array, sums: Array, solved: Array, steps: int
) -> Array:
    """Improve `solved` in place by preconditioned conjugate gradients; return the fitted values."""
    product, fitted, moved = np.empty_like(solved), np.empty((len(rows), 2)), np.empty((len(rows), 2))
    _apply(design, rows, trust, penalties, solved, product, fitted)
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
