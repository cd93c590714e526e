"""Fits LightGBM, and turns its trees into a `Forest`."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any, NamedTuple, TypeVar

import joblib
import lightgbm
import numpy as np

from features.items import Array
from pricing.forest import AS_BIT, IN_STEP, MISSING_HIGH, MISSING_LOW, NODE, Forest, ordered

Task = TypeVar("Task")
Result = TypeVar("Result")

# Each fit has one thread, and several run at once. That wastes less than LightGBM's own threads, most of all in a
# container with a CPU limit, and gives the same trees on any number of cores.
COMMON = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "feature_pre_filter": False}
PATIENCE = 20  # rounds without a better held-out loss


def in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        return list(pool.map(work, tasks))


class Boosted(NamedTuple):
    booster: lightgbm.Booster  # fitted on every row
    unseen: Array  # each row's output from trees that were fitted without its fold


class Examples(NamedTuple):
    inputs: Array
    weights: Array
    folds: Array
    categorical: list[int]


def cross_fit(examples: Examples, jobs: list[tuple[dict[str, Any], Array]]) -> list[Boosted]:
    """For each job's settings and targets, fit every fold until it stops gaining, then all the rows for as long."""
    inputs, weights, folds, categorical = examples
    shared = {name: jobs[0][0][name] for name in ("max_bin", "seed")} | COMMON
    binned = lightgbm.Dataset(inputs, np.zeros(len(inputs)), categorical_feature=categorical, params=shared).construct()

    def part(rows: Array, targets: Array) -> lightgbm.Dataset:
        subset = binned.subset(np.flatnonzero(rows)).construct()  # type: ignore[arg-type]
        return subset.set_label(targets[rows]).set_weight(weights[rows])

    def fit_fold(task: tuple[int, int]) -> lightgbm.Booster:
        (settings, targets), held = jobs[task[0]], folds == task[1]
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        taught, judged = part(~held, targets), [part(held, targets)]
        return lightgbm.train(
            settings | COMMON, taught, valid_sets=judged, callbacks=[stop], keep_training_booster=True
        )

    names = np.unique(folds).tolist()
    boosters = in_threads(fit_fold, product(range(len(jobs)), names))

    def fit_all(job: int) -> Boosted:
        """Every fit has the same length, or what is calibrated on the folds would not hold for the whole."""
        (settings, targets), own = jobs[job], boosters[job * len(names) :][: len(names)]
        best = round(np.mean([booster.best_iteration for booster in own]))
        rounds, unseen = max(1, min(best, *(booster.current_iteration() for booster in own))), np.empty(len(inputs))
        for fold, booster in zip(names, own, strict=True):
            unseen[folds == fold] = flatten(booster, rounds)(inputs[folds == fold])
        return Boosted(
            lightgbm.train(settings | COMMON | {"num_iterations": rounds}, part(folds >= 0, targets)), unseen
        )

    return in_threads(fit_all, range(len(jobs)))


def flatten(booster: lightgbm.Booster, rounds: int | None = None) -> Forest:
    """Reads LightGBM's text form. Node 0 is a leaf worth nothing, which fills up the last line of trees."""
    never = np.iinfo(np.int64).max
    nodes, values, trees = [(never, 0, 0)], [0.0], []
    for text in booster.model_to_string(rounds).split("end of trees")[0].split("\nTree=")[1:]:
        tree = {name: cells.split() for name, _, cells in (line.partition("=") for line in text.splitlines())}
        root, queue = len(nodes), [(0 if tree["split_feature"] else -1, 0)]
        for node, depth in queue:
            if node < 0:
                nodes.append((never, 0, len(nodes)))
                values.append(float(tree["leaf_value"][~node]))
            else:
                nodes.append((*_test(tree, node), root + len(queue)))
                values.append(0.0)
                queue += [(int(tree["left_child"][node]), depth + 1), (int(tree["right_child"][node]), depth + 1)]
        trees.append((queue[-1][1], root))
    depths, roots = np.array(sorted(trees + [(0, 0)] * (-len(trees) % IN_STEP))).T.reshape(2, -1, IN_STEP)
    return Forest(np.array(nodes, NODE), np.array(values), roots.astype(np.uint32), depths.max(axis=1))


def _test(tree: dict[str, list[str]], node: int) -> tuple[int, int]:
    """A split's test and view. The bits of `decision_type` are: categorical, default left, missing type."""
    column, decision = int(tree["split_feature"][node]), int(tree["decision_type"][node])
    threshold = float(tree["threshold"][node])
    if decision & 1:
        start, stop = map(int, tree["cat_boundaries"][int(threshold) :][:2])
        return sum(
            int(word) << 32 * at for at, word in enumerate(tree["cat_threshold"][start:stop])
        ), 4 * column + AS_BIT
    missing_goes_left = decision & 2 if decision >> 2 else threshold >= 0  # read as 0 if never missing in training
    return ordered(threshold), 4 * column + (MISSING_LOW if missing_goes_left else MISSING_HIGH)
