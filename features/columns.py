"""What the user's columns mean and how their values are written."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

from features.names import Words

WEAR = Words(
    "*mileage *odometer odo miles km kms kilometers kilometres *kilometer kilométrage *kilometraje chilometraggio "
    "*quilometragem *laufleistung przebieg пробег *走行距離 *里程 *주행거리 *betriebsstunden hours owners accidents "
    "*shutter actuations wear"
)
RATE = Words("per pro par por max top speed range reserve battery distance to from")  # km per litre, hours of reserve
CONDITION = Words(
    "*condition cond grade grading *zustand état estado condizione condizioni staat состояние *成色 *状態"
)


class Order(NamedTuple):
    """How a column's values are ranked by price."""

    direction: int  # in which the price moves as the value rises; 0 if the sales are to tell
    is_declared: bool  # and so holds whatever the sales say


class Column(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    type: Literal["number", "category", "grade", "date", "text", "vector", "ignore"]
    decimal: Literal[".", ","] | None = None  # of a number written as text; unset until a file has shown it
    unit: str | None = None
    order: Literal["ymd", "dmy", "mdy"] | None = None  # of a date written as text
    levels: tuple[str, ...] = ()  # of a grade, worst first
    flag: tuple[str, str] | None = None  # a column of no and yes: its own two spellings, which stand for any other
    size: int | None = None  # of a vector
    within: str | None = None  # the category that this one nests in, as a model does in a brand
    aliases: dict[str, str] = {}  # other names for its labels, as in { JLC = "Jaeger-LeCoultre" }
    effect: Literal["increasing", "decreasing", "any"] | None = None  # on the price, as the value rises
    show: bool = False  # may appear in comparables
    store: bool = False  # keep an ignored column in the database
    not_sold: tuple[str, ...] | None = None  # the values that make a row no sale; unset, the usual words do
    price_is: Literal["each", "total"] | None = None  # on a column of quantities: whether the price is of all of them
    note: str | None = None

    def __hash__(self) -> int:
        return hash((self.type, self.levels, self.size, self.effect))  # `aliases` has no hash

    def order_as(self, name: str) -> Order | None:
        """Under this name. Unless an effect is set, grades, condition scores and measures of wear have an order."""
        if self.effect:
            return None if self.effect == "any" else Order(1 if self.effect == "increasing" else -1, True)
        if self.type == "grade":
            return Order(1, False)
        if self.type == "number" and (CONDITION(name) or (WEAR(name) and not RATE(name))):
            return Order(0 if CONDITION(name) else -1, False)
        return None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type == "grade" and len(self.levels) < 2:
            raise ValueError('a grade needs its levels, worst first, as in levels = ["Fair", "Good", "New"]')
        if self.type == "vector" and not self.size:
            raise ValueError("a vector needs its size, as in size = 512")
        if self.effect and self.type not in ("number", "grade", "date"):
            raise ValueError('only a number, grade or date can have an effect; give it type = "grade" and its levels')
        return self


QUERY_COLUMN = Column(type="text", note="the item in one line")
