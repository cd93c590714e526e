"""The spec: a market's columns and the features made from them."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny, ValidationError, model_validator

import features.kinds  # noqa: F401  (registers every kind)
from features.columns import QUERY_COLUMN, Column, Order
from features.errors import BadInput
from features.feature import Feature
from features.names import Names, did_you_mean, plain_name

QUERY = "query"  # an item in one line of free text, unless the user has a column of that name


def _as_its_kind(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    kind = Feature.kinds.get(str(settings.get("kind")))
    if kind is None:
        raise ValueError(f"kind must be one of {', '.join(sorted(Feature.kinds))}")
    return kind.model_validate(settings)


class Inferred(BaseModel):
    """What tells the lines that inference wrote from the user's own."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sales: int  # that it had seen
    lines: str  # a checksum for each


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    price: str
    date: str | None = None
    sale_id: str | None = None
    currency: str | None = None
    inferred: Inferred | None = None
    columns: dict[str, Column]  # under the user's own spelling; the price, date and sale id are among them
    features: dict[str, Annotated[SerializeAsAny[Feature], BeforeValidator(_as_its_kind)]] = {}

    @classmethod
    def from_dict(cls, settings: dict[str, Any], origin: str = "The spec") -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            problem = first["msg"].removeprefix("Value error, ").rstrip("?.")
            ending = "?" if first["msg"].endswith("?") else "."
            raise BadInput(f"{origin}{', ' if place else ''}{place}: {problem}{ending}", place or None) from error

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without the settings that are at their defaults."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        kinds = {name: {"kind": feature.kind} | settings["features"][name] for name, feature in self.features.items()}
        return settings | {"features": kinds}

    def with_features(self, features: dict[str, Feature]) -> Self:
        settings = {name: getattr(self, name) for name in type(self).model_fields}
        return self.from_dict(settings | {"features": features})

    def hiding(self, names: Collection[str]) -> Self:
        """With these columns no longer shown."""
        hidden = {name: self.columns[name].model_copy(update={"show": False}) for name in names}
        return self.from_dict(self.to_dict() | {"columns": self.columns | hidden})

    @cached_property
    def fields(self) -> dict[str, Column]:
        """The columns of an item: all that are not ignored, the price or the sale id."""
        outcome = (self.price, self.sale_id)
        return {
            name: column for name, column in self.columns.items() if column.type != "ignore" and name not in outcome
        }

    @cached_property
    def takes_query(self) -> bool:
        return Names(self.columns).find(QUERY) is None

    @cached_property
    def readable(self) -> dict[str, Column]:
        """All that may be said of an item: its fields, and a query."""
        return self.fields | ({QUERY: QUERY_COLUMN} if self.takes_query else {})

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The fields that some feature reads, but for the date."""
        read = {column for name in self.features for column in self.columns_of(name)}
        return tuple(name for name in self.item_fields if name in read)

    @cached_property
    def estimate(self) -> str | None:
        """The feature that premiums are relative to, and that the trees start from: the first of its kind."""
        return next((name for name, feature in self.features.items() if feature.kind == "estimate"), None)

    @cached_property
    def item_fields(self) -> tuple[str, ...]:
        """The fields that say what an item is: all but the date."""
        return tuple(name for name in self.fields if name != self.date)

    @cached_property
    def orders(self) -> dict[str, Order]:
        """Of the inputs that keep one. By default that takes an estimate that reads it, and no feature that cannot."""
        orders = {name: order for name in self.inputs if (order := self.columns[name].order_as(name))}
        estimated = self.features[self.estimate].sources if self.estimate else ()

        def can_keep(name: str) -> bool:
            readers = (each for own, each in self.features.items() if name in self.columns_of(own))
            return name in estimated and all(name in each.sources and each.keeps_order(name) for each in readers)

        return {name: order for name, order in orders.items() if order.is_declared or can_keep(name)}

    def lineage(self, name: str) -> list[str]:
        """A column, then each coarser one that it nests in."""
        line = [name]
        while (parent := self.columns[line[-1]].within) in self.fields and parent not in line:
            line.append(parent)
        return line

    def columns_of(self, feature: str) -> tuple[str, ...]:
        """The columns behind a feature, through any features that it reads."""
        nested = (((s,) if s in self.columns else self.columns_of(s)) for s in self.features[feature].sources)
        return tuple(dict.fromkeys(column for columns in nested for column in columns))

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if len({plain_name(name) for name in self.columns}) < len(self.columns):
            raise ValueError("two columns have the same name but for case or spacing")
        for role, name, wanted in (("price", self.price, "number"), ("date", self.date, "date")):
            if name is not None and (name not in self.columns or self.columns[name].type != wanted):
                raise ValueError(f'{role} = "{name}" must name a column of type "{wanted}" under [columns]')
        for name, column in self.columns.items():
            if column.within is not None and column.within not in self.columns:
                raise ValueError(f'column "{name}" is within "{column.within}", which is not under [columns]')
        return self

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        if self.date and self.columns[self.date].effect:
            raise ValueError("the date of sale cannot have an effect declared, since ranges follow the market")
        earlier: list[str] = []
        for name, feature in self.features.items():
            if feature.needs_date and self.date is None:
                raise ValueError(f'feature "{name}" needs the date of sale; name its column with date = "..."')
            if feature.needs_estimate and self.estimate not in earlier:
                raise ValueError(f'feature "{name}" is a premium, so a feature of kind "estimate" must come before it')
            for source in feature.sources:
                if source in self.fields:
                    self._check_source(name, source)
                elif source in self.columns:
                    raise ValueError(f'feature "{name}" reads "{source}", which is ignored or known only once sold')
                elif source not in earlier or "feature" not in feature.accepts:
                    raise ValueError(f'feature "{name}" reads unknown "{source}".{did_you_mean(source, self.fields)}')
            feature.check(self.columns)
            earlier.append(name)
        return self

    def _check_source(self, name: str, source: str) -> None:
        feature, column = self.features[name], self.columns[source]
        if column.type not in feature.accepts:
            raise ValueError(f'feature "{name}" cannot read "{source}", a {column.type} column')
        if column.effect in (None, "any"):
            return
        if not (feature.direction or feature.family == "estimate"):
            remedy = f'make its kind "{column.type}"' if feature.kind == "category" else "remove that feature"
            raise ValueError(f'"{source}" is declared {column.effect}, which feature "{name}" cannot honour; {remedy}')
        for other, reader in self.features.items():
            if feature.direction and name in reader.sources and name not in self.columns:
                raise ValueError(f'"{source}" is declared {column.effect}, so feature "{other}" may not read "{name}"')
