"""How much a model relies on each feature or column: permutation importance, and LightGBM's gain, splits and SHAP."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.items import Array, Items
from features.spec import Spec
from pricing.model import Model
from pricing.quantiles import LEVEL, PRICE
from pricing.scores import pinball
from pricing.seen import GroupLookup
from pricing.tilt import SURE_SHARE
from training.fitting import Fit

NameSets = list[tuple[str, ...]]  # each set is shuffled as one
QUANTILES = ("q10", "q50", "q90")
NEIGHBOURS = 16  # sales of like estimate, among which a price feature is shuffled


@dataclass(frozen=True)
class Shuffler:
    """Its methods give (sets, sales): how much each sale's loss rises when it is given another sale's values."""

    model: Model
    repeats: int
    rng: np.random.Generator

    def features(self, sets: NameSets, matrix: Array, lookup: GroupLookup, log_prices: Array) -> Array:
        """The trees see prices relative to the estimate, so a price moves that way, between sales of like estimate.

        Otherwise even a constant would seem to matter, as its ratio to the estimate tells cheap items from dear.
        """
        quantiles, state, units = self.model.quantiles, self.model.state, np.ones_like(matrix)
        if state.spec.estimate:
            units[:, quantiles.blend.roles == PRICE] = matrix[:, [quantiles.blend.estimate]]
            units[:, state.slices[state.spec.estimate]] = 1
        neighbours = np.argsort(np.argsort(matrix[:, quantiles.blend.estimate])) // NEIGHBOURS

        def shuffled(names: tuple[str, ...]) -> Array:
            is_relative = any((units[:, state.slices[name]] != 1).any() for name in names)
            order, mixed = _order_within(neighbours * is_relative, self.rng), matrix.copy(order="F")
            for columns in map(state.slices.__getitem__, names):
                mixed[:, columns] = matrix[order, columns] * (units[:, columns] / units[order, columns])
            return quantiles(mixed, lookup).log_ranges

        return self._rises(sets, shuffled, quantiles(matrix, lookup).log_ranges, log_prices)

    def columns(self, sets: NameSets, items: Items, log_prices: Array) -> Array:
        """Every feature is worked out again, so a column is credited with all that it reaches."""

        def shuffled(names: tuple[str, ...]) -> Array:
            return self.model.frozen(shuffled_items(self.model.spec, items, names, self.rng)).log_ranges

        return self._rises(sets, shuffled, self.model.frozen(items).log_ranges, log_prices)

    def _rises(self, sets: NameSets, shuffled: Callable[[tuple[str, ...]], Array], own: Array, prices: Array) -> Array:
        losses = [[pinball(prices, shuffled(names)) for _ in range(self.repeats)] for names in sets]
        rises: Array = np.reshape(losses, (len(sets), self.repeats, len(prices))) - pinball(prices, own)
        return np.asarray(rises.mean(axis=1))


def shuffled_items(spec: Spec, items: Items, names: tuple[str, ...], rng: np.random.Generator) -> Items:
    """Nesting holds: a model is swapped within its brand, and takes its reference along.

    Otherwise the items would be of kinds never seen, and the model's reaction to that would pass for importance.
    """
    moved = set(names)
    while nested := {name for name, column in spec.fields.items() if column.within in moved} - moved:
        moved |= nested
    parents = {spec.columns[name].within for name in names} - moved
    parent = parents.pop() if len(parents) == 1 else None
    strata = items.hashes(parent) if parent is not None and parent in spec.fields else np.zeros(len(items))
    order = _order_within(strata, rng)
    return items.replacing({name: items[name][order] for name in moved})


def _order_within(strata: Array, rng: np.random.Generator) -> Array:
    order = np.empty(len(strata), np.int64)
    order[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return order


class TreeUse(NamedTuple):
    gains: Array  # (features, quantiles) shares
    splits: Array  # (features, quantiles) counts


def tree_use(fit: Fit) -> TreeUse:
    """A quantile is centre + scale × shape, and each stage counts gain in a unit of its own.

    So a stage's shares are weighted by the variance that the stage gives the quantile.
    """
    stages, owners = fit.stages, _owners(fit)
    scales, (gains, splits) = np.exp(stages.scale.out_of_fold), np.zeros((2, len(owners), len(QUANTILES)))
    for quantile, shape in enumerate((stages.q10, stages.q50, stages.q90)):
        for stage, variance in (
            (stages.centre, stages.centre.out_of_fold.var()),
            (stages.scale, scales.var() * shape.out_of_fold.mean() ** 2),
            (shape, shape.out_of_fold.var() * scales.mean() ** 2),
        ):
            gain = stage.booster.feature_importance("gain")
            gains[:, quantile] += variance * (owners @ gain) / (gain.sum() or 1)
            splits[:, quantile] += owners @ stage.booster.feature_importance("split")
    return TreeUse(gains / np.maximum(gains.sum(axis=0), 1e-300), splits)


def shap_sizes(fit: Fit, items: Items) -> Array:
    """(features,) each one's mean absolute effect on the log of the centre: through the trees and the blend."""
    blend, (matrix, lookup, *_) = fit.model.quantiles.blend, fit.model.frozen(items)
    inputs = blend.tree_inputs(matrix, lookup)
    effects = np.asarray(fit.stages.centre.booster.predict(inputs, pred_contrib=True, num_threads=1))[:, :-1]
    premiums, is_price = matrix.copy(), blend.roles == PRICE
    start = np.log(matrix[:, [blend.estimate]]) if blend.estimate >= 0 else blend.median
    premiums[:, is_price] = np.log(matrix[:, is_price]) - start
    moves = np.nan_to_num(premiums) * blend.weights
    effects[:, : moves.shape[1]] += moves
    effects[:, fit.model.quantiles.effects] += SURE_SHARE * inputs[:, fit.model.quantiles.effects]
    effects[:, LEVEL] += inputs[:, LEVEL] - moves.sum(axis=1)
    effects = effects @ _owners(fit).T
    return np.asarray(np.abs(effects - effects.mean(axis=0)).mean(axis=0))


def _owners(fit: Fit) -> Array:
    """(features, inputs) a mask of each feature's inputs to the trees. LEVEL is the estimate's."""
    state = fit.model.state
    owners = np.zeros((len(state.slices), fit.stages.centre.booster.num_feature()))
    for mask, (name, columns) in zip(owners, state.slices.items(), strict=True):
        mask[columns], mask[LEVEL] = 1, name == state.spec.estimate
    return owners
