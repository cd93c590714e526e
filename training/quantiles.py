"""Fits the stages of `pricing.quantiles` in turn, each on the out-of-fold errors of those before it (stacking)."""

from typing import NamedTuple

import numpy as np

from features.estimate.model import OUTPUTS, STANDARD_ERROR, TEXT_EFFECT
from features.items import Array
from features.pipeline import State
from pricing.quantiles import LACKING, LEVEL, PLAIN, PREMIUM, PRICE, Blend, Quantiles, assemble, start_and_tilts
from pricing.scores import LEVELS, LOWER, Q50, UPPER
from pricing.seen import SeenGroups
from pricing.tilt import STEEPEST, tilt_ranges, untilted_errors
from training.boosting import Boosted, Examples, Objective, cross_fit
from training.calibration import calibrate
from training.rows import TrainingRows
from training.splits import random_folds

TREE_FOLDS = 2  # four were no more accurate
SYNTHETIC_WEIGHT = 0.4  # of all the synthetic rows beside all the real ones, so that whole items come first
HUBER_DELTA = 3.0  # in typical errors: two deviations of a normal, past which a price counts as an outlier
JUNK = 0.005  # the share of prices at either end whose errors are clipped
BLEND_PRIOR = 0.25  # the usual size of a weight; without it, like features that barely vary get large opposite ones
BLEND_ROUNDS = 3  # of reweighting: the weights are few, and settle at once
TILT_SHRINKAGE, TILT_STEPS = 0.5, 4  # a prior of about 1.4 on a tilt's slope; Newton's steps settle in a few

# The centre's trees correct a start that is already good, so they are few and strongly regularised. Other
# settings were tried and gave no useful gain.
CENTRE = {
    "objective": "huber",
    "metric": "l1",
    "learning_rate": 0.1,
    "num_iterations": 300,
    "num_leaves": 48,
    "max_depth": 8,
    "min_data_in_leaf": 30,
    "lambda_l2": 10.0,
    "feature_fraction": 0.5,
    "max_bin": 127,
    "cat_smooth": 30,
    "cat_l2": 30,
}
# The size of an error is positive and skewed, hence the gamma loss. It is noisier than the price, hence smaller trees.
SCALE = CENTRE | {
    "objective": "gamma",
    "metric": "gamma",
    "learning_rate": 0.12,
    "num_iterations": 120,
    "num_leaves": 32,
    "feature_fraction": 0.7,
    "max_bin": 63,
}
# A leaf needs 150 rows to have 15 in a tail.
SHAPE = SCALE | {
    "objective": "quantile",
    "metric": "quantile",
    "num_iterations": 60,
    "num_leaves": 8,
    "max_depth": 4,
    "min_data_in_leaf": 150,
}


class Stages(NamedTuple):
    """The trees in LightGBM's own form, which knows their gains."""

    centre: Boosted
    scale: Boosted
    q10: Boosted
    q50: Boosted
    q90: Boosted


class FittedQuantiles(NamedTuple):
    quantiles: Quantiles
    out_of_fold: Array  # (rows, 3) each training row's log range, as if it were new
    stages: Stages


def fit_quantiles(
    state: State, seen: SeenGroups, rows: TrainingRows, log_prices: Array, weights: Array, seed: int
) -> FittedQuantiles:
    """The arrays are (rows,), and the weights are those of `features.bursts`."""
    blend = _fit_blend(state, rows, log_prices, weights[rows.is_real])
    inputs = blend.tree_inputs(rows.matrix, rows.lookup)
    directions, is_ordered = _directions(state, inputs.shape[1])
    inputs[:, is_ordered & (directions == 0)] = 0  # the trees see such a column through its effect alone
    categorical = [state.slices[name].start for name, feature in state.spec.features.items() if feature.is_categorical]
    clusters, cluster_of = np.unique(rows.clusters, return_inverse=True)
    rng = np.random.default_rng([seed, len(clusters)])

    def examples(weights: Array) -> Examples:
        """Each stage has folds of its own: what one fold teaches shows up reversed in the other's errors."""
        return Examples(inputs, weights, random_folds(len(clusters), TREE_FOLDS, rng)[cluster_of], categorical)

    effects = _effects(state)
    start, _ = start_and_tilts(inputs, effects, np.zeros((len(effects), 2)))
    residuals, effect_values = log_prices - start, inputs[:, effects]
    typical = _typical_error(residuals[rows.is_real])
    real_first = weights * np.where(rows.is_real, 1.0, min(1.0, SYNTHETIC_WEIGHT / (1 / rows.is_real.mean() - 1)))
    parameters = CENTRE | {"seed": seed, "alpha": HUBER_DELTA * typical, "monotone_constraints": directions.tolist()}
    clipped = np.clip(residuals, *np.quantile(residuals, [JUNK, 1 - JUNK]))
    shown = examples(real_first)._replace(inputs=_for_the_centre(state, seen, inputs))
    (centre,) = cross_fit(shown, Objective(parameters, clipped))

    # LightGBM cannot constrain a quantile's trees, so the later stages are not shown what has to stay in order.
    centres, is_monotone = start + centre.out_of_fold, bool(is_ordered.any())
    inputs[:, is_ordered] = 0
    inputs[:, LEVEL] = levels = inputs[:, LEVEL].copy() if is_monotone else centres
    errors = log_prices - centres
    # The gamma loss needs sizes above zero, and one near it would outweigh the rest.
    sizes = np.clip(np.abs(errors), typical / 20, max(np.quantile(np.abs(errors), 1 - 2 * JUNK), typical / 10))
    (scale,) = cross_fit(examples(weights), Objective(SCALE | {"seed": seed}, sizes))

    relative = np.copysign(sizes, errors) / np.exp(scale.out_of_fold)
    slopes = _fit_tilts(effect_values[rows.is_real], relative[rows.is_real])
    tilts = effect_values @ slopes
    scaled = untilted_errors(errors, tilts) / np.exp(scale.out_of_fold)
    objectives = [Objective(SHAPE | {"seed": seed, "alpha": level}, scaled) for level in LEVELS.tolist()]
    stages = Stages(centre, scale, *cross_fit(examples(weights), *objectives))

    ranges = assemble(
        centres, scale.out_of_fold, *(shape.out_of_fold for shape in (stages.q10, stages.q50, stages.q90))
    )
    untilted = ranges[:, Q50] + untilted_errors(log_prices - ranges[:, Q50], tilts)
    counts = rows.is_real & (rng.random(len(weights)) < weights)  # a quantile takes no weights, so bursts are thinned
    calibration = calibrate(ranges, levels, untilted, rows.lookup, counts, len(seen.hashes))
    forests = {name: stage.forest for name, stage in stages._asdict().items()}
    quantiles = Quantiles(
        blend, calibration=calibration, monotone=is_monotone, effects=effects, tilts=slopes, **forests
    )
    return FittedQuantiles(quantiles, tilt_ranges(calibration.apply(ranges, levels, rows.lookup), tilts), stages)


def _for_the_centre(state: State, seen: SeenGroups, inputs: Array) -> Array:
    """Without the estimate's doubt, or whether there is text and what it adds: any word at all would move the price."""
    inputs = inputs.copy()
    if texts := [at for at, name in enumerate(seen.columns) if state.spec.columns[name].type == "text"]:
        inputs[:, [LACKING, *(state.width + at for at in texts)]] = 0
    for name in (name for name, feature in state.spec.features.items() if feature.family == "estimate"):
        inputs[:, state.slices[name].start + np.array([STANDARD_ERROR, TEXT_EFFECT])] = 0
    return inputs


def _effects(state: State) -> Array:
    if state.spec.estimate is None:
        return np.zeros(0, np.int64)
    columns = state.slices[state.spec.estimate]
    return np.arange(columns.start + OUTPUTS, columns.stop)


def _directions(state: State, inputs: int) -> tuple[Array, Array]:
    """(inputs,) twice: 1 or -1 where the price may only rise or fall; and a mask of those of ordered columns."""
    spec, directions, is_ordered = state.spec, np.zeros(inputs, int), np.zeros(inputs, bool)
    kept = {name: order.direction for name, order in spec.orders.items()}
    for name, feature in reversed(spec.features.items()):  # so that the first estimate has the last word
        kept |= (own := feature.ordered(state.learned[name], spec.fields))
        places = slice(state.slices[name].stop - len(own), state.slices[name].stop)
        directions[places], is_ordered[places] = 1, True
    for name, feature in spec.features.items():
        if feature.direction and feature.sources[0] in kept:
            directions[state.slices[name]] = feature.direction * kept[feature.sources[0]]
            is_ordered[state.slices[name]] = True
    return directions, is_ordered


def _fit_tilts(effects: Array, scaled_errors: Array) -> Array:
    """(ordered columns, 2) a gamma regression of the errors on either side. `effects` is (rows, ordered columns)."""
    slopes = np.zeros((effects.shape[1] + 1, 2))
    for tail, is_own in ((LOWER, scaled_errors < 0), (UPPER, scaled_errors > 0)):
        design, sizes = np.c_[np.ones(is_own.sum()), effects[is_own]], np.abs(scaled_errors[is_own])
        hessian = design.T @ design + TILT_SHRINKAGE * np.eye(len(slopes))
        for _ in range(TILT_STEPS):
            gradient = design.T @ (sizes / np.exp(design @ slopes[:, tail]) - 1) - TILT_SHRINKAGE * slopes[:, tail]
            slopes[:, tail] = np.clip(slopes[:, tail] + np.linalg.solve(hessian, gradient), -STEEPEST, STEEPEST)
    return slopes[1:]


def _typical_error(errors: Array) -> float:
    """The median absolute deviation, kept above zero in a market where most items sell at one price."""
    return float(max(np.median(np.abs(errors - np.median(errors))), np.mean(np.abs(errors)) / 10, 1e-4))


def _fit_blend(state: State, rows: TrainingRows, log_prices: Array, real_weights: Array) -> Blend:
    """A ridge regression with Huber's loss, by iteratively reweighted least squares."""
    roles = np.full(state.width, PLAIN)
    for name, feature in state.spec.features.items():
        role = PRICE if feature.is_price else PREMIUM if feature.is_premium else PLAIN
        roles[state.slices[name]][: feature.price_columns] = role
    estimate = state.slices[state.spec.estimate].start if state.spec.estimate else -1
    median, weights, used = float(np.median(log_prices)), np.zeros(state.width), np.flatnonzero(roles != PLAIN)
    inputs = Blend(roles, weights, estimate, median).tree_inputs(rows.matrix, rows.lookup)[rows.is_real]
    premiums, residuals = np.nan_to_num(inputs[:, used]), log_prices[rows.is_real] - inputs[:, LEVEL]
    residuals -= inputs[:, _effects(state)].sum(axis=1)
    for _ in range(BLEND_ROUNDS if len(used) else 0):
        errors = residuals - premiums @ weights[used]
        weighted = premiums.T * real_weights / np.maximum(np.abs(errors), HUBER_DELTA / 2 * _typical_error(errors))
        normal = weighted @ premiums
        penalty = HUBER_DELTA / 2 * _typical_error(errors) / BLEND_PRIOR**2 * np.eye(len(used))
        weights[used] = np.linalg.solve(normal + penalty, weighted @ residuals)
    return Blend(roles, weights, estimate, median)
