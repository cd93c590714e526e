"""What LightGBM says of each feature: gain, splits and SHAP values."""

import numpy as np

from features.items import Array
from pricing.model import Model
from pricing.quantiles import PRICE
from pricing.seen import Recall
from training.boosting import Boosted

QUANTILES = ("q10", "q50", "q90")


def gains_and_splits(model: Model, boosted: dict[str, Boosted]) -> tuple[Array, Array]:
    """For each feature and quantile, its share of the gain and its number of splits.

    A quantile is centre + scale × shape, and each stage counts gain in a unit of its own. So a stage's shares are
    weighted by the variance that the stage gives the quantile.
    """
    scales, owners = np.exp(boosted["scale"].unseen), _owners(model, boosted)
    gains, splits = np.zeros((2, len(owners), len(QUANTILES)))
    for at, quantile in enumerate(QUANTILES):
        shapes = boosted[quantile].unseen
        variances = {
            "centre": boosted["centre"].unseen.var(),
            "scale": scales.var() * shapes.mean() ** 2,
            quantile: shapes.var() * scales.mean() ** 2,
        }
        for stage, variance in variances.items():
            gain = boosted[stage].booster.feature_importance("gain")
            gains[:, at] += variance * (owners @ gain) / (gain.sum() or 1)
            splits[:, at] += owners @ boosted[stage].booster.feature_importance("split")
    return gains / np.maximum(gains.sum(axis=0), 1e-300), splits


def shap_sizes(model: Model, boosted: dict[str, Boosted], matrix: Array, recall: Recall) -> Array:
    """Each feature's mean absolute effect on the log of the centre: through the trees, and through their start."""
    blend = model.quantiles.blend
    inputs = blend(matrix, recall.gaps)
    effects = np.asarray(boosted["centre"].booster.predict(inputs, pred_contrib=True, num_threads=1))[:, :-1]
    offers, prices = matrix.copy(), blend.roles == PRICE
    offers[:, prices] = np.log(matrix[:, prices]) - (
        np.log(matrix[:, [blend.anchor]]) if blend.anchor >= 0 else blend.median
    )
    moves = np.nan_to_num(offers) * blend.weights
    effects[:, : moves.shape[1]] += moves
    effects[:, -1] += inputs[:, -1] - moves.sum(axis=1)
    effects = effects @ _owners(model, boosted).T
    return np.asarray(np.abs(effects - effects.mean(axis=0)).mean(axis=0))


def _owners(model: Model, boosted: dict[str, Boosted]) -> Array:
    """For each feature, a mask of its inputs to the trees. Their start, the last input, is the estimate's."""
    owners = np.zeros((len(model.spec.features), boosted["centre"].booster.num_feature()))
    for line, (name, columns) in zip(owners, model.state.slices.items(), strict=True):
        line[columns], line[-1] = 1, name == model.state.estimate
    return owners
