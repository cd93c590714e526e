"""Items and sales that arrive one at a time, as JSON objects."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from features.columns import Column
from features.errors import BadInput
from features.items import Value
from features.names import Names, did_you_mean, plain_name
from features.spec import Spec
from features.values.parsers import LONGEST_LABEL, parser, quoted
from features.values.sales import NewSale, SaleRules, unit_price


def aliases(spec: Spec) -> dict[str, str]:
    """The spec's name for `price`, `sold_at` and `sale_id`, which work wherever no column is called so."""
    own, columns = {"price": spec.price, "sold_at": spec.date, "sale_id": spec.sale_id}, Names(spec.columns)
    return {alias: name or alias for alias, name in own.items() if columns.find(alias) is None}


def no_usable_field(spec: Spec) -> BadInput:
    return BadInput(f"The item has no usable field. Give at least one of: {', '.join(spec.item_fields[:12])}.")


class _ObjectReader:
    """Parses an object's fields into a row, in the order of `parsers`. Other known names pass unread."""

    def __init__(self, spec: Spec, parsers: Mapping[str, Callable[[Any], Any]], also_accepted: Iterable[str]) -> None:
        self._spec, self._width = spec, len(parsers)
        slots = {name: (position, parse) for position, (name, parse) in enumerate(parsers.items())}
        own = {name: name for name in (*spec.columns, *parsers, "prediction_id")}
        own |= {alias: name for alias, name in aliases(spec).items() if alias not in own}
        self._slots = {spelling: slots.get(name) for spelling, name in own.items()}
        known = Names(own)
        self._slots |= {name: None for name in also_accepted if known.find(name) is None}
        self._names = Names(self._slots)

    def reads(self, name: str) -> bool:
        return self._slots.get(self._names.find(name) or "") is not None

    def _row(self, fields: Mapping[str, Any]) -> list[Any]:
        row: list[Any] = [None] * self._width
        slots = self._slots
        for name, value in fields.items():
            slot = slots[name if name in slots else self._respelt(name)]
            if slot is not None and value is not None:
                position, parse = slot
                if row[position] is not None:
                    raise BadInput(f"{quoted(name)} is given twice, under two names. Keep one.", name)
                row[position] = parse(value)
        return row

    def _respelt(self, name: str) -> str:
        name = name[:LONGEST_LABEL]
        if (found := self._names.find(name)) is None:
            hint = did_you_mean(name, self._spec.columns) or f" The fields are: {', '.join(self._spec.fields)}."
            raise BadInput(f"Unknown field {quoted(name)}.{hint}", quoted(name)[1:-1])
        return found


class ItemReader(_ObjectReader):
    """Built once for a model. `also_accepted` names the columns of other versions."""

    def __init__(self, spec: Spec, also_accepted: Iterable[str] = ()) -> None:
        super().__init__(spec, {name: parser(name, column) for name, column in spec.readable.items()}, also_accepted)
        self._usable = [position for position, name in enumerate(spec.readable) if name != spec.date]

    def read(self, item: Mapping[str, Any]) -> list[Value]:
        """The item's values in the order of `spec.readable`."""
        row = self._row(item)
        for position in self._usable:
            if row[position] is not None:
                return row
        raise no_usable_field(self._spec)


class SaleReader(_ObjectReader):
    def __init__(self, spec: Spec, also_accepted: Iterable[str] = ()) -> None:
        rules = self._rules = SaleRules(spec)
        parsers: dict[str, Callable[[Any], Any]]
        parsers = {rules.price_name: rules.price, rules.id_name: rules.sale_id, "prediction_id": rules.prediction_id}
        parsers |= {
            name: parse for name, parse in ((spec.date, rules.day), (rules.currency_name, rules.currency)) if name
        }
        if "sale_id" in aliases(spec):  # it may come beside the market's own id, and then it counts
            parsers["sale_id"] = rules.sale_id
        if rules.quantity_name:
            parsers[rules.quantity_name] = parser(rules.quantity_name, Column(type="number"))
        parsers |= {name: check for name, check in rules.statuses.items() if name not in rules.values}
        super().__init__(spec, parsers | rules.values, also_accepted)
        self._parts, self._order = {*parsers}, [*parsers, *rules.values]

    def read(self, sale: Mapping[str, Any]) -> NewSale:
        """A sale with an id may be a correction, which needs only what it changes."""
        spec, rules = self._spec, self._rules
        given = dict(zip(self._order, self._row(sale), strict=True))
        named = {self._names.find(name) for name in sale}
        values = {plain_name(name): given[name] for name in rules.values if name in named}
        sale_id = (given["sale_id"] if "sale_id" in self._parts else None) or given[rules.id_name]
        if sale_id is None:
            if all(value is None for value in values.values()):
                raise no_usable_field(spec)
            rules.price(given[spec.price])
        price, day = given[spec.price] or math.nan, given[spec.date] if spec.date else None
        if pieces := given.get(rules.quantity_name or ""):
            price = float(unit_price(price, pieces))
        return NewSale(price, day, sale_id, given["prediction_id"], values)
