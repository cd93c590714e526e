"""Permutation importance: how much each sale's loss rises when a feature or column is given another sale's value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from features.items import Array, Items
from features.spec import Spec
from pricing.model import Model
from pricing.quantiles import PRICE
from pricing.seen import Recall
from training.scoring import pinball

Groups = list[tuple[str, ...]]
NEIGHBOURS = 16  # sales of like estimate, among which a price feature is shuffled


@dataclass(frozen=True)
class Shuffler:
    """Its methods give a line for each group, shuffled as one, with a figure for each sale."""

    model: Model
    repeats: int
    rng: np.random.Generator

    def features(self, groups: Groups, matrix: Array, recall: Recall, log_prices: Array) -> Array:
        """The trees see prices relative to the estimate, so a price moves that way, between sales of like estimate.

        Otherwise even a constant would seem to matter, as its ratio to the estimate tells cheap items from dear.
        """
        quantiles, state, units = self.model.quantiles, self.model.state, np.ones_like(matrix)
        if state.estimate:
            units[:, quantiles.blend.roles == PRICE] = matrix[:, [quantiles.blend.anchor]]
            units[:, state.slices[state.estimate]] = 1
        neighbours = np.argsort(np.argsort(matrix[:, quantiles.blend.anchor])) // NEIGHBOURS

        def shuffled(group: tuple[str, ...]) -> Array:
            relative = any((units[:, state.slices[name]] != 1).any() for name in group)
            order, mixed = _order_within(neighbours * relative, self.rng), matrix.copy(order="F")
            for columns in map(state.slices.__getitem__, group):
                mixed[:, columns] = matrix[order, columns] * (units[:, columns] / units[order, columns])
            return quantiles(mixed, recall)

        return self._rises(groups, shuffled, quantiles(matrix, recall), log_prices)

    def columns(self, groups: Groups, items: Items, log_prices: Array) -> Array:
        """Every feature is worked out again, so a column is credited with all that it reaches."""

        def shuffled(group: tuple[str, ...]) -> Array:
            return self.model.frozen(shuffled_items(self.model.spec, items, group, self.rng))[2]

        return self._rises(groups, shuffled, self.model.frozen(items)[2], log_prices)

    def _rises(self, groups: Groups, shuffled: Callable[[tuple[str, ...]], Array], own: Array, prices: Array) -> Array:
        losses = [[pinball(prices, shuffled(group)) for _ in range(self.repeats)] for group in groups]
        rises: Array = np.reshape(losses, (len(groups), self.repeats, len(prices))) - pinball(prices, own)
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
    strata = items.keys(parent) if parent is not None and parent in spec.fields else np.zeros(len(items))
    order = _order_within(strata, rng)
    return items.replacing({name: items[name][order] for name in moved})


def _order_within(strata: Array, rng: np.random.Generator) -> Array:
    order = np.empty(len(strata), np.int64)
    order[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return order
