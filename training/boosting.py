"""Fits LightGBM with early stopping on folds, and turns its trees into a `Forest`."""

from itertools import product
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from features.items import Array
from pricing.forest import AS_BIT, ENCODINGS, LANES, MISSING_HIGH, MISSING_LOW, NODE, Forest, sortable
from training.parallel import parallel_map

# Each fit has one thread, and several run at once. That wastes less than LightGBM's own threads, most of all in a
# container with a CPU limit, and gives the same trees on any number of cores.
COMMON = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "feature_pre_filter": False}
PATIENCE = 20  # rounds without a better held-out loss; at our learning rates, a real gain shows sooner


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

    by_fold = parallel_map(fit_fold, product(objectives, folds))

    def fit_all(at: int) -> Boosted:
        """Every fit has the same length, or what is calibrated on the folds would not hold for the whole."""
        (parameters, targets), boosters = objectives[at], by_fold[at * len(folds) :][: len(folds)]
        best = round(np.mean([booster.best_iteration for booster in boosters]))
        rounds = max(1, min(best, *(booster.current_iteration() for booster in boosters)))
        out_of_fold = np.empty(len(inputs))
        for fold, booster in zip(folds, boosters, strict=True):
            out_of_fold[fold_of == fold] = to_forest(booster, rounds)(inputs[fold_of == fold])
        booster = lightgbm.train(parameters | COMMON | {"num_iterations": rounds}, subset(fold_of >= 0, targets))
        return Boosted(booster, out_of_fold)

    return parallel_map(fit_all, range(len(objectives)))


def to_forest(booster: lightgbm.Booster, rounds: int | None = None) -> Forest:
    """Reads LightGBM's text form. Node 0 is a leaf worth nothing, which fills up the last bundle of trees."""
    never = np.iinfo(np.int64).max
    nodes, values, trees = [(never, 0, 0)], [0.0], []
    for text in booster.model_to_string(rounds).split("end of trees")[0].split("\nTree=")[1:]:
        tree = {name: cells.split() for name, _, cells in (line.partition("=") for line in text.splitlines())}
        root, queue = len(nodes), [(0 if tree["split_feature"] else -1, 0)]
        for node, depth in queue:  # breadth first; a negative node is a leaf
            if node < 0:
                nodes.append((never, 0, len(nodes)))
                values.append(float(tree["leaf_value"][~node]))
            else:
                nodes.append((*_split(tree, node), root + len(queue)))
                values.append(0.0)
                queue += [(int(tree["left_child"][node]), depth + 1), (int(tree["right_child"][node]), depth + 1)]
        trees.append((depth, root))
    depths, roots = np.array(sorted(trees + [(0, 0)] * (-len(trees) % LANES))).T.reshape(2, -1, LANES)
    return Forest(np.array(nodes, NODE), np.array(values), roots.astype(np.uint32), depths.max(axis=1))


def _split(tree: dict[str, list[str]], node: int) -> tuple[int, int]:
    """A NODE's `test` and `encoded`. The bits of `decision_type` are: categorical, default left, missing type."""
    first, decision = ENCODINGS * int(tree["split_feature"][node]), int(tree["decision_type"][node])
    threshold = float(tree["threshold"][node])
    if decision & 1:
        start, stop = map(int, tree["cat_boundaries"][int(threshold) :][:2])
        return sum(int(word) << 32 * at for at, word in enumerate(tree["cat_threshold"][start:stop])), first + AS_BIT
    missing_goes_left = decision & 2 if decision >> 2 else threshold >= 0  # read as 0 if never missing in training
    return sortable(threshold), first + (MISSING_LOW if missing_goes_left else MISSING_HIGH)
