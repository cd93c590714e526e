"""A robust ridge regression that learns from the data how hard to shrink each block of its columns."""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_fastmath, compiled_inline
from features.estimate.tokens import Design
from features.items import Array

ROUNDS = 6  # of re-estimating the penalties and the weights of the sales
STEPS = 12  # of conjugate gradients in a round; each round starts from the last, so few are needed
TAILS = 5.0  # degrees of freedom of the errors: a junk price gets almost no weight
BANDS = 8  # of the fitted price, each with its own noise
SAMPLE = 25_000  # sales are enough to set the penalties; only the last two rounds read them all
SEED = 0x51635EED  # not a seed that synthetic sales are likely to share, or the signs would follow them


class Ridge(NamedTuple):
    intercept: float
    weights: Array
    variances: Array  # of each weight, as a variance, taking the others as known
    prior_variances: Array  # the variance of each block's weights: the doubt about a token never seen
    noise: Array  # the noise in each row's price band, beside the usual


def fit_ridge(design: Design, targets: Array) -> Ridge:
    """Rows whose target is NaN take no part.

    The penalties follow MacKay's evidence updates. The number of weights that the data determine in each block is
    estimated by fitting random signs beside the targets: the targets are the real part of `solved`, and the signs the
    imaginary part.
    """
    rng = np.random.default_rng(SEED)
    priced = np.flatnonzero(~np.isnan(targets))
    low, mean, high = np.quantile(targets[priced], [0.005, 0.5, 0.995])
    sample = np.sort(rng.permutation(priced)[:SAMPLE])
    signs, trust, spreads = rng.choice([-1.0, 1.0], len(targets)), np.ones(len(targets)), np.ones(len(targets))
    penalties, solved = np.ones(design.blocks.max() + 1), np.zeros(len(design.tokens), np.complex128)
    wanted = np.clip(targets, low, high) - mean  # until junk prices have lost their weight
    for left in reversed(range(ROUNDS)):
        rows = sample if left > 1 else priced
        weights = trust[rows]
        both = np.c_[wanted[rows] * weights, signs[rows] * np.sqrt(weights)]
        sums = _gather(design, rows, both, weights)
        each = penalties[design.blocks]
        found = _descend(design, rows, weights, each, sums, solved, STEPS * (1 if left else 2))
        fitted, echoed = found.real, found.imag
        determined = np.maximum(np.bincount(design.blocks, sums[:, 1] * solved.imag), 1.0)
        freedom = max(len(rows) - determined.sum(), len(rows) / 10)
        noise = max(weights @ (wanted[rows] - fitted) ** 2 / freedom, 1e-8)
        if left:
            asked = noise * determined / (np.bincount(design.blocks, solved.real**2) + 1e-12)
            penalties = np.clip(asked, np.maximum(penalties / 5, 0.01), penalties * 5)
            wanted = targets - mean
            bands = _noise_by_band(
                fitted, np.minimum(np.abs(wanted[rows] - fitted), 4 * np.sqrt(noise)), echoed * both[:, 1]
            )
            everyone = fitted_values(design, solved.real.copy())
            spreads = np.interp(everyone, *bands)
            trust = 1 / (TAILS * spreads + (wanted - everyone) ** 2 / noise)
            trust /= trust[priced].mean()
    return Ridge(mean, solved.real * (sums[:, 2] > 0), noise / (sums[:, 2] + each), noise / penalties, spreads)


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


@compiled_fastmath
def _apply(design: Design, rows: Array, trust: Array, vectors: Array, out: Array, fitted: Array) -> None:
    """Add the weighted data's normal matrix times two vectors to `out`, in one pass."""
    ends, columns, values = design.ends, design.columns, design.values
    for at in range(len(rows)):
        start, stop = np.uint64(ends[rows[at]]), np.uint64(ends[rows[at] + 1])
        first = second = 0.0
        for cell in range(start, stop):
            value, pair = values[cell], vectors[columns[cell]]
            first, second = first + value * pair.real, second + value * pair.imag
        fitted[at] = complex(first, second)
        first, second = first * trust[at], second * trust[at]
        for cell in range(start, stop):
            out[columns[cell]] += complex(values[cell] * first, values[cell] * second)


@compiled_inline
def _times(one: complex, other: complex) -> complex:
    return complex(one.real * other.real, one.imag * other.imag)


@compiled_inline
def _over(one: complex, other: complex) -> complex:
    return complex(one.real / (other.real + 1e-300), one.imag / (other.imag + 1e-300))


@compiled_fastmath
def _descend(
    design: Design, rows: Array, trust: Array, penalties: Array, sums: Array, solved: Array, steps: int
) -> Array:
    """Improve both sides of `solved` in place by preconditioned conjugate gradients; return the fitted values."""
    product, fitted, moved = penalties * solved, np.empty(len(rows), np.complex128), np.empty(len(rows), np.complex128)
    _apply(design, rows, trust, solved, product, fitted)
    ease = 1 / (sums[:, 2] + penalties)
    left, direction = sums[:, 0] + 1j * sums[:, 1] - product, np.zeros_like(solved)
    size = 1 + 1j
    for _ in range(steps):
        before, size, curvature = size, 0j, 0j
        for column in range(len(solved)):
            size += _times(left[column], left[column]) * ease[column]
        kept = _over(size, before)
        for column in range(len(solved)):
            direction[column] = left[column] * ease[column] + _times(kept, direction[column])
            product[column] = direction[column] * penalties[column]
        _apply(design, rows, trust, direction, product, moved)
        for column in range(len(solved)):
            curvature += _times(direction[column], product[column])
        step = _over(size, curvature)
        for column in range(len(solved)):
            solved[column] += _times(step, direction[column])
            left[column] -= _times(step, product[column])
        for at in range(len(rows)):
            fitted[at] += _times(step, moved[at])
    return fitted
