"""A fitted model: all that it takes to price an item."""

from dataclasses import dataclass
from typing import NamedTuple

from features.items import Array, Items
from features.pipeline import State, transform
from features.spec import Spec
from pricing.market_filter import FilterSettings
from pricing.quantiles import Quantiles
from pricing.rounding import Rounding
from pricing.seen import GroupLookup, SeenGroups


class Frozen(NamedTuple):
    """What a model makes of some items, before the market's adjustment."""

    matrix: Array  # (items, features)
    lookup: GroupLookup
    log_ranges: Array  # (items, 3)


@dataclass(frozen=True, eq=False)
class Model:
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

    def frozen(self, items: Items, days: Array | None = None) -> Frozen:
        matrix, lookup = transform(self.state, items, days), self.seen.look_up(self.spec, items)
        return Frozen(matrix, lookup, self.quantiles(matrix, lookup))
