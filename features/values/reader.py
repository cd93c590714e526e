"""Items and sales that arrive one at a time, as JSON objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from features.columns import Column, plain_name
from features.errors import BadInput
from features.items import Value, today
from features.spec import Spec, did_you_mean
from features.values.parsers import LONGEST_LABEL, Parser, latest_day, parser, price_parser, quoted, shown
from features.values.sales import NewSale, stored_columns

Slots = dict[str, tuple[int, Parser] | None]  # where a field goes and how it is parsed; None passes it unread
LABEL = Column(type="category")


def aliases(spec: Spec) -> dict[str, str]:
    """The spec's name for `price`, `sold_at` and `sale_id`, which work wherever no column is called so."""
    own = {"price": spec.price, "sold_at": spec.date, "sale_id": spec.sale_id}
    taken = {plain_name(name) for name in spec.columns}
    return {alias: name or alias for alias, name in own.items() if plain_name(alias) not in taken}


def no_usable_field(spec: Spec) -> BadInput:
    wanted = [name for name in spec.fields if name != spec.date]
    return BadInput(f"The item has no usable field. Give at least one of: {', '.join(wanted[:12])}.")


class ItemReader:
    """Built once for a model. `also_accepted` names the columns of other versions, which pass unread."""

    def __init__(self, spec: Spec, also_accepted: Iterable[str] = ()) -> None:
        self._spec = spec
        self._passed = [*also_accepted, *spec.columns, *aliases(spec), "prediction_id"]
        self._item_slots = self._slots({name: parser(name, column) for name, column in spec.fields.items()})
        self._width = len(spec.fields)
        self._usable = [place for place, name in enumerate(spec.fields) if name != spec.date]

        self._stored = stored_columns(spec)
        self._price = price_parser(spec.price, spec.columns[spec.price], spec.currency)
        date, sale_id = spec.date or "sold_at", spec.sale_id or "sale_id"
        apart = {
            spec.price: self._price,
            date if spec.date or date in aliases(spec) else "": parser(
                date, spec.columns.get(date, Column(type="date"))
            ),
            sale_id: parser(sale_id, LABEL),
            "prediction_id": parser("prediction_id", LABEL),
        }
        kept = {name: parser(name, column) for name, column in self._stored.items()}
        self._sale_names = [*apart, *(name for name in kept if name not in apart)]
        self._sale_slots = self._slots(apart | kept)

    def read(self, item: Mapping[str, Any]) -> list[Value]:
        """The item's values in the order of `spec.fields`."""
        row = self._fill(item, self._item_slots, self._width)
        for place in self._usable:
            if row[place] is not None:
                return row
        raise no_usable_field(self._spec)

    def read_sale(self, sale: Mapping[str, Any]) -> NewSale:
        row = self._fill(sale, self._sale_slots, len(self._sale_names))
        price, day, sale_id, prediction_id = row[:4]
        given = {name: value for name, value in zip(self._sale_names, row, strict=True) if value is not None}
        if self._spec.date is None:
            day = None
        elif day is None:
            day = today()
        elif day > latest_day():
            raise BadInput(f"{self._spec.date} is in the future. Record a sale once it has happened.", self._spec.date)
        values = {plain_name(name): shown(kept, given[name]) for name, kept in self._stored.items() if name in given}
        if not values:
            raise no_usable_field(self._spec)
        return NewSale(self._price(price), day, sale_id, prediction_id, values, None)

    def _slots(self, parsers: dict[str, Parser]) -> Slots:
        slots: Slots = dict.fromkeys(map(plain_name, self._passed))
        slots |= {plain_name(name): (place, parse) for place, (name, parse) in enumerate(parsers.items())}
        slots |= {plain_name(alias): slots[plain_name(name)] for alias, name in aliases(self._spec).items()}
        return slots | {name: slots[plain_name(name)] for name in self._passed}  # the usual spellings need no folding

    def _fill(self, item: Mapping[str, Any], slots: Slots, width: int) -> list[Any]:
        row: list[Any] = [None] * width
        for name, value in item.items():
            slot = slots[name] if name in slots else self._respelt(name, slots)
            if slot is not None and value is not None:
                place, parse = slot
                if row[place] is not None:
                    raise BadInput(f"{quoted(name)} is given twice, under two names. Keep one.", name)
                row[place] = parse(value)
        return row

    def _respelt(self, name: str, slots: Slots) -> tuple[int, Parser] | None:
        name = name[:LONGEST_LABEL]
        if plain_name(name) not in slots:
            hint = did_you_mean(name, self._spec.columns) or f" The fields are: {', '.join(self._spec.fields)}."
            raise BadInput(f"Unknown field {quoted(name)}.{hint}", quoted(name)[1:-1])
        return slots[plain_name(name)]
