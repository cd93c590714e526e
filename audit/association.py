"""What can be told from values alone: which are near copies, and how much of the price each explains by itself."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage

from features.feature import grade_ranks
from features.groups import look_up
from features.items import Array, Items
from features.pipeline import State
from features.spec import Spec

NEAR_COPY = 0.8  # the least association between any two members of a group
BINS = 24
SMOOTHING = 5.0  # a bin needs this many sales to count as much as the overall mean


class Line(NamedTuple):
    """One column's or feature's values: keys of labels, or numbers with NaN for missing."""

    values: Array
    labelled: bool

    def bins(self, count: int = BINS, like: "Line | None" = None) -> Array:
        """A key for each label, or for each span of numbers that holds an equal share of `like`."""
        if self.labelled:
            return np.nan_to_num(self.values, nan=-1).astype(np.int64)
        known = (like or self).values
        known = known[~np.isnan(known)]
        edges = np.unique(known)
        if len(edges) > count:
            edges = np.quantile(known, np.arange(1, count) / count)
        return np.where(np.isnan(self.values), -1, np.searchsorted(edges, self.values))


def column_lines(spec: Spec, items: Items) -> dict[str, Line]:
    """Text and vectors have none."""
    lines = {}
    for name, column in spec.fields.items():
        if column.type == "category":
            lines[name] = Line(items.keys(name), True)
        elif column.type in ("grade", "number", "date"):
            lines[name] = Line(grade_ranks(column, items.keys(name)) if column.levels else items[name], False)
    return lines


def feature_lines(state: State, matrix: Array) -> dict[str, Line]:
    lines = {}
    for name, feature in state.spec.features.items():
        block = matrix[:, state.slices[name]]
        if block.shape[1] > 1 and not feature.is_price:  # one-hot
            lines[name] = Line(block @ np.arange(1.0, block.shape[1] + 1), True)
        else:
            lines[name] = Line(block[:, 0], feature.is_categorical)
    return lines


def explained(known: Line, log_prices: Array, new: Line, new_log_prices: Array) -> float:
    """The R² on new sales of the mean log price of each label or bin."""
    keys, bins = np.unique(known.bins(), return_inverse=True)
    mean = log_prices.mean()
    offsets = np.bincount(bins, log_prices - mean) / (np.bincount(bins) + SMOOTHING)
    left = new_log_prices - mean - look_up(keys, offsets, new.bins(like=known), 0.0)
    return float(1 - left.var() / new_log_prices.var()) if np.ptp(new_log_prices) else 0.0


def rank_correlations(lines: list[Array]) -> Array:
    """Without sign. A missing number takes the middle rank, and a constant goes with nothing."""
    ranks = stats.rankdata(np.array(lines, float), axis=1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1, keepdims=True) + 1) / 2)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    return np.asarray(np.abs(ranks @ ranks.T))


def near_copies(names: list[str], lines: dict[str, Line]) -> list[tuple[str, ...]]:
    """Every name in one group. A name that has no line stands alone."""
    compared = [name for name in names if name in lines]
    clusters: dict[str, object] = {}
    if len(compared) > 1:
        own = [lines[name] for name in compared]
        correlations = rank_correlations([line.values for line in own])
        codes = [np.unique(line.bins(), return_inverse=True)[1] for line in own]
        distances = [
            1 - (_shared_information(codes[a], codes[b]) if own[a].labelled or own[b].labelled else correlations[a, b])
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
