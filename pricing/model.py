"""A fitted model: all that it takes to price an item."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.errors import BadInput
from features.items import Array, Items
from features.matching.matcher import Matcher, Matches
from features.pipeline import State, transform
from features.spec import QUERY, Spec
from pricing.market_filter import FilterSettings
from pricing.quantiles import Quantiles
from pricing.rounding import Rounding
from pricing.seen import GroupLookup, SeenGroups, only_unseen


class Frozen(NamedTuple):
    """What a model makes of some items, before the market's adjustment."""

    matrix: Array  # (items, features)
    lookup: GroupLookup
    log_ranges: Array  # (items, 3)


@dataclass(frozen=True, eq=False)
class Model:
    matcher: Matcher | None  # model format 1 had none
    state: State
    seen: SeenGroups
    quantiles: Quantiles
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
        """Of items that have been matched. One that has only unknown labels gets the range of one that has nothing."""
        matrix, lookup = transform(self.state, items, days), self.seen.look_up(self.spec, items)
        log_ranges = self.quantiles(matrix, lookup)
        if self.matcher and len(rows := only_unseen(lookup.missing_or_unseen)):
            blank = items.take(rows).leaving_out((name, np.ones(len(rows), bool)) for name in self.seen.categories)
            log_ranges[rows] = self.frozen(blank, None if days is None else days[rows]).log_ranges
        return Frozen(matrix, lookup, log_ranges)
