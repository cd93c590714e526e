"""A fitted model: all that it takes to price an item."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from features.compiled import compiled
from features.errors import BadInput
from features.groups import group_hashes, look_up
from features.items import Array, Items
from features.matching.matcher import Matcher, Matches
from features.pipeline import State, transform
from features.spec import QUERY, Spec
from pricing.baseline import Baseline
from pricing.market_filter import Z80, FilterSettings
from pricing.quantiles import Quantiles, Ranges
from pricing.rounding import Rounding
from pricing.scores import Q50
from pricing.seen import GIVEN, UNSEEN, GroupLookup, SeenGroups
from pricing.tilt import tilt_ranges

MANY_LABELS = -1.0


class Jumps(NamedTuple):
    """Products whose newest sales stand far from the rest of the model."""

    hashes: Array  # (products,) sorted
    shifts: Array  # (products,) of log price

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0))


class Frozen(NamedTuple):
    """What a model makes of some items, before the market's adjustment."""

    matrix: Array  # (items, features)
    lookup: GroupLookup
    log_ranges: Array  # (items, 3)
    tilts: Array  # (items, 2) that they include


@dataclass(frozen=True, eq=False)
class Model:
    matcher: Matcher | None  # model format 1 had none
    state: State
    seen: SeenGroups
    quantiles: Quantiles
    unseen_variances: Array  # (categories,) what a new label adds to the variance for a missing one; or MANY_LABELS
    jumps: Jumps
    baseline: Baseline
    baseline_share: float  # in every range; above 0 only if the rest of the model lost to the baseline
    filter_settings: FilterSettings
    rounding: Rounding

    @property
    def spec(self) -> Spec:
        return self.state.spec

    @property
    def last_day(self) -> float:
        return self.state.last_day

    def match(self, items: Items) -> Matches:
        if self.matcher:
            return self.matcher.match(items)
        if self.spec.takes_query and QUERY in items.columns and any(items[QUERY]):
            raise BadInput("This version is too old to read a query. Give the fields, or run: goingrate train", QUERY)
        return Matches.unchanged(items)

    def frozen(self, items: Items, days: Array | None = None) -> Frozen:
        """Of items that have been matched."""
        matrix, lookup = transform(self.state, items, days), self.seen.look_up(self.spec, items)
        log_ranges, tilts = self.quantiles(matrix, lookup)
        if len(rows := _priced_as_missing(lookup.missing_or_unseen, self.unseen_variances)):
            own_days, kinds = None if days is None else days[rows], lookup.missing_or_unseen[:, rows]
            log_ranges[rows], tilts[rows] = self._without_new_labels(items.take(rows), own_days, kinds)
        if len(self.jumps.hashes):
            log_ranges += look_up(*self.jumps, group_hashes(items, self.seen.product_key), 0.0)[:, None]
        if self.baseline_share:
            log_ranges += self.baseline_share * (self.baseline(items) - log_ranges)
            tilts *= 1 - self.baseline_share
        return Frozen(matrix, lookup, log_ranges, tilts)

    def _without_new_labels(self, items: Items, days: Array | None, missing_or_unseen: Array) -> Ranges:
        """The range with those labels left out, and what nests in them; widened, as a new one may be like no other."""
        names = self.seen.categories
        is_unseen, has_nothing = missing_or_unseen[: len(names)] == UNSEEN, (missing_or_unseen != GIVEN).all(axis=0)
        is_new = is_unseen & ((self.unseen_variances != MANY_LABELS)[:, None] | has_nothing)
        lines = ([names.index(each) for each in self.spec.lineage(name) if each in names] for name in names)
        items = items.leaving_out((name, is_new[line].any(axis=0)) for name, line in zip(names, lines, strict=True))
        log_ranges, tilts = self.quantiles(transform(self.state, items, days), self.seen.look_up(self.spec, items))
        medians, variances = log_ranges[:, [Q50]], np.maximum(self.unseen_variances, 0) @ is_unseen
        tails = tilt_ranges(log_ranges, -tilts) - medians
        tails = np.sign(tails) * np.sqrt(tails**2 + Z80**2 * variances[:, None])
        return Ranges(tilt_ranges(medians + tails, tilts), tilts)


@compiled
def _priced_as_missing(missing_or_unseen: Array, unseen_variances: Array) -> Array:
    """The items with a new label in a column that has few, and those with new labels and nothing that is known."""
    found = np.zeros(missing_or_unseen.shape[1], np.bool_)
    for item in range(len(found)):
        for category, variance in enumerate(unseen_variances):
            if missing_or_unseen[category, item] == UNSEEN:
                found[item] |= variance != MANY_LABELS or missing_or_unseen[:, item].min() > GIVEN
    return np.flatnonzero(found)
