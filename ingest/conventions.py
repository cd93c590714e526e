"""How a file writes its numbers and dates: decided once for each column, from all its values."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from features.columns import Column
from features.errors import BadInput
from features.values.currencies import has_no_third_decimal
from features.values.dates import ORDERS, iso, read_date
from features.values.numbers import is_in_unit, read_number
from features.values.parsers import quoted, truth_of
from ingest.files.source import Warn
from ingest.files.table import Table, counted

STRAYS = 0.01  # under this share, values in another convention or currency are slips, and are set aside
CONVENTIONS = ("decimal", "order", "unit", "flag", "price_is")  # the settings of a column that its files show
OTHER = {".": ",", ",": "."}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Ambiguous(BadInput):
    """A column that reads in two ways, until its line in the spec says which."""

    def __init__(self, problem: str, choices: str, name: str, spec: object = "the spec") -> None:
        super().__init__(f"{problem} Set {choices} on the line for {quoted(name)} under [columns] in {spec}.", name)
        self.problem, self.choices = problem, choices


@dataclass
class Clues:
    """What a column's values show. It adds up over the parts of a file.

    A value's traits are "read", and "either" if it reads in two ways. A number may also have:

    - "only ." if no other decimal mark reads it, and "short ." too if its decimals could not be a group of three;
    - "either ." for 12.345, and "padded ." too for 12.500, whose last zero a decimal would not need;
    - the same with ",", and "small" or "large" for a whole number under or over 1000.

    A yes or no in a column of numbers has only "flag".
    A date has each order that reads it, "not" each other order, and "dotted" for 01.02.2024.
    """

    rows: Counter[str] = field(default_factory=Counter)  # with each trait
    examples: dict[str, tuple[str, Any]] = field(default_factory=dict)  # the place and value of each trait's first
    units: Counter[str] = field(default_factory=Counter)
    years: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))  # under each date order

    def add(self, table: Table, name: str, column: Column) -> None:
        traits = self._number_traits if column.type == "number" else self._date_traits
        for code, (value, rows) in enumerate(counted(table[name])):
            for trait in traits(value, rows):
                if trait not in self.examples:
                    line = table.line(int(np.argmax(table[name].codes == code)))
                    self.examples[trait] = f"{table.name}, line {line}", value
                self.rows[trait] += rows

    def _number_traits(self, value: Any, rows: int) -> list[str]:
        if type(value) in (int, float):
            return ["read"]
        written = read_number(value.strip()) if isinstance(value, str) else None
        if written is None:
            return ["flag"] * (truth_of(value) is not None)
        if written.unit:
            self.units[written.unit] += rows
        if written.point is None or written.comma is None:
            mark = "," if written.point is None else "."
            decimals = sum(map(str.isdigit, value.rpartition(mark)[2])) if mark in value else 3
            return ["read", f"only {mark}", *[f"short {mark}"] * (decimals != 3)]
        if not written.is_ambiguous:
            return ["read", "small" if abs(written.point) < 1000 else "large"]
        mark, whole = (".", written.comma) if abs(written.point) < abs(written.comma) else (",", written.point)
        return ["read", "either", f"either {mark}", *[f"padded {mark}"] * (whole % 10 == 0)]

    def _date_traits(self, value: Any, rows: int) -> list[str]:
        readings = read_date(value)
        if len(readings) == len(ORDERS) and len(set(readings.values())) == 1:
            return []
        for order, day in readings.items():
            self.years[order].add(int(day // 365))
        traits = [*readings, *(f"not {order}" for order in ORDERS if order not in readings), "read"] if readings else []
        return traits + ["either"] * (len(set(readings.values())) > 1) + ["dotted"] * (str(value)[:6].count(".") == 2)

    def example(self, trait: str) -> str:
        place, value = self.examples[trait]
        return f"{quoted(value)} ({place})"

    def marks(self) -> dict[str, int]:
        """The rows that speak for each decimal mark. Beside `99.95`, the dot of `12.500` is not a decimal point."""
        rows = self.rows
        votes = {m: rows[f"only {m}"] + rows[f"padded {OTHER[m]}"] * bool(rows[f"short {OTHER[m]}"]) for m in OTHER}
        return {mark: count for mark, count in votes.items() if count}

    @property
    def grouping(self) -> str:
        """The mark in most of the values that, like 12.500, can be read in two ways."""
        return max(OTHER, key=lambda mark: self.rows[f"either {mark}"])

    def shown_marks(self) -> list[str]:
        """Money has no third decimal, so `29.900€` shows a decimal comma as surely as `29,90€`."""
        is_money = self.rows["either"] and any(map(has_no_third_decimal, self.units))
        return list(self.marks()) or [OTHER[self.grouping]] * bool(is_money)

    def orders(self) -> list[str]:
        """The date orders that read the most values. With two-digit years, the wrong one scatters them."""
        best = [order for order in ORDERS if self.rows[order] == max(self.rows[other] for other in ORDERS)]
        fewest = min(len(self.years[order]) for order in best)
        return [order for order in best if len(self.years[order]) <= fewest + 1]


def gather_clues(
    table: Table, columns: Mapping[str, Column], matched: Mapping[str, str], earlier: dict[str, Clues] | None = None
) -> dict[str, Clues]:
    """The clues on each number and date column that the table has, added to that of `earlier` parts."""
    clues = {} if earlier is None else earlier
    for name, column in columns.items():
        if name in matched and column.type in ("number", "date"):
            clues.setdefault(name, Clues()).add(table, matched[name], column)
    return clues


def settle(
    columns: Mapping[str, Column],
    clues: Mapping[str, Clues],
    warn: Warn,
    price: str | None = None,
) -> dict[str, Column]:
    """The columns as this file writes them. Its own values come first, and the spec decides what they leave open."""
    # A column that departs from the spec, or is new to it, shows how the program that saved this file writes.
    habits: set[str] = set()
    for name, own in clues.items():
        shown = own.shown_marks() if columns[name].type == "number" else own.orders()
        if len(shown) == 1 and shown[0] not in (columns[name].decimal, columns[name].order):
            habits.add(shown[0])
    settled = dict(columns)
    for name, own in clues.items():
        column = columns[name]
        update: dict[str, Any]
        if column.type == "date":
            update = {"order": _order(name, column, own, habits & set(ORDERS))}
        elif own.rows["flag"] and not own.rows["read"] and name != price:
            update = {"flag": column.flag or ("0", "1")}
        else:
            update = {"decimal": _decimal(name, column, own, habits & set(OTHER), name == price, warn)}
            update |= {} if name == price else {"unit": _unit(name, column, own)}
        settled[name] = column.model_copy(update=update)
    return settled


def filled_in(columns: Mapping[str, Column], other: Mapping[str, Column]) -> dict[str, Column]:
    """The columns, with each convention that they leave open taken from the `other`."""

    def fill(column: Column, known: Column) -> Column:
        unset = [setting for setting in CONVENTIONS if getattr(column, setting) is None]
        return column.model_copy(update={setting: getattr(known, setting) for setting in unset})

    return {name: fill(column, other.get(name, column)) for name, column in columns.items()}


def ambiguous_number(name: str, own: Clues) -> Ambiguous:
    place, value = own.examples["either"]
    point, comma, *_ = read_number(value.strip()) or (0, 0)
    problem = f"{place}: {name} {quoted(value)} is ambiguous: it could be {point:g} or {comma:g}."
    return Ambiguous(problem, 'decimal = "," or "."', name)


def _decimal(name: str, column: Column, own: Clues, habits: set[str], is_price: bool, warn: Warn) -> str | None:
    marks, rows = own.marks(), own.rows
    if len(marks) == 2 and not rows["either"]:
        return None  # mixed, but each value can be read in one way only
    if len(marks) == 2 and is_price and min(marks.values()) > max(1, STRAYS * rows["read"]):
        mixed = [own.example(f"only {mark}" if rows[f"only {mark}"] else f"padded {OTHER[mark]}") for mark in marks]
        raise BadInput(f"{name} mixes decimal points and commas, as in {' and '.join(mixed)}. Make them agree.", name)
    if marks:
        return max(marks, key=lambda mark: marks[mark] + rows[f"either {OTHER[mark]}"])
    if not rows["either"]:
        return column.decimal
    written = own.grouping
    if is_price and rows[f"either {OTHER[written]}"] > STRAYS * rows["read"]:
        raise BadInput(f"{name} mixes {own.example('either .')} and {own.example('either ,')}. Make them agree.", name)
    habit = next(iter(habits)) if len(habits) == 1 else None
    groups_thousands = rows["small"] and not rows["large"] and (is_price or rows[f"padded {written}"])  # 950, 12.500
    if own.shown_marks() or (groups_thousands and (is_price or column.decimal != written)):
        return OTHER[written]
    if is_price and habit != OTHER[written] and not column.decimal and (written == "." or habit):
        raise ambiguous_number(name, own)
    mark = (column.decimal if is_price and habit == written else habit) or column.decimal
    if mark is None or (groups_thousands and mark == written):
        read_as = f'was read with "{mark or "."}" as its decimal mark'
        warn(f"{name} {own.example('either')} {read_as}. If that is wrong, save the file without marks for thousands.")
    return mark or "."


def _unit(name: str, column: Column, own: Clues) -> str | None:
    if not own.units:
        return column.unit
    unit = own.units.most_common(1)[0][0]
    is_usual = sum(rows for other, rows in own.units.items() if is_in_unit(other, unit)) > own.rows["read"] / 2
    if is_usual and column.unit and not is_in_unit(unit, column.unit):
        raise BadInput(f"{name} is in {unit} in this file, but in {column.unit} in the spec. Convert it.", name)
    return column.unit or (unit if is_usual else None)


def _order(name: str, column: Column, own: Clues, habits: set[str]) -> str | None:
    if not own.rows["read"]:
        return column.order
    orders = own.orders()
    if own.rows[f"not {orders[0]}"] > STRAYS * own.rows["read"] and own.rows["either"]:
        other = max((order for order in ORDERS if order != orders[0]), key=own.rows.__getitem__)
        mixed = f"{own.example(f'not {orders[0]}')} and {own.example(f'not {other}')}"
        raise BadInput(f"{name} mixes dates in two orders, as in {mixed}. Make them agree.", name)
    dotted = {"dmy"} if own.rows["dotted"] else set()  # nobody writes 01.02.2024 for January
    for hint in (set(orders), habits, {column.order}, dotted):
        if len(fitting := [order for order in orders if order in hint]) == 1:
            return fitting[0]
    if not own.rows["either"]:
        return None
    place, value = own.examples["either"]
    readings = read_date(value)
    choices = " or ".join(f'order = "{o}" ({ORDER_NAMES[o]}: {iso(readings[o])[:10]})' for o in orders if o in readings)
    raise Ambiguous(f"{place}: the date {quoted(value)} is ambiguous, like all of {name}.", choices, name)
