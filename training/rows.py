"""Rows to train on, each with the features that it would have had as a new item.

Every row comes from a state that was fitted with that row's price hidden. Beside the sales as they were, there are
copies with fields left out and sales of groups hidden whole, from which the ranges learn to widen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from features.groups import grouping
from features.items import Array, Items, Sales
from features.pipeline import State, fit, transform
from features.spec import Spec
from pricing.seen import Experience, Recall, gather
from training.boosting import in_threads

FOLDS = 5
MOST_ROWS = 50_000  # the trees gain little from more; the features learn from every sale
LEFT_OUT = 0.6  # copies with fields left out, as a share of the rows
FEWEST_LEFT_OUT, MOST_LEFT_OUT = 6000, 15_000  # but at most five copies of a sale
TELLING = 2.5  # times the chance of another column to be left out
ENOUGH_STRANGERS = 300  # sales of groups with no other sale; with fewer, some groups are hidden to make more
STRANGERS_OF_A_GROUP = 5


class Plan(NamedTuple):
    hidden: Array  # a mask of the prices to hide
    rows: Array  # those of them to train on
    groups: Array | None = None  # of each such row, if whole groups are hidden


class Fold(NamedTuple):
    rows: Array
    state: State
    experience: Experience

    def view(self, items: Items, final: Experience) -> tuple[Array, Recall]:
        """The items as this fold sees them, with the groups that it knows at their places in the final experience."""
        recall, places = self.experience.recall(self.state.spec, items), final.recall(self.state.spec, items).places
        return transform(self.state, items), recall._replace(places=np.where(recall.places < 0, -1, places))


@dataclass(frozen=True)
class Rehearsal:
    rows: Array  # the sale behind each row
    matrix: Array
    recall: Recall
    real: Array  # whether the row is the sale as it was
    units: Array  # rows of one unit share what they know, so they are held out together
    folds: list[Fold]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        arrays = zip(*((part.rows, part.matrix, part.real, part.units) for part in parts), strict=True)
        rows, matrix, real, units = map(np.concatenate, arrays)
        recall = Recall(*map(np.hstack, zip(*(part.recall for part in parts), strict=True)))
        return cls(rows, matrix, recall, real, units, [fold for part in parts for fold in part.folds])


def rehearse(spec: Spec, sales: Sales, seed: int) -> tuple[State, Experience, Rehearsal]:
    """The final state and experience, and the rows."""
    rng = np.random.default_rng(seed)
    experience = gather(spec, sales)
    chosen = np.zeros(len(sales), bool)
    chosen[np.lexsort((rng.random(len(sales)), -np.floor(sales.days) if spec.date else chosen))[:MOST_ROWS]] = True
    fold_of = np.where(chosen, rng.permutation(len(sales)) % FOLDS, -1)
    plans = [Plan(fold_of == fold, np.flatnonzero(fold_of == fold)) for fold in range(FOLDS)]
    plans += _strangers(sales, spec, chosen, rng)
    copies = int(np.clip(LEFT_OUT * chosen.sum(), min(FEWEST_LEFT_OUT, 5 * chosen.sum()), MOST_LEFT_OUT)) // FOLDS

    def run(at: int) -> Rehearsal:
        hidden, rows, groups = plans[at]
        known = sales.hiding(hidden)
        fold, items = Fold(rows, fit(spec, known), gather(spec, known)), sales.items.take(rows)
        if groups is not None:
            return Rehearsal(rows, *fold.view(items, experience), np.zeros(len(rows), bool), groups, [])
        own = np.random.default_rng([seed, at])
        copied = own.choice(rows, copies)
        items = Items.join([items, _with_gaps(spec, sales.items.take(copied), own)])
        real, rows = np.arange(len(items)) < len(rows), np.r_[rows, copied]
        return Rehearsal(rows, *fold.view(items, experience), real, rows, [fold])

    tasks: list[Callable[[], Any]] = [partial(fit, spec, sales), *(partial(run, at) for at in range(len(plans)))]
    state, *parts = in_threads(lambda task: task(), tasks)
    return state, experience, Rehearsal.join(parts)


def _with_gaps(spec: Spec, items: Items, rng: np.random.Generator) -> Items:
    """Each loses one field, and most lose more. Text and the columns that name a group go oftener."""
    grouped = {name for feature in spec.features.values() for key in feature.keys for name in key}
    odds = np.array([TELLING if name in grouped or spec.columns[name].type == "text" else 1.0 for name in spec.inputs])
    turns = (rng.exponential(size=(len(odds), len(items))) / odds[:, None]).argsort(axis=0).argsort(axis=0)
    counts = np.where(
        rng.random(len(items)) < 0.85, rng.geometric(0.45, len(items)), rng.integers(len(odds) + 1, size=len(items))
    )
    masks = turns < np.maximum(counts, 1)
    vague = rng.random(len(items)) < 0.5  # who does not know the model seldom knows the reference
    for line, name in [*enumerate(spec.inputs)] * 2:
        if spec.columns[name].within in spec.inputs:
            masks[line] |= masks[spec.inputs.index(spec.columns[name].within)] & vague
    masks[:, :2] = True
    return items.leaving_out(zip(spec.inputs, masks, strict=True))


def _strangers(sales: Sales, spec: Spec, chosen: Array, rng: np.random.Generator) -> list[Plan]:
    """Plans that hide whole groups, for each category in which new labels are too rare to learn from."""
    lacking = []
    for name in (name for name in spec.inputs if spec.columns[name].type == "category"):
        keys, groups = grouping(sales.items, (name,))
        counts = np.bincount(groups)
        if (counts == 1).sum() < ENOUGH_STRANGERS and len(keys) > 3:
            lacking.append((keys, groups, counts, rng.permutation(np.flatnonzero(keys))))
    plans = []
    for turn in range((2 if len(sales) <= MOST_ROWS else 1) if lacking else 0):
        hidden, units = np.zeros(len(sales), bool), np.full(len(sales), -1)
        for keys, groups, counts, order in lacking:
            # New groups are seldom big ones, and the rest of the history has to stay as it is.
            allowed = 0.25 * len(sales) / len(lacking)
            small = order[turn::2][counts[order[turn::2]] <= min(allowed, np.quantile(counts, 0.95))]
            members = np.isin(groups, small[np.cumsum(counts[small]) <= allowed])
            shuffled = rng.permutation(np.flatnonzero(members & chosen))
            shuffled = shuffled[np.argsort(groups[shuffled], kind="stable")]
            few = shuffled[
                np.arange(len(shuffled)) - np.searchsorted(groups[shuffled], groups[shuffled]) < STRANGERS_OF_A_GROUP
            ]
            hidden |= members
            units[few] = keys[groups[few]] >> 8
        if (units >= 0).any():
            plans.append(Plan(hidden, np.flatnonzero(units >= 0), units[units >= 0]))
    return plans
