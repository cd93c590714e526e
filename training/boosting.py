"""Fits LightGBM with early stopping on folds, and turns its trees into a `Forest`."""

from itertools import product
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from features.items import Array
from pricing.forest import HARD, SPLIT, Forest
from training.parallel import parallel_map

# Each fit has one thread, and several run at once. That wastes less than LightGBM's own threads, most of all in a
# container with a CPU limit, and gives the same trees on any number of cores.
COMMON = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "feature_pre_filter": False}
PATIENCE = 20  # rounds without a better held-out loss; at our learning rates, a real gain shows sooner
RAMP = 0.05  # the share of the rows on either side of a threshold that a soft split shares out


class Examples(NamedTuple):
    inputs: Array  # (rows, inputs)
    weights: Array  # (rows,)
    folds: Array  # (rows,)
    categorical: list[int]  # the inputs that are codes


class Objective(NamedTuple):
    parameters: dict[str, Any]  # LightGBM's
    targets: Array  # (rows,)


class Boosted(NamedTuple):
    booster: lightgbm.Booster  # fitted on every row
    forest: Forest  # the same trees, with soft splits
    out_of_fold: Array  # (rows,) each one's output from trees that were fitted without its fold


def cross_fit(examples: Examples, *objectives: Objective) -> list[Boosted]:
    """For each objective, fit every fold until it stops gaining, then all the rows for as long."""
    inputs, weights, fold_of, categorical = examples
    folds = np.unique(fold_of).tolist()
    shared = {name: objectives[0].parameters[name] for name in ("max_bin", "seed")} | COMMON
    binned = lightgbm.Dataset(inputs, np.zeros(len(inputs)), categorical_feature=categorical, params=shared).construct()

    def subset(rows: Array, targets: Array) -> lightgbm.Dataset:
        part = binned.subset(np.flatnonzero(rows)).construct()  # type: ignore[arg-type]
        return part.set_label(targets[rows]).set_weight(weights[rows])

    def fit_fold(task: tuple[Objective, int]) -> lightgbm.Booster:
        (parameters, targets), fold = task
        return lightgbm.train(
            parameters | COMMON,
            subset(fold_of != fold, targets),
            valid_sets=[subset(fold_of == fold, targets)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
            keep_training_booster=True,
        )

    by_fold, ranked = parallel_map(fit_fold, product(objectives, folds)), np.sort(inputs.T, axis=1)

    def fit_all(at: int) -> Boosted:
        """Every fit has the same length, or what is calibrated on the folds would not hold for the whole."""
        (parameters, targets), boosters = objectives[at], by_fold[at * len(folds) :][: len(folds)]
        best = round(np.mean([booster.best_iteration for booster in boosters]))
        rounds = max(1, min(best, *(booster.current_iteration() for booster in boosters)))
        out_of_fold = np.empty(len(inputs))
        for fold, booster in zip(folds, boosters, strict=True):
            out_of_fold[fold_of == fold] = softened(to_forest(booster, rounds), ranked)(inputs[fold_of == fold])
        booster = lightgbm.train(parameters | COMMON | {"num_iterations": rounds}, subset(fold_of >= 0, targets))
        return Boosted(booster, softened(to_forest(booster), ranked), out_of_fold)

    return parallel_map(fit_all, range(len(objectives)))


def to_forest(booster: lightgbm.Booster, rounds: int | None = None) -> Forest:
    """Reads LightGBM's text form, in which a split comes after its parent, and a negative child is a leaf."""
    splits, intercept = [], 0.0
    for text in booster.model_to_string(rounds).split("end of trees")[0].split("\nTree=")[1:]:
        tree = {name: cells.split() for name, _, cells in (line.partition("=") for line in text.splitlines())}
        lefts, rights = (list(map(int, tree[side])) for side in ("left_child", "right_child"))
        leftmost = {~leaf: float(value) for leaf, value in enumerate(tree["leaf_value"])}  # each node's leaf's value
        for node in reversed(range(len(lefts))):
            leftmost[node] = leftmost[lefts[node]]
        leaf_of = {0: 0}
        for node, (left, right) in enumerate(zip(lefts, rights, strict=True)):
            leaf_of[left], leaf_of[right] = leaf_of[node], node + 1
            place = int(tree["split_feature"][node]), leaf_of[node], node + 1
            splits.append((*place, *_test(tree, node), leftmost[right] - leftmost[left]))
        intercept += leftmost[-1]
    return Forest(np.array(splits, SPLIT), intercept)


def _test(tree: dict[str, list[str]], node: int) -> tuple[float, float, int]:
    """A SPLIT's `start`, `slope` and `staying`. `decision_type` has bits: categorical, default left, missing type."""
    decision, threshold = int(tree["decision_type"][node]), float(tree["threshold"][node])
    if decision & 1:
        start, stop = map(int, tree["cat_boundaries"][int(threshold) :][:2])
        return 0.0, 0.0, sum(int(word) << 32 * at for at, word in enumerate(tree["cat_threshold"][start:stop]))
    missing_goes_left = decision & 2 if decision >> 2 else threshold >= 0  # read as 0 if never missing in training
    return threshold, HARD, bool(missing_goes_left)


def softened(forest: Forest, ranked: Array) -> Forest:
    """With a ramp about each threshold. `ranked` (inputs, rows) is sorted, and so has its NaNs last.

    A ramp ends at a value that many rows share, so a year or a grade is still priced as itself.
    """
    splits = forest.splits.copy()
    for column, values in enumerate(ranked):
        values = values[: np.searchsorted(values, np.inf)]
        own = np.flatnonzero((splits["input"] == column) & (splits["slope"] != 0))
        ranks = np.searchsorted(values, splits["start"][own], side="right")
        own, ranks = (each[(ranks > 0) & (ranks < len(values))] for each in (own, ranks))
        below, above = values[ranks - 1], values[ranks]
        reach = np.minimum(RAMP * len(values), np.minimum(ranks - 1, len(values) - 1 - ranks)).astype(int)
        margin = np.minimum(below - values[ranks - 1 - reach], values[ranks + reach] - above)
        splits["start"][own], splits["slope"][own] = below - margin, 1 / (above - below + 2 * margin)
    return forest._replace(splits=splits)
