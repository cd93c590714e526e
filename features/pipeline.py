"""`fit` and `transform`: the only way to features, for training, serving, the skew check and the audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.estimate.model import OUTPUTS
from features.feature import Context, History, Learned, sale_days
from features.items import Array, Items, Sales
from features.spec import Spec


@dataclass(frozen=True)
class State:
    """What the features have learned."""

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


def fit(spec: Spec, sales: Sales, product: Sequence[str] = (), before: State | None = None) -> State:
    """Learn every feature's state from the sales whose prices are not hidden.

    Transforming those same sales would show each row its own price. For rows to train on, hide some with
    `Sales.hiding`, fit, and transform the hidden ones. `product` are the columns that name it, coarsest first. With
    `before`, the result suits the trees that it served.
    """
    log_prices = premiums = np.log(sales.prices)
    context, learned = Context.of(sales.items, spec.fields, spec.date), {}
    for name, feature in spec.features.items():
        history = History(context, log_prices, premiums, spec.orders, tuple(product))
        learned[name] = feature.refit(history, before.learned[name]) if before else feature.fit(history)
        if name == spec.estimate and any(other.needs_estimate for other in spec.features.values()):
            outputs = feature.transform(learned[name], context)
            premiums = log_prices - np.log(outputs[0]) - outputs[OUTPUTS:].sum(axis=0)
    return State(spec, learned, float(np.floor(sales.days.max())))


def transform(state: State, items: Items, days: Array | None = None) -> Array:
    """The matrix, (items, state.width). No item's row depends on another item.

    `days` (items,) stands in for `sale_days`, to price items as of the past even without a date column.
    """
    spec = state.spec
    days = sale_days(items, spec.date) if days is None else days
    context = Context(items, spec.fields, spec.date, days, np.minimum(days, state.last_day + 1))
    matrix = np.empty((state.width, len(items)))
    for name, feature in spec.features.items():
        matrix[state.slices[name]] = context.earlier[name] = feature.transform(state.learned[name], context)
    return matrix.T
