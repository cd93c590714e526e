"""`fit` and `transform`: the only way to features, for training, serving, the skew check and the audit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.feature import History, Learned, Rows
from features.items import Array, Items, Sales, today
from features.kinds.estimate import Estimate
from features.spec import Spec


@dataclass(frozen=True)
class State:
    spec: Spec
    learned: dict[str, Learned]
    last_day: float  # of the sales that it has learned from

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Each feature's columns in the matrix."""
        slices, start = {}, 0
        for name, feature in self.spec.features.items():
            slices[name] = slice(start, start := start + feature.width(self.learned[name]))
        return slices

    @cached_property
    def width(self) -> int:
        return max((columns.stop for columns in self.slices.values()), default=0)

    @cached_property
    def estimate(self) -> str | None:
        return anchor(self.spec)


def anchor(spec: Spec) -> str | None:
    """The feature that premiums are relative to, and that the trees start from: the first estimate."""
    return next((name for name, feature in spec.features.items() if isinstance(feature, Estimate)), None)


def sale_days(spec: Spec, items: Items) -> Array:
    """The whole day on which each item would sell: its date, or else today."""
    days: Array | None = items.memo.get(("days", spec.date))
    if days is None:
        days = np.full(len(items), today())
        if spec.date is not None:
            days = np.where(np.isnan(items[spec.date]), days, np.floor(items[spec.date]))
        sell_on(spec, items, days)
    return days


def sell_on(spec: Spec, items: Items, days: Array) -> None:
    """Fix the days on which these items would sell, to price them as of the past even without a date column."""
    items.memo["days", spec.date] = days


def fit(spec: Spec, sales: Sales) -> State:
    """Learn every feature's state from the sales whose prices are not hidden.

    Transforming those same sales would show each row its own price. For rows to train on, hide some with
    `Sales.hiding`, fit, and transform the hidden ones.
    """
    log_prices = residuals = np.log(sales.prices)
    days = sale_days(spec, sales.items)
    rows, learned, estimate = Rows(sales.items, spec.fields, days, days, spec.date), {}, anchor(spec)
    for name, feature in spec.features.items():
        learned[name] = feature.fit(History(rows, log_prices, residuals))
        if name == estimate and any(other.needs_estimate for other in spec.features.values()):
            residuals = log_prices - np.log(feature.transform(learned[name], rows)[0])
    return State(spec, learned, float(np.floor(sales.days.max())))


def transform(state: State, items: Items) -> Array:
    """A row of features for each item, which depends on no other item."""
    spec, days = state.spec, sale_days(state.spec, items)
    rows = Rows(items, spec.fields, days, np.minimum(days, state.last_day + 1), spec.date)
    matrix = np.empty((state.width, len(items)))
    for name, feature in spec.features.items():
        matrix[state.slices[name]] = rows.values[name] = feature.transform(state.learned[name], rows)
    return matrix.T
