"""What every feature kind has in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from features.columns import Column
from features.groups import look_up
from features.items import Array, Items, label_key

Learned = dict[str, Array]
# A key is one column or several; the spec may write a single one without brackets.
Key = Annotated[tuple[str, ...], BeforeValidator(lambda key: [key] if isinstance(key, str) else key)]
FullKey = Annotated[Key, Field(min_length=1)]


@dataclass(frozen=True, slots=True)
class Rows:
    """The items being transformed, and what has been worked out for them so far."""

    items: Items
    columns: Mapping[str, Column]
    days: Array  # the whole day on which each would sell
    known: Array  # the same, but at most a day past the last sale: what is known of the market stops there
    date: str | None  # the name of the date column
    values: dict[str, Array] = field(default_factory=dict)  # of the features declared earlier

    def number(self, name: str) -> Array:
        """A number, date or grade column, or an earlier feature, as floats."""
        if name == self.date:
            return self.known
        column = self.columns.get(name)
        if column is None:
            values = self.values[name]
            return values if values.ndim == 1 else values[0]
        if column.type == "grade":
            return grade_ranks(column, self.items.keys(name))
        return self.items[name]


def grade_ranks(column: Column, keys: Array) -> Array:
    """From 0 for the worst level; NaN for a label that is not among the levels."""
    return look_up(*_ranks(column.levels), keys, np.nan)


@cache
def _ranks(levels: tuple[str, ...]) -> tuple[Array, Array]:
    keys, ranks = np.unique([label_key(level) for level in levels], return_index=True)
    return keys, ranks.astype(np.float64)


@dataclass(frozen=True, slots=True)
class History:
    """The sales that a feature learns from. A row whose price is hidden has NaN in both price arrays."""

    rows: Rows
    log_prices: Array
    residuals: Array  # log price less the estimate

    @property
    def priced(self) -> Array:
        return np.asarray(~np.isnan(self.log_prices))


class Feature(BaseModel):
    """A kind is a subclass in `features/kinds/`: its fields are its settings in `goingrate.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kinds: ClassVar[dict[str, type["Feature"]]] = {}
    family: ClassVar[str]  # its rung on the audit's ladder
    accepts: ClassVar[tuple[str, ...]] = ("number", "category", "grade", "date")  # column types
    needs_date: ClassVar[bool] = False

    kind: str
    about: str | None = None

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str):
            Feature.kinds[kind] = cls

    @property
    def sentence(self) -> str:
        return self.about or self.describe()

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns, or earlier features, that it reads."""
        raise NotImplementedError

    @property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        """The groups that it looks up, finest first."""
        return ()

    @property
    def follows_calendar(self) -> bool:
        """Whether it moves as time passes, even if the same items keep coming."""
        return False

    @property
    def is_categorical(self) -> bool:
        """Whether its values are codes, in no order."""
        return False

    @property
    def is_price(self) -> bool:
        """Whether its values are prices, which the trees then see relative to the estimate."""
        return False

    @property
    def is_premium(self) -> bool:
        """Whether its values are log prices less the estimate."""
        return False

    @property
    def needs_estimate(self) -> bool:
        """Whether it learns from `History.residuals`."""
        return self.is_premium

    @property
    def direction(self) -> int:
        """1 if it rises with its one source, -1 if it falls, 0 if neither holds."""
        return 0

    @property
    def keeps_order(self) -> bool:
        """Whether it may read a column that is declared increasing or decreasing."""
        return self.direction != 0

    def width(self, learned: Learned) -> int:
        """How many columns of the matrix it fills."""
        return 1

    def check(self, columns: Mapping[str, Column]) -> None:
        """Raise ValueError if its settings do not suit these columns."""

    def describe(self) -> str:
        raise NotImplementedError

    def fit(self, history: History) -> Learned:
        return {}

    def transform(self, learned: Learned, rows: Rows) -> Array:
        """One float for each row, or `width` arrays of them; NaN stands for unknown."""
        raise NotImplementedError


class OfColumn(Feature):
    column: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.column,)


def spoken(key: tuple[str, ...]) -> str:
    return " and ".join(key)
