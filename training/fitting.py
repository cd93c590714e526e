"""One fit: from a spec and sales to a model."""

from collections.abc import Callable

import numpy as np

from features.errors import BadInput
from features.items import Array, Sales
from features.kinds.estimate import PRICES, Regression
from features.pipeline import State
from features.spec import Spec
from monitoring.snapshot import take_snapshot
from pricing.model import Model
from pricing.pool import Pool
from pricing.quantiles import LEVELS, PLAIN, PREMIUM, PRICE, Blend, Quantiles, assemble
from pricing.seen import Experience
from training.boosting import Boosted, Examples, cross_fit, flatten
from training.calibration import calibrate
from training.card import describe
from training.filter_tuning import learn_drift
from training.rows import Rehearsal, rehearse

Progress = Callable[[str, float], None]

FEWEST_SALES = 50  # five in each tail: with fewer, no 80% range can be checked
MOST_COMPARABLES = 100_000
TREE_FOLDS = 2  # four were no more accurate
MADE_UP_WEIGHT = 0.4  # of all the rows with gaps made in them, beside all the real sales
KNEE = 3.0  # of the Huber loss, in typical errors
BLEND_SHRINKAGE = 5.0  # as if this many more sales had said that a weight is zero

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
SCALE = CENTRE | {
    "objective": "gamma",
    "metric": "gamma",
    "learning_rate": 0.12,
    "num_iterations": 120,
    "num_leaves": 32,
    "max_depth": 8,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.7,
    "max_bin": 63,
}
SHAPE = SCALE | {
    "objective": "quantile",
    "metric": "quantile",
    "num_iterations": 60,
    "num_leaves": 8,
    "max_depth": 4,
    "min_data_in_leaf": 150,
}


def fit_model(spec: Spec, sales: Sales, seed: int = 0, progress: Progress | None = None) -> Model:
    return fit_in_full(spec, sales, seed, progress)[0]


def fit_in_full(
    spec: Spec, sales: Sales, seed: int = 0, progress: Progress | None = None
) -> tuple[Model, Rehearsal, dict[str, Boosted]]:
    """The model, with the rows that its trees were fitted on and LightGBM's own form of them."""
    report = progress or (lambda step, share: None)
    require_enough(len(sales), FEWEST_SALES)
    report("Fitting features", 0.0)
    state, experience, rehearsal = rehearse(spec, sales, seed)
    report("Fitting trees", 0.4)
    quantiles, unseen, boosted = fit_quantiles(state, experience, rehearsal, np.log(sales.prices[rehearsal.rows]), seed)
    report("Learning how the market moves", 0.85)
    drift = learn_drift(sales, experience, quantiles, rehearsal)

    report("Taking the snapshot", 0.95)
    order = np.flatnonzero(rehearsal.real)[np.argsort(rehearsal.rows[rehearsal.real])]
    snapshot = take_snapshot(
        state, sales.items.take(rehearsal.rows[order]), rehearsal.matrix[order], np.exp(unseen[order]), sales.items
    )
    levels = np.log(sales.prices)  # an older sale that the trees did not need stands at its own price
    levels[rehearsal.rows[order]] = unseen[order, 1]
    kept = np.sort(np.argsort(sales.days, kind="stable")[-MOST_COMPARABLES:])
    pool = Pool.of(spec, experience, sales.take(kept), levels[kept])
    card = describe(state, sales, boosted, seed)
    return Model(state, experience, quantiles, drift, pool, snapshot, card, int(sales.ids.max())), rehearsal, boosted


def require_enough(count: int, needed: int) -> None:
    if count < needed:
        raise BadInput(f"There are {count} sales, and at least {needed} are needed to calibrate a range. Import more.")


def fit_quantiles(
    state: State, experience: Experience, rehearsal: Rehearsal, prices: Array, seed: int
) -> tuple[Quantiles, Array, dict[str, Boosted]]:
    """The fitted stages, each row's log quantiles as if it were new, and LightGBM's own models."""
    blend = _fit_blend(state, rehearsal, prices)
    inputs = blend(rehearsal.matrix, rehearsal.recall.gaps)
    directions, categorical = np.zeros(inputs.shape[1], int), []
    for name, feature in state.spec.features.items():
        effect = state.spec.columns[feature.sources[0]].effect if feature.direction else None
        directions[state.slices[name]] = feature.direction * {"increasing": 1, "decreasing": -1, None: 0}[effect]
        categorical += [state.slices[name].start] * feature.is_categorical
    units, members = np.unique(rehearsal.units, return_inverse=True)
    # Each stage has folds of its own: what one fold teaches shows up reversed in the other's errors.
    rng = np.random.default_rng([seed, len(units)])
    folds, scale_folds, shape_folds = ((rng.permutation(len(units)) % TREE_FOLDS)[members] for _ in range(3))
    examples = Examples(
        inputs,
        np.where(rehearsal.real, 1.0, min(1.0, MADE_UP_WEIGHT / (1 / rehearsal.real.mean() - 1))),
        folds,
        categorical,
    )

    start, left = inputs[:, -1].copy(), prices - inputs[:, -1]
    typical = _typical(left[rehearsal.real])
    rules = {"seed": seed, "alpha": KNEE * typical, "monotone_constraints": directions.tolist()}
    (centre,) = cross_fit(examples, [(CENTRE | rules, np.clip(left, *np.quantile(left, [0.005, 0.995])))])

    middle = start + centre.unseen
    errors = prices - middle
    inputs[:, directions != 0] = 0
    inputs[:, -1] = start if directions.any() else middle
    examples = examples._replace(weights=np.ones(len(inputs)), folds=scale_folds)
    sizes = np.clip(np.abs(errors), typical / 20, max(np.quantile(np.abs(errors), 0.99), typical / 10))
    (scale,) = cross_fit(examples, [(SCALE | {"seed": seed}, sizes)])
    relative = errors / np.exp(scale.unseen)
    shapes = cross_fit(
        examples._replace(folds=shape_folds),
        [(SHAPE | {"seed": seed, "alpha": level}, relative) for level in LEVELS.tolist()],
    )

    raw = assemble(middle, scale.unseen, *(shape.unseen for shape in shapes))
    levels = inputs[:, -1].copy()
    calibration = calibrate(raw, levels, prices, rehearsal.recall, rehearsal.real, experience)
    boosted = dict(zip(("centre", "scale", "q10", "q50", "q90"), (centre, scale, *shapes), strict=True))
    forests = {name: flatten(stage.booster) for name, stage in boosted.items()}
    quantiles = Quantiles(blend, calibration=calibration, monotone=bool(directions.any()), **forests)
    return quantiles, calibration(raw, levels, rehearsal.recall), boosted


def _typical(errors: Array) -> float:
    return float(max(np.median(np.abs(errors - np.median(errors))), np.mean(np.abs(errors)) / 10, 1e-4))


def _fit_blend(state: State, rehearsal: Rehearsal, prices: Array) -> Blend:
    """By least squares in which far-off prices count less."""
    roles = np.full(state.width, PLAIN)
    for name, feature in state.spec.features.items():
        roles[state.slices[name].start] = PRICE if feature.is_price else PREMIUM if feature.is_premium else PLAIN
        if isinstance(feature, Regression):
            roles[state.slices[name]][:PRICES] = PRICE
    anchor = state.slices[state.estimate].start if state.estimate else -1
    blend = Blend(roles, np.zeros(state.width), anchor, float(np.median(prices)))
    inputs = blend(rehearsal.matrix, rehearsal.recall.gaps)[rehearsal.real]
    used = np.flatnonzero(roles != PLAIN)
    offers, left = np.nan_to_num(inputs[:, used]), prices[rehearsal.real] - inputs[:, -1]
    for _ in range(3 if len(used) else 0):
        errors = left - offers @ blend.weights[used]
        weighted = offers.T / np.maximum(np.abs(errors), KNEE / 2 * _typical(errors))
        normal = weighted @ offers
        blend.weights[used] = np.linalg.solve(
            normal + BLEND_SHRINKAGE * np.diag(np.diag(normal) / len(left) + 1e-6), weighted @ left
        )
    return blend
