"""What a group sold for lately. Only sales of strictly earlier days count, in training as when served."""

import numpy as np
from pydantic import Field

from features.compiled import compiled
from features.feature import Feature, History, Key, Learned, Rows, spoken
from features.groups import group_keys
from features.items import Array


class OverTime(Feature):
    """Keeps, for each group and day with sales, the value as it stood when that day closed."""

    family = "time"
    needs_date = True

    by: Key = ()  # the whole market if empty
    premium: bool = False  # take prices relative to the estimate, so that like is compared with like

    @property
    def sources(self) -> tuple[str, ...]:
        return self.by

    @property
    def keys(self) -> tuple[tuple[str, ...], ...]:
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
        return f"{price} of items with the same {spoken(self.by)}" if self.by else f"{price} in the market"

    def running(self, keys: Array, days: Array, prices: Array) -> Array:
        """The value after each sale. The sales are sorted by group, then day."""
        raise NotImplementedError

    def fit(self, history: History) -> Learned:
        items, days = history.rows.items, history.rows.days
        keys = group_keys(items, self.by)
        if ("by day", self.by) not in items.memo:
            items.memo["by day", self.by] = np.lexsort((days, keys))
        order = items.memo["by day", self.by]
        order = order[(history.priced & (keys != 0))[order]]
        keys, days = keys[order], days[order]
        values = self.running(keys, days, (history.residuals if self.premium else history.log_prices)[order])
        closing = np.r_[(keys[1:] != keys[:-1]) | (days[1:] != days[:-1]), True][: len(keys)]
        return {"keys": keys[closing], "days": days[closing], "values": values[..., closing]}

    def transform(self, learned: Learned, rows: Rows) -> Array:
        values = self._before(learned, learned["values"], rows, rows.known, np.nan)
        return np.exp(values) if self.is_price else values

    def _before(self, learned: Learned, values: Array, rows: Rows, days: Array, default: float) -> Array:
        return _as_of(learned["keys"], learned["days"], values, group_keys(rows.items, self.by), days, default)


class Last(OverTime):
    kind: str = "last"
    lag: int = Field(default=1, ge=1)

    def describe(self) -> str:
        return f"The last {self._subject}" + (f", {self.lag} sales back." if self.lag > 1 else ".")

    def running(self, keys: Array, days: Array, prices: Array) -> Array:
        earlier = np.arange(len(keys)) - (self.lag - 1)
        return np.where(earlier >= np.searchsorted(keys, keys), prices[np.maximum(earlier, 0)], np.nan)


class Window(OverTime):
    kind: str = "window"
    days: int = Field(ge=1)

    def describe(self) -> str:
        return f"The mean {self._subject} over the {self.days} days before."

    def running(self, keys: Array, days: Array, prices: Array) -> Array:
        return np.array(_running_sums(keys, days, prices, np.inf))

    def transform(self, learned: Learned, rows: Rows) -> Array:
        total, count = (
            self._before(learned, sums, rows, rows.known, 0.0)
            - self._before(learned, sums, rows, rows.known - self.days, 0.0)
            for sums in learned["values"]
        )
        means = total / np.where(count > 0, count, np.nan)
        return np.asarray(np.exp(means) if self.is_price else means)


class WeightedMean(OverTime):
    kind: str = "weighted_mean"
    half_life: float = Field(gt=0)  # days

    def describe(self) -> str:
        return f"The mean {self._subject}, in which a sale's weight halves every {self.half_life:g} days."

    def running(self, keys: Array, days: Array, prices: Array) -> Array:
        totals, weights = _running_sums(keys, days, prices, self.half_life)
        # One imagined sale at the estimate keeps a lone real one from setting the premium.
        return np.asarray(totals / (weights + self.premium))


class DaysSince(OverTime):
    kind: str = "days_since"

    @property
    def is_price(self) -> bool:
        return False

    def describe(self) -> str:
        return "Days since the last sale" + (f" with the same {spoken(self.by)}." if self.by else ".")

    def running(self, keys: Array, days: Array, prices: Array) -> Array:
        return days

    def transform(self, learned: Learned, rows: Rows) -> Array:
        return np.asarray(rows.known - super().transform(learned, rows))


@compiled
def _running_sums(keys: Array, days: Array, prices: Array, half_life: float) -> tuple[Array, Array]:
    totals, weights = prices.copy(), np.ones(len(prices))
    for row in range(1, len(prices)):
        if keys[row] == keys[row - 1]:
            kept = 0.5 ** ((days[row] - days[row - 1]) / half_life)
            totals[row] += kept * totals[row - 1]
            weights[row] += kept * weights[row - 1]
    return totals, weights


@compiled
def _as_of(table: Array, closed: Array, values: Array, keys: Array, days: Array, default: float) -> Array:
    found = np.empty(len(keys))
    for row in range(len(keys)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) >> 1
            if table[middle] < keys[row] or (table[middle] == keys[row] and closed[middle] < days[row]):
                low = middle + 1
            else:
                high = middle
        found[row] = values[low - 1] if low and table[low - 1] == keys[row] else default
    return found
