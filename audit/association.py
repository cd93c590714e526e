"""What can be told from values alone: which are near copies, and how much of the price each explains by itself.

Two numbers are compared by rank correlation, and a label with anything by mutual information. Near copies are then the
clusters of complete linkage, so that every two members are close.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage

from features.feature import grade_ranks
from features.groups import look_up, smoothed_means
from features.items import Array, Items
from features.pipeline import State
from features.spec import Spec

NEAR_COPY = 0.8  # the least association between any two members of a group
BINS = 24  # of a number: fine enough for a curve, and each holds a hundred of the rows compared
SMOOTHING = 5.0  # a bin needs this many sales to count as much as the overall mean


class Variable(NamedTuple):
    """One column's or feature's values: hashes of labels, or numbers with NaN for missing."""

    values: Array  # (items,)
    is_label: bool

    def bins(self, count: int = BINS, like: "Variable | None" = None) -> Array:
        """(items,) a code for each label, or for each span of numbers that holds an equal share of `like`."""
        if self.is_label:
            return np.nan_to_num(self.values, nan=-1).astype(np.int64)
        known = (like or self).values
        known = known[~np.isnan(known)]
        edges = np.unique(known)
        if len(edges) > count:
            edges = np.quantile(known, np.arange(1, count) / count)
        return np.where(np.isnan(self.values), -1, np.searchsorted(edges, self.values))


def column_variables(spec: Spec, items: Items) -> dict[str, Variable]:
    """Text and vectors have none."""
    variables = {}
    for name, column in spec.fields.items():
        if column.type == "category":
            variables[name] = Variable(items.hashes(name), True)
        elif column.type in ("grade", "number", "date"):
            variables[name] = Variable(grade_ranks(column, items.hashes(name)) if column.levels else items[name], False)
    return variables


def feature_variables(state: State, matrix: Array) -> dict[str, Variable]:
    variables = {}
    for name, feature in state.spec.features.items():
        block = matrix[:, state.slices[name]]
        if block.shape[1] > 1 and not feature.is_price:  # one-hot
            variables[name] = Variable(block @ np.arange(1.0, block.shape[1] + 1), True)
        else:
            variables[name] = Variable(block[:, 0], feature.is_categorical)
    return variables


def explained(known: Variable, log_prices: Array, new: Variable, new_log_prices: Array) -> float:
    """The R² on new sales of the mean log price of each label or bin."""
    codes, bin_of = np.unique(known.bins(), return_inverse=True)
    means = smoothed_means(bin_of, log_prices, len(codes), SMOOTHING)
    residuals = new_log_prices - look_up(codes, means, new.bins(like=known), log_prices.mean())
    return float(1 - residuals.var() / new_log_prices.var()) if np.ptp(new_log_prices) else 0.0


def _rank_correlations(variables: list[Array]) -> Array:
    """Of each pair, without sign. A missing number takes the middle rank, and a constant goes with nothing."""
    ranks = stats.rankdata(np.array(variables, float), axis=1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    return np.asarray(np.abs(ranks @ ranks.T))


def near_copies(names: list[str], variables: dict[str, Variable]) -> list[tuple[str, ...]]:
    """Every name in one group. A name that has no variable stands alone."""
    compared = [name for name in names if name in variables]
    clusters: dict[str, object] = {}
    if len(compared) > 1:
        own = [variables[name] for name in compared]
        correlations = _rank_correlations([variable.values for variable in own])
        codes = [np.unique(variable.bins(), return_inverse=True)[1] for variable in own]
        distances = [
            1 - (_shared_information(codes[a], codes[b]) if own[a].is_label or own[b].is_label else correlations[a, b])
            for a, b in combinations(range(len(own)), 2)
        ]
        tree = linkage(np.maximum(distances, 0), "complete")
        clusters = dict(zip(compared, fcluster(tree, 1 - NEAR_COPY, "distance").tolist(), strict=True))
    groups: dict[object, list[str]] = {}
    for name in names:
        groups.setdefault(clusters.get(name, name), []).append(name)
    return list(map(tuple, groups.values()))


def _shared_information(first: Array, second: Array) -> float:
    """From 0 by chance to 1 if each tells the other. The root puts it on about the scale of a correlation."""

    def entropy(codes: Array) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return float(-shares @ np.log(shares))

    apart = np.random.default_rng(len(second)).permutation(second)
    together, by_chance = (entropy(first * (second.max() + 1) + other) for other in (second, apart))
    reach = by_chance - min(entropy(first), entropy(second))
    return float(np.sqrt(max(by_chance - together, 0) / reach)) if reach > 0.05 else 0.0
