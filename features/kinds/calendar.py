"""The day of sale, and an item's age on it."""

from typing import Literal

import numpy as np

from features.feature import Context, Feature, Learned, OfColumn
from features.items import Array

DAYS_A_YEAR = 365.2425


class Calendar(Feature):
    family = "time"
    needs_date = True

    kind: str = "calendar"
    part: Literal["month", "weekday", "weekend"]

    @property
    def sources(self) -> tuple[str, ...]:
        return ()

    @property
    def follows_calendar(self) -> bool:
        return True

    def describe(self) -> str:
        return {
            "month": "The month of the sale, from 1 to 12.",
            "weekday": "The weekday of the sale, from 0 for Monday.",
            "weekend": "Whether the sale is on a Saturday or Sunday.",
        }[self.part]

    def transform(self, learned: Learned, context: Context) -> Array:
        if self.part == "month":
            return np.asarray(context.days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12 + 1.0)
        weekdays = (context.days + 3) % 7  # day 0 was a Thursday
        return np.asarray(weekdays if self.part == "weekday" else (weekdays >= 5) * 1.0)


class Age(OfColumn):
    family = "time"
    accepts = ("number", "date")
    needs_date = True

    kind: str = "age"

    @property
    def follows_calendar(self) -> bool:
        return True

    @property
    def direction(self) -> int:
        return -1

    def describe(self) -> str:
        return f"Years from {self.column} to the sale."

    def transform(self, learned: Learned, context: Context) -> Array:
        if context.columns[self.column].type == "date":
            return np.asarray((context.days - context.items[self.column]) / DAYS_A_YEAR)
        return np.asarray(context.days / DAYS_A_YEAR + (1970 - context.items[self.column]))
