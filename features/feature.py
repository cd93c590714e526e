"""What every feature kind has in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

from features.columns import Column
from features.items import Array, Items

Learned = dict[str, Array]
# A key is one column or several; the spec may write a single one without brackets.
Key = Annotated[tuple[str, ...], BeforeValidator(lambda key: [key] if isinstance(key, str) else key)]


@dataclass(frozen=True, slots=True)
class Rows:
    """The items being transformed, and what has been worked out for them so far."""

    items: Items
    columns: Mapping[str, Column]
    days: Array  # the whole day on which each would sell
    values: dict[str, Array] = field(default_factory=dict)  # of the features declared earlier
    shared: dict[Any, Any] = field(default_factory=dict)  # work that several features need

    def number(self, name: str) -> Array:
        return self.items[name] if name in self.columns else self.values[name]


@dataclass(frozen=True, slots=True)
class History:
    """The sales that a feature learns from. A row whose price is hidden has NaN in both price arrays."""

    rows: Rows
    log_prices: Array
    residuals: Array  # log price less the estimate; the log price itself until an estimate is fitted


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
    def direction(self) -> int:
        """1 if it rises with its one source, -1 if it falls, 0 if neither holds."""
        return 0

    def keeps_order(self, column: str) -> bool:
        """Whether it may read a column that is declared increasing or decreasing."""
        return self.direction != 0

    def describe(self) -> str:
        raise NotImplementedError

    def fit(self, history: History) -> Learned:
        return {}

    def transform(self, learned: Learned, rows: Rows) -> Array:
        """One float for each row, or a block of them; NaN stands for unknown."""
        raise NotImplementedError


def spoken(key: tuple[str, ...]) -> str:
    return " and ".join(key)
