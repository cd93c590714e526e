"""A robust ridge regression that learns from the data how hard to shrink each block of its columns.

With design X, sample weights S and penalties P, the weights solve (XᵀSX + P) w = XᵀSy, by preconditioned conjugate
gradients. Between solves, both S and P are estimated again:

- S, by iteratively reweighted least squares for Student's t errors, whose scale may differ between price bands. A junk
  price ends with almost no weight.
- P, by MacKay's evidence updates: a block's penalty is noise × (weights that the data determine) / Σ w². That count is
  a trace, estimated as Hutchinson does, by fitting random signs (the probe) in place of y.

So a brand with many sales and a word with few are each shrunk as far as their own block deserves, with nothing to tune.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_fastmath
from features.estimate.tokens import Design
from features.groups import mix
from features.items import Array

ROUNDS = 6  # of estimating again; a penalty may move by MOST_CHANGE in each, which reaches any useful value
MOST_CHANGE, LEAST_PENALTY = 5, 0.01  # the probe is noisy, so a penalty moves in steps and never quite vanishes
STEPS = 12  # of conjugate gradients in a round; each starts from the last, so few are needed
LAST_STEPS = 72  # with fewer, what is left unsolved would change with every sale, and move the prices
SAMPLE, FULL_ROUNDS = 25_000, 2  # so many sales are enough to set the penalties; only the last rounds read them all
DEGREES_OF_FREEDOM = 5.0  # of the errors: a price ten deviations off counts as a twentieth of a sale
JUNK = 0.005  # the share of prices at either end that the first round clips, before they have lost their weight
MOST_BANDS, SALES_A_BAND = 8, 200  # of the fitted price; 200 errors tell a band's noise to about 5%
NOISE_RATIOS = (0.1, 10)  # bounds on a band's noise over the usual, so that a band of equal prices is not all-important


class Ridge(NamedTuple):
    intercept: float
    weights: Array  # (columns,) 0 for a column that no priced item has
    variances: Array  # (columns,) of each weight, taking the others as known
    prior_variances: Array  # (blocks,) of each block's weights: the variance for a token never seen
    noise: Array  # (items,) that of each item's price band, over the usual
    usual_noise: float  # a variance of log price


class NormalEquations:
    """(XᵀSX + P) w = b, over some of the design's rows."""

    def __init__(self, design: Design, rows: Array, sample_weight: Array, penalties: Array) -> None:
        """`sample_weight` is (rows,) and `penalties` (columns,)."""
        self._design, self._rows, self._sample_weight, self._penalties = design, rows, sample_weight, penalties
        self.data_diagonal = _transposed_product(design, rows, sample_weight, 2)

    def right_side(self, values: Array) -> Array:
        """(columns,) Xᵀ times `values` (rows,)."""
        return _transposed_product(self._design, self._rows, values, 1)

    def solve(self, right_side: Array, start: Array, steps: int) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg  # slow to import, and not needed to serve

        def product(weights: Array) -> Array:
            return _normal_product(self._design, self._rows, self._sample_weight, self._penalties, weights)

        shape, inverse_diagonal = (len(start), len(start)), 1 / (self.data_diagonal + self._penalties)
        matrix: LinearOperator[np.float64] = LinearOperator(shape, product, dtype=np.float64)
        preconditioner: LinearOperator[np.float64] = LinearOperator(shape, inverse_diagonal.__mul__, dtype=np.float64)
        return np.asarray(cg(matrix, right_side, start, rtol=1e-10, maxiter=steps, M=preconditioner)[0])


def fit_ridge(design: Design, targets: Array, evidence: Array) -> Ridge:
    """The arrays are (items,). Those whose target is NaN take no part, and the others count by their `evidence`."""
    priced = np.flatnonzero(~np.isnan(targets))
    low, intercept, high = np.quantile(targets[priced], [JUNK, 0.5, 1 - JUNK])
    draws = _draws(design, targets)
    sample, signs = np.sort(priced[np.argsort(draws[priced])[:SAMPLE]]), (draws & 2) - 1.0
    sample_weight, band_noise, penalties = (
        evidence / evidence[priced].mean(),
        np.ones(len(targets)),
        np.ones(design.blocks.max() + 1),
    )
    weights, probe_weights = np.zeros((2, len(design.tokens)))
    centred = np.clip(targets, low, high) - intercept
    for rounds_left in reversed(range(ROUNDS)):
        rows, steps = sample if rounds_left >= FULL_ROUNDS else priced, STEPS if rounds_left else LAST_STEPS
        equations = NormalEquations(design, rows, sample_weight[rows], penalties[design.blocks])
        weights = equations.solve(equations.right_side(centred[rows] * sample_weight[rows]), weights, steps)
        fitted = fitted_values(design, weights)
        probe = signs[rows] * np.sqrt(sample_weight[rows])
        probe_side = equations.right_side(probe)
        probe_weights = equations.solve(probe_side, probe_weights, steps)
        determined = np.maximum(np.bincount(design.blocks, probe_side * probe_weights), 1.0)  # (blocks,)
        freedom = max(len(rows) - determined.sum(), len(rows) / 10)  # a fit with a weight for each sale has some left
        noise = max(sample_weight[rows] @ (centred - fitted)[rows] ** 2 / freedom, 1e-8)
        if rounds_left:
            wanted = noise * determined / (np.bincount(design.blocks, weights**2) + 1e-12)
            penalties = np.clip(wanted, np.maximum(penalties / MOST_CHANGE, LEAST_PENALTY), penalties * MOST_CHANGE)
            centred, leverage = targets - intercept, fitted_values(design, probe_weights)[rows] * probe
            sizes = np.minimum(np.abs(centred - fitted)[rows], 4 * np.sqrt(noise))  # junk is no band's noise
            band_noise = np.interp(fitted, *_noise_by_band(fitted[rows], sizes, leverage))
            sample_weight = evidence / (DEGREES_OF_FREEDOM * band_noise + (centred - fitted) ** 2 / noise)
            sample_weight /= sample_weight[priced].mean()
    return Ridge(
        intercept=intercept,
        weights=weights * (equations.data_diagonal > 0),
        variances=noise / (equations.data_diagonal + penalties[design.blocks]),
        prior_variances=noise / penalties,
        noise=band_noise,
        usual_noise=float(noise),
    )


def _noise_by_band(fitted: Array, error_sizes: Array, leverage: Array) -> tuple[Array, Array]:
    """(bands,) the middle of each band of fitted price, and its noise over the usual. The arguments are (rows,)."""
    bands = np.array_split(np.argsort(fitted), min(MOST_BANDS, max(1, len(fitted) // SALES_A_BAND)))
    # A band with more weight is fitted more closely, which must not pass for less noise.
    typical = np.array([error_sizes[band].mean() / max(1 - leverage[band].mean(), 0.05) for band in bands]) + 1e-6
    middles = np.array([fitted[band[len(band) // 2]] for band in bands])
    return middles, np.clip(typical / np.median(typical), *NOISE_RATIOS)


@compiled
def _draws(design: Design, targets: Array) -> Array:
    """(items,) random bits that are a hash of each sale, so that other sales coming or going do not change them."""
    draws = targets.view(np.int64).copy()
    for item in range(len(draws)):
        for entry in range(design.ends[item], design.ends[item + 1]):
            draws[item] = mix(draws[item], design.tokens[design.columns[entry]])
    return draws


# The products read the design in place: SciPy's sparse arrays would copy each fold's rows, past training's memory aim.


@compiled
def fitted_values(design: Design, weights: Array) -> Array:
    """(items,) X times `weights` (columns,)."""
    fitted = np.zeros(len(design.ends) - 1)
    for item in range(len(fitted)):
        for entry in range(np.uint64(design.ends[item]), np.uint64(design.ends[item + 1])):
            fitted[item] += design.values[entry] * weights[design.columns[entry]]
    return fitted


@compiled
def _transposed_product(design: Design, rows: Array, values: Array, power: int) -> Array:
    """(columns,) with the design's entries raised to the power 1 or 2."""
    sums = np.zeros(len(design.tokens))
    for at in range(len(rows)):
        for entry in range(np.uint64(design.ends[rows[at]]), np.uint64(design.ends[rows[at] + 1])):
            value = design.values[entry]
            sums[design.columns[entry]] += (value if power == 1 else value * value) * values[at]
    return sums


@compiled_fastmath
def _normal_product(design: Design, rows: Array, sample_weight: Array, penalties: Array, weights: Array) -> Array:
    """(columns,) (XᵀSX + P) times `weights`, in one pass over X."""
    ends, columns, values, product = design.ends, design.columns, design.values, penalties * weights
    for at in range(len(rows)):
        start, stop, fitted = np.uint64(ends[rows[at]]), np.uint64(ends[rows[at] + 1]), 0.0
        for entry in range(start, stop):
            fitted += values[entry] * weights[columns[entry]]
        fitted *= sample_weight[at]
        for entry in range(start, stop):
            product[columns[entry]] += values[entry] * fitted
    return product
