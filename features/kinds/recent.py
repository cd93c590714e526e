"""What a group sold for lately. Only sales of strictly earlier days count, in training as when served."""

import numpy as np
from pydantic import Field

from features.compiled import compiled
from features.feature import Context, Feature, History, Learned, OptionalKey, sale_days
from features.groups import Key, group_hashes
from features.items import Array, Items
from features.names import join_names

FURTHEST = 4.0  # times the median size of a premium, nearly three deviations; further off, it is one product's own


class OverTime(Feature):
    """Keeps, for each group and day with sales, the value as it stood when that day closed."""

    family = "time"
    needs_date = True

    by: OptionalKey = ()  # the whole market if empty
    premium: bool = False  # take prices relative to the estimate, so that like is compared with like

    @property
    def sources(self) -> tuple[str, ...]:
        return self.by

    @property
    def keys(self) -> tuple[Key, ...]:
        return (self.by,) if self.by else ()

    @property
    def follows_calendar(self) -> bool:
        return True

    @property
    def is_price(self) -> bool:
        return not self.premium

    @property
    def is_premium(self) -> bool:
        return self.premium

    @property
    def _subject(self) -> str:
        price = "premium over the estimate" if self.premium else "sold price"
        return f"{price} of items with the same {join_names(self.by)}" if self.by else f"{price} in the market"

    def running(self, hashes: Array, days: Array, prices: Array, weights: Array) -> Array:
        """The value after each sale. The arguments are (sales,), sorted by group and then by day."""
        raise NotImplementedError

    def fit(self, history: History) -> Learned:
        items, days = history.context.items, history.context.days
        hashes, order = group_hashes(items, self.by), items.derived(_by_group_and_day, self.by, history.context.date)
        order = order[(history.priced & (hashes != 0))[order]]
        hashes, days = hashes[order], days[order]
        prices, weights = (history.premiums if self.premium else history.log_prices)[order], np.ones(len(order))
        if self.premium and len(order) and not {*history.product[-1:]} <= {*self.by}:  # it stands for several products
            limit = FURTHEST * np.median(np.abs(prices))
            prices, weights = np.clip(prices, -limit, limit), history.weights[order]
        values = self.running(hashes, days, prices, weights)
        closing = np.r_[(hashes[1:] != hashes[:-1]) | (days[1:] != days[:-1]), True][: len(hashes)]
        return {"hashes": hashes[closing], "days": days[closing], "values": values[..., closing]}

    def transform(self, learned: Learned, context: Context) -> Array:
        values = self._before(learned, learned["values"], context, context.market_days, np.nan)
        return np.exp(values) if self.is_price else values

    def _before(self, learned: Learned, values: Array, context: Context, days: Array, default: float) -> Array:
        hashes = group_hashes(context.items, self.by)
        return _as_of(learned["hashes"], learned["days"], values, hashes, days, default)


class Last(OverTime):
    kind: str = "last"
    lag: int = Field(default=1, ge=1)

    def describe(self) -> str:
        return f"The last {self._subject}" + (f", {self.lag} sales back." if self.lag > 1 else ".")

    def running(self, hashes: Array, days: Array, prices: Array, weights: Array) -> Array:
        earlier = np.arange(len(hashes)) - (self.lag - 1)
        return np.where(earlier >= np.searchsorted(hashes, hashes), prices[np.maximum(earlier, 0)], np.nan)


class Window(OverTime):
    kind: str = "window"
    days: int = Field(ge=1)

    def describe(self) -> str:
        return f"The mean {self._subject} over the {self.days} days before."

    def running(self, hashes: Array, days: Array, prices: Array, weights: Array) -> Array:
        return _running_sums(hashes, days, prices, weights, np.inf)

    def transform(self, learned: Learned, context: Context) -> Array:
        total, count = (
            self._before(learned, sums, context, context.market_days, 0.0)
            - self._before(learned, sums, context, context.market_days - self.days, 0.0)
            for sums in learned["values"]
        )
        means = total / np.where(count > 0, count, np.nan)
        return np.asarray(np.exp(means) if self.is_price else means)


class WeightedMean(OverTime):
    kind: str = "weighted_mean"
    half_life: float = Field(gt=0)  # days

    def describe(self) -> str:
        return f"The mean {self._subject}, in which a sale's weight halves every {self.half_life:g} days."

    def running(self, hashes: Array, days: Array, prices: Array, weights: Array) -> Array:
        totals, weights = _running_sums(hashes, days, prices, weights, self.half_life)
        # One imagined sale at the estimate keeps a lone real one from setting the premium.
        return np.asarray(totals / (weights + self.premium))


class DaysSince(OverTime):
    kind: str = "days_since"

    @property
    def is_price(self) -> bool:
        return False

    def describe(self) -> str:
        return "Days since the last sale" + (f" with the same {join_names(self.by)}." if self.by else ".")

    def running(self, hashes: Array, days: Array, prices: Array, weights: Array) -> Array:
        return days

    def transform(self, learned: Learned, context: Context) -> Array:
        return np.asarray(context.market_days - super().transform(learned, context))


def _by_group_and_day(items: Items, key: Key, date: str) -> Array:
    return np.lexsort((sale_days(items, date), group_hashes(items, key)))


@compiled
def _running_sums(hashes: Array, days: Array, prices: Array, weights: Array, half_life: float) -> Array:
    """(2, sales) the sums of the prices and of their weights, which start again with each group."""
    totals, weights = prices * weights, weights.copy()
    for sale in range(1, len(prices)):
        if hashes[sale] == hashes[sale - 1]:
            kept = 0.5 ** ((days[sale] - days[sale - 1]) / half_life)
            totals[sale] += kept * totals[sale - 1]
            weights[sale] += kept * weights[sale - 1]
    return np.vstack((totals, weights))


@compiled
def _as_of(table: Array, table_days: Array, values: Array, hashes: Array, days: Array, default: float) -> Array:
    """(items,) an as-of join: the value of each item's group at the close of the last day before its own."""
    found = np.empty(len(hashes))
    for item in range(len(hashes)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) >> 1
            if table[middle] < hashes[item] or (table[middle] == hashes[item] and table_days[middle] < days[item]):
                low = middle + 1
            else:
                high = middle
        found[item] = values[low - 1] if low and table[low - 1] == hashes[item] else default
    return found
