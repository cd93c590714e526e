"""The kinds that price an item by regression (see `features.estimate`). They are how text and vectors are read."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from pydantic import Field

from features.columns import Column, Order
from features.estimate.fitting import fit_estimate, refit_estimate
from features.estimate.layout import Layout
from features.estimate.model import OUTPUTS, PRICE_OUTPUTS, FittedEstimate, estimate
from features.feature import Context, Feature, History, Learned, OfColumn, RequiredKey
from features.groups import Key
from features.items import Array


class Regression(Feature):
    family = "estimate"
    price_columns = PRICE_OUTPUTS

    @property
    def terms(self) -> tuple[Key, ...]:
        raise NotImplementedError

    @property
    def is_price(self) -> bool:
        return True

    def keeps_order(self, source: str) -> bool:
        return not any(source in term[:-1] for term in self.terms)

    def ordered(self, learned: Learned, columns: Mapping[str, Column]) -> dict[str, int]:
        names = {source: name for name, source in Layout.of(self.terms, columns).sources.items()}
        return {names[source]: direction for source, direction in learned["curves"][["source", "direction"]].tolist()}

    def width(self, learned: Learned) -> int:
        return OUTPUTS + len(learned["curves"])

    def fit(self, history: History) -> Learned:
        layout = Layout.of(self.terms, history.context.columns, history.context.date, history.orders)
        return fit_estimate(layout, history)._asdict()

    def refit(self, history: History, before: Learned) -> Learned:
        kept = {name: Order(way, True) for name, way in self.ordered(before, history.context.columns).items() if way}
        history = replace(history, orders={**history.orders, **kept})  # the trees hold these directions
        return refit_estimate(self._layout(history.context), history, FittedEstimate(**before))._asdict()

    def transform(self, learned: Learned, context: Context) -> Array:
        return estimate(FittedEstimate(**learned), self._layout(context).inputs(context))

    @cached_property
    def _layouts(self) -> list[tuple[object, Layout]]:
        return []

    def _layout(self, context: Context) -> Layout:
        """Kept for each spec that has this feature, since making it takes longer than pricing an item."""
        for columns, layout in self._layouts:
            if columns is context.columns:
                return layout
        layout = Layout.of(self.terms, context.columns, context.date)
        self._layouts.append((context.columns, layout))
        return layout


class Estimate(Regression):
    accepts = ("number", "category", "grade", "date", "text", "vector")

    kind: str = "estimate"
    # A term of several columns is the last one's effect within the others.
    of: tuple[RequiredKey, ...] = Field(min_length=1)

    @property
    def terms(self) -> tuple[Key, ...]:
        return self.of

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for term in self.of for column in term))

    def check(self, columns: Mapping[str, Column]) -> None:
        for term in self.of:
            if any(columns[name].type in ("text", "vector") for name in term[:-1]):
                raise ValueError(f"in the term {list(term)}, only the last column may be text or a vector")

    def describe(self) -> str:
        return f"A first estimate of the price, adding up the effects of {', '.join(self.sources)}."


class Text(OfColumn, Regression):
    accepts = ("text",)

    kind: str = "text"

    @property
    def terms(self) -> tuple[Key, ...]:
        return ((self.column,),)

    def describe(self) -> str:
        return f"The price that the item's {self.column} alone suggests."


class Vector(Text):
    accepts = ("vector",)

    kind: str = "vector"
