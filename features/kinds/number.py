"""Numbers as they stand, ordered grades, and ratios."""

from typing import ClassVar

import numpy as np

from features.feature import Context, Feature, Learned, OfColumn
from features.items import Array


class Number(OfColumn):
    family = "raw columns"
    accepts: ClassVar[tuple[str, ...]] = ("number", "date")

    kind: str = "number"

    @property
    def direction(self) -> int:
        return 1

    def describe(self) -> str:
        return f"The item's {self.column}."

    def transform(self, learned: Learned, context: Context) -> Array:
        return context.number(self.column)


class Grade(Number):
    accepts = ("grade",)

    kind: str = "grade"

    def describe(self) -> str:
        return f"The rank of the item's {self.column}, from 0 for the worst."


class Ratio(Feature):
    family = "ratios"
    accepts = ("number", "feature")

    kind: str = "ratio"
    of: str
    to: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.of, self.to)

    def describe(self) -> str:
        return f"{self.of} divided by {self.to}."

    def transform(self, learned: Learned, context: Context) -> Array:
        with np.errstate(all="ignore"):
            ratios = context.number(self.of) / context.number(self.to)
        return np.where(np.isfinite(ratios), ratios, np.nan)
