"""What every feature kind has in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from features.bursts import burst_weights
from features.columns import Column, Order
from features.groups import Key, look_up
from features.items import Array, Items, label_hash, today

Learned = dict[str, Array]
# The spec may write a key of one column without brackets.
OptionalKey = Annotated[Key, BeforeValidator(lambda key: [key] if isinstance(key, str) else key)]
RequiredKey = Annotated[OptionalKey, Field(min_length=1)]


@dataclass(frozen=True, slots=True)
class Context:
    """The items being transformed, and what has been worked out for them so far."""

    items: Items
    columns: Mapping[str, Column]
    date: str | None  # the name of the date column
    days: Array  # (items,) the whole day on which each would sell
    market_days: Array  # the same, but at most a day past the last sale: what is known of the market stops there
    earlier: dict[str, Array] = field(default_factory=dict)  # the values of the features declared earlier

    @classmethod
    def of(cls, items: Items, columns: Mapping[str, Column], date: str | None) -> Self:
        """For past sales, each of which sees the market of its own day."""
        days = sale_days(items, date)
        return cls(items, columns, date, days, days)

    def number(self, name: str) -> Array:
        """A number, date or grade column, or an earlier feature, as floats."""
        if name == self.date:
            return self.market_days
        column = self.columns.get(name)
        if column is None:
            values = self.earlier[name]
            return values if values.ndim == 1 else values[0]
        if column.type == "grade":
            return grade_ranks(column, self.items.hashes(name))
        return self.items[name]


def sale_days(items: Items, date: str | None) -> Array:
    """(items,) the whole day on which each would sell: its value in the date column, or else today."""
    if date is None:
        return np.full(len(items), today())
    return np.where(np.isnan(items[date]), today(), np.floor(items[date]))


def grade_ranks(column: Column, hashes: Array) -> Array:
    """From 0 for the worst level; NaN for a label that is not among the levels."""
    return look_up(*_rank_table(column.levels), hashes, np.nan)


@cache
def _rank_table(levels: tuple[str, ...]) -> tuple[Array, Array]:
    hashes, ranks = np.unique([label_hash(level) for level in levels], return_index=True)
    return hashes, ranks.astype(np.float64)


@dataclass(frozen=True, slots=True)
class History:
    """The sales that a feature learns from. The arrays are (sales,), and NaN where the price is hidden."""

    context: Context
    log_prices: Array
    premiums: Array  # log price less the estimate
    orders: Mapping[str, Order] = field(default_factory=dict)
    product: Key = ()  # the columns that name it, coarsest first

    @property
    def weights(self) -> Array:
        """Of each sale, as evidence of the market."""
        return burst_weights(self.context.items, self.product, self.context.date)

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
    price_columns: ClassVar[int] = 1  # if `is_price`, how many of its first columns in the matrix are prices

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
    def keys(self) -> tuple[Key, ...]:
        """The keys of the groups that it looks up, finest first."""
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
        """Whether it learns from `History.premiums`."""
        return self.is_premium

    @property
    def direction(self) -> int:
        """1 if it rises with its one source, -1 if it falls, 0 if neither holds."""
        return 0

    def keeps_order(self, source: str) -> bool:
        """Whether the price can still be kept in this column's order."""
        return self.direction != 0

    def ordered(self, learned: Learned, columns: Mapping[str, Column]) -> dict[str, int]:
        """The columns whose log effects fill its last places in the matrix, each with the direction that it keeps."""
        return {}

    def width(self, learned: Learned) -> int:
        """How many columns of the matrix it fills."""
        return 1

    def check(self, columns: Mapping[str, Column]) -> None:
        """Raise ValueError if its settings do not suit these columns."""

    def describe(self) -> str:
        raise NotImplementedError

    def fit(self, history: History) -> Learned:
        return {}

    def refit(self, history: History, before: Learned) -> Learned:
        """For trees that were grown on `before`, so its values have to keep their meaning."""
        return self.fit(history)

    def transform(self, learned: Learned, context: Context) -> Array:
        """(items,) or (width, items) floats; NaN stands for unknown."""
        raise NotImplementedError


class OfColumn(Feature):
    column: str

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.column,)
