"""Rows to train the trees on, each with the features that it would have had as a new item (cross-fitting).

Every row comes from a state that was fitted with that row's price hidden, or the trees would learn to trust features
that contain the answer. Beside the real sales there are synthetic rows, from which the ranges learn to widen: copies
with fields left out, and sales of groups that were hidden whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from features.groups import groups_of
from features.items import Array, Items, Sales
from features.matching.matcher import Matcher
from features.pipeline import State, fit, transform
from features.spec import QUERY, Spec
from pricing.seen import GroupLookup, SeenGroups, count_groups
from training.parallel import parallel_map
from training.splits import random_folds
from training.unseen import has_few_labels

FOLDS = 5  # each state then knows 80% of what the final one does, at five times the cost of one
MOST_ROWS = 50_000  # the trees gain little from more; the features learn from every sale

# Copies with fields left out: enough for every field to be missing in hundreds, and few enough to cost little time.
COPIES_A_SALE, MOST_COPIES_A_SALE = 1.0, 5
FEWEST_COPIES, MOST_COPIES = 10_000, 20_000
# Most callers leave out a few fields, two on average. The rest of the copies cover any number, up to all.
FEW_LEFT_OUT, CHANCE_TO_STOP = 0.85, 0.45
CHILD_GOES_TOO = 0.5  # who does not know the model often does not know the reference

ENOUGH_SINGLETONS = 300  # groups with one sale, which are unseen out of fold; with fewer, groups are hidden to add some
MOST_HIDDEN = 0.25  # of the sales, so that the rest of the history stays as it is
LARGEST_HIDDEN = 0.95  # a quantile of the groups' sizes: new groups are seldom big ones
ROWS_OF_A_HIDDEN_GROUP = 5  # they share one error, so more add little


class Fold(NamedTuple):
    """What was learned with some prices hidden."""

    hidden: Array  # the positions of the sales that it gives rows for
    state: State
    seen: SeenGroups

    def features(self, items: Items, final: SeenGroups) -> tuple[Array, GroupLookup]:
        """The items as this fold sees them, with the groups that it knows at their positions in the `final` table."""
        own, positions = self.seen.look_up(self.state.spec, items), final.look_up(self.state.spec, items).positions
        return transform(self.state, items), own._replace(positions=np.where(own.positions < 0, -1, positions))


@dataclass(frozen=True)
class TrainingRows:
    sales: Array  # (rows,) the position of the sale behind each
    matrix: Array  # (rows, features)
    lookup: GroupLookup
    is_real: Array  # (rows,) whether it is the sale as it was
    clusters: Array  # (rows,) those of one sale or hidden group share their error, so they are held out together
    folds: list[Fold]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            sales=np.concatenate([part.sales for part in parts]),
            matrix=np.concatenate([part.matrix for part in parts]),
            lookup=GroupLookup(*map(np.hstack, zip(*(part.lookup for part in parts), strict=True))),
            is_real=np.concatenate([part.is_real for part in parts]),
            clusters=np.concatenate([part.clusters for part in parts]),
            folds=[fold for part in parts for fold in part.folds],
        )


class _Plan(NamedTuple):
    is_hidden: Array  # (sales,)
    rows: Array  # the positions of those of them to train on
    groups: Array | None = None  # of each such row, if whole groups are hidden


def out_of_fold_rows(
    spec: Spec, sales: Sales, seen: SeenGroups, seed: int, product: Sequence[str], matcher: Matcher, given: Items
) -> TrainingRows:
    """From the newest sales, which `matcher` has made of the `given` items. `seen` has counted them all."""
    rng, is_chosen = np.random.default_rng(seed), np.zeros(len(sales), bool)
    age = -np.floor(sales.days) if spec.date else np.zeros(len(sales))
    is_chosen[np.lexsort((rng.random(len(sales)), age))[:MOST_ROWS]] = True
    fold_of, chosen = np.where(is_chosen, random_folds(len(sales), FOLDS, rng), -1), is_chosen.sum()
    plans = [_Plan(fold_of == fold, np.flatnonzero(fold_of == fold)) for fold in range(FOLDS)]
    plans += _unseen_groups(spec, sales, is_chosen, rng)
    copies = int(np.clip(COPIES_A_SALE * chosen, min(FEWEST_COPIES, MOST_COPIES_A_SALE * chosen), MOST_COPIES))

    def rows_of(at: int) -> TrainingRows:
        is_hidden, rows, groups = plans[at]
        known = sales.hiding(is_hidden)
        fold, items = Fold(rows, fit(spec, known, product), count_groups(spec, known, product)), sales.items.take(rows)
        if groups is not None:
            return TrainingRows(rows, *fold.features(items, seen), np.zeros(len(rows), bool), groups, [])
        own_rng = np.random.default_rng([seed, at])
        copied = own_rng.choice(rows, copies // FOLDS)
        items = Items.join([items, matcher.match(_with_fields_left_out(spec, given.take(copied), own_rng)).items])
        is_real, rows = np.arange(len(items)) < len(rows), np.r_[rows, copied]
        return TrainingRows(rows, *fold.features(items, seen), is_real, rows, [fold])

    return TrainingRows.join(parallel_map(rows_of, range(len(plans))))


def _with_fields_left_out(spec: Spec, items: Items, rng: np.random.Generator) -> Items:
    """Each item loses at least one."""
    columns = len(spec.inputs)
    turns = rng.random((columns, len(items))).argsort(axis=0)
    counts = np.where(
        rng.random(len(items)) < FEW_LEFT_OUT,
        rng.geometric(CHANCE_TO_STOP, len(items)),
        rng.integers(columns + 1, size=len(items)),
    )
    left_out = turns < np.maximum(counts, 1)  # (columns, items)
    is_vague = rng.random(len(items)) < CHILD_GOES_TOO
    for column, name in [*enumerate(spec.inputs)] * 2:  # twice, to reach a grandchild listed before its parent
        if spec.columns[name].within in spec.inputs:
            left_out[column] |= left_out[spec.inputs.index(spec.columns[name].within)] & is_vague
    left_out[:, :2] = True  # an explanation starts from an item of which nothing is known
    queries = [(QUERY, np.ones(len(items), bool))] * (spec.takes_query and QUERY in items.columns)
    return items.leaving_out([*zip(spec.inputs, left_out, strict=True), *queries])


def _unseen_groups(spec: Spec, sales: Sales, is_chosen: Array, rng: np.random.Generator) -> list[_Plan]:
    """Plans that hide whole groups, for each category with many labels in which new ones are too rare to learn from."""
    lacking = []
    for name in (name for name in spec.inputs if spec.columns[name].type == "category"):
        hashes, group_of = groups_of(sales.items, (name,))
        sizes = np.bincount(group_of)
        if (sizes == 1).sum() < ENOUGH_SINGLETONS and not has_few_labels(sales.items, name):
            lacking.append((hashes, group_of, sizes, rng.permutation(np.flatnonzero(hashes))))
    plans = []
    for turn in range(2 if len(sales) <= MOST_ROWS else 1):  # each turn is a fit of the whole history
        is_hidden, clusters = np.zeros(len(sales), bool), np.full(len(sales), -1)
        for hashes, group_of, sizes, order in lacking:
            allowed = MOST_HIDDEN * len(sales) / len(lacking)
            small = order[turn::2][sizes[order[turn::2]] <= min(allowed, np.quantile(sizes, LARGEST_HIDDEN))]
            is_member = np.isin(group_of, small[np.cumsum(sizes[small]) <= allowed])
            members = rng.permutation(np.flatnonzero(is_member & is_chosen))
            members = members[np.argsort(group_of[members], kind="stable")]
            rank_in_group = np.arange(len(members)) - np.searchsorted(group_of[members], group_of[members])
            few = members[rank_in_group < ROWS_OF_A_HIDDEN_GROUP]
            is_hidden |= is_member
            clusters[few] = hashes[group_of[few]] >> 8
        if (clusters >= 0).any():
            plans.append(_Plan(is_hidden, np.flatnonzero(clusters >= 0), clusters[clusters >= 0]))
    return plans
