"""Rows to train on, each with the features that it would have had as a new item.

Every row comes from a state that was fitted with that row's price hidden. Beside the sales as they were, there are
copies with fields left out and sales of groups hidden whole, from which the ranges learn to widen.
"""

import os
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from features.groups import grouping
from features.items import Array, Items, Sales
from features.pipeline import State, fit, transform
from features.spec import Spec
from pricing.experience import Experience, Recall, gather
from training.boosting import in_threads
X=lambda k,d: type(d)(os.environ.get("X_"+k,d))

FOLDS = X("FOLDS",5)
MOST_ROWS = X("ROWS",50_000)  # the trees gain little from more; the features learn from every sale
LEFT_OUT = 0.4  # copies with fields left out, as a share of the rows
FEWEST_LEFT_OUT, MOST_LEFT_OUT = 600, 10_000
ENOUGH_STRANGERS = 300  # sales of groups with no other sale; with fewer, some groups are hidden to make more
STRANGERS_OF_A_GROUP = 5


class Fold(NamedTuple):
    rows: Array
    state: State
    experience: Experience


@dataclass(frozen=True)
class Rehearsal:
    rows: Array  # the sale behind each row
    matrix: Array
    recall: Recall  # its places are those of the final experience
    real: Array  # whether the row is the sale as it was
    units: Array  # rows of one unit share what they know, so they are held out together
    folds: list[Fold]


def rehearse(spec: Spec, sales: Sales, seed: int) -> tuple[State, Experience, Rehearsal]:
    """The final state and experience, and the rows."""
    rng = np.random.default_rng(seed)
    state, experience = fit(spec, sales), gather(spec, sales)
    chosen = np.zeros(len(sales), bool)
    chosen[np.lexsort((rng.random(len(sales)), -np.floor(sales.days) if spec.date else chosen))[:MOST_ROWS]] = True
    fold_of = np.where(chosen, rng.permutation(len(sales)) % FOLDS, -1)
    plans = [(fold_of == fold, np.flatnonzero(fold_of == fold), None) for fold in range(FOLDS)]
    plans += _strangers(spec, sales, experience, chosen, rng)

    def run(at: int) -> tuple[Fold, Array, Array, Recall, Array, Array]:
        hidden, rows, groups = plans[at]
        known = sales.hiding(hidden)
        fold = Fold(rows, fit(spec, known), gather(spec, known))
        items = sales.items.take(rows)
        real, units = np.full(len(rows), groups is None), rows if groups is None else groups
        if groups is None:
            own = np.random.default_rng([seed, at])
            copies = own.choice(rows, int(np.clip(LEFT_OUT * chosen.sum(), FEWEST_LEFT_OUT, MOST_LEFT_OUT)) // FOLDS)
            items = Items.join([items, _with_gaps(spec, sales.items.take(copies), own)])
            real, rows = np.r_[real, np.zeros(len(copies), bool)], np.r_[rows, copies]
            units = rows
        recall = fold.experience.recall(spec, items)
        recall = recall._replace(places=np.where(recall.places < 0, -1, experience.recall(spec, items).places))
        return fold, rows, transform(fold.state, items), recall, real, units

    folds, rows, matrices, recalls, real, units = zip(*in_threads(run, range(len(plans))), strict=True)
    recall = Recall(*(np.concatenate(parts, axis=1) for parts in zip(*recalls, strict=True)))
    rows, matrix, real, units = map(np.concatenate, (rows, matrices, real, units))
    return state, experience, Rehearsal(rows, matrix, recall, real, units, list(folds[:FOLDS]))


def _with_gaps(spec: Spec, items: Items, rng: np.random.Generator) -> Items:
    """Half lose one field; the others lose any share of their fields, some of them all."""
    count = len(spec.inputs)
    one = rng.integers(max(count, 1), size=len(items)) == np.arange(count)[:, None]
    several = rng.random((count, len(items))) < rng.random(len(items)) ** 1.5 * 1.05
    masks = one | (several & (rng.random(len(items)) < 0.5))
    masks[:, :2] = True
    return items.leaving_out(zip(spec.inputs, masks, strict=True))


def _strangers(
    spec: Spec, sales: Sales, experience: Experience, chosen: Array, rng: np.random.Generator
) -> list[tuple[Array, Array, Array | None]]:
    """Plans that hide whole groups: the mask to hide, the rows to train on, and their groups."""
    lacking = []
    for name in experience.labels:
        keys, groups = grouping(sales.items, (name,))
        counts = np.bincount(groups)
        if (counts == 1).sum() < ENOUGH_STRANGERS and len(keys) > 3:
            lacking.append((keys, groups, counts, rng.permutation(np.flatnonzero(keys))))
    plans = []
    for turn in range(2 if lacking else 0):
        hidden, units = np.zeros(len(sales), bool), np.full(len(sales), -1)
        for keys, groups, counts, order in lacking:
            # New groups are seldom big ones, and the rest of the history has to stay as it is.
            allowed = 0.25 * len(sales) / len(lacking)
            small = order[turn::2][counts[order[turn::2]] <= min(allowed, np.quantile(counts, 0.95))]
            members = np.isin(groups, small[np.cumsum(counts[small]) <= allowed])
            shuffled = rng.permutation(np.flatnonzero(members & chosen))
            shuffled = shuffled[np.argsort(groups[shuffled], kind="stable")]
            few = shuffled[np.arange(len(shuffled)) - np.searchsorted(groups[shuffled], groups[shuffled]) < STRANGERS_OF_A_GROUP]
            hidden |= members
            units[few] = keys[groups[few]] >> 8
        if (units >= 0).any():
            plans.append((hidden, np.flatnonzero(units >= 0), units[units >= 0]))
    return plans
