"""What a column has to earn: being stored if it could name a person, and being shown in any case."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from features import disclosure
from features.columns import Column
from features.items import Array
from features.names import words_of
from features.values.parsers import truth_of
from features.values.statuses import status_of
from ingest.files.table import Table, distinct, is_empty, is_words, map_cells
from ingest.inference import keywords
from ingest.inference.types import (
    CONSTANT,
    CONTACT,
    PERSONAL,
    SELDOM_TWICE,
    UNIQUE,
    ignored,
    number_of,
    numbers_of,
    share,
    text_share,
)

SAYS_NOTHING = "says nothing about the price, and may name people"
_COORDINATES = re.compile(r"\d\.\d{4,}, ?-?\d+\.\d{4}")


def is_personal(column: Column) -> bool:
    return column.type == "ignore" and not column.store and column.note in (PERSONAL, SELDOM_TWICE, SAYS_NOTHING)


def without_people(columns: Mapping[str, Column], sales: Table, prices: Array, days: Array | None) -> dict[str, Column]:
    """The `columns` of the item, in the file's order. Those that may be about people are ignored; some others shown."""
    evidence = _Evidence(sales, prices, days)
    judged = {name: evidence.judged(name, column) for name, column in columns.items()}
    if not any(column.type != "ignore" for column in judged.values()):  # then it can only be what was sold
        judged |= {name: columns[name] for name, column in judged.items() if column.note == SAYS_NOTHING}
    people = [name for name, column in judged.items() if is_personal(column)]
    their_words = {word for name in people for word in words_of(name) if not keywords.NAME(word)}
    in_address = False
    for name, column in judged.items():
        is_related = in_address or not their_words.isdisjoint(words_of(name))
        if is_related and name not in people and evidence.may_be_part_of_an_address(name, column):
            judged[name] = ignored(SAYS_NOTHING)
        elif name in people:
            in_address = in_address or evidence.is_street(name)
        elif column.type != "ignore":
            in_address = False
    return judged


@dataclass(frozen=True, eq=False)
class _Evidence:
    sales: Table
    prices: Array
    days: Array | None

    def judged(self, name: str, column: Column) -> Column:
        if column.type in ("category", "text") or column.note == UNIQUE:
            labels, is_name_or_place = (
                self._labels(name),
                keywords.NAME(name) or keywords.PLACE(name) or keywords.OF_AN_ADDRESS(name),
            )
            if keywords.is_of_a_customer(name) and (is_name_or_place or disclosure.may_identify(labels)):
                return ignored(PERSONAL)
            if disclosure.may_identify(labels) and not (keywords.is_of_the_item(name) or self._tells_price(name)):
                return ignored(SAYS_NOTHING)
        if column.note == UNIQUE or (column.note == CONSTANT and self._names_goods(name)):  # of use as history grows
            return column.model_copy(update={"store": not keywords.is_of_a_person(name)})
        if column.type == "number" and disclosure.are_long_codes(numbers_of(self.sales[name])):
            return ignored(SAYS_NOTHING)
        return column.model_copy(update={"show": self._is_fit_to_show(name, column)})

    def is_street(self, name: str) -> bool:
        """A few words and a number, in any language."""
        is_address = re.compile(r"(?=.*\d)(?=.*[^\W\d]{3}).*[ ,].*|.*[市区路街町].*\d.*").fullmatch
        return text_share(self.sales[name], is_address) > 0.8

    def may_be_part_of_an_address(self, name: str, column: Column) -> bool:
        """A town or a postcode."""
        if keywords.is_of_the_item(name) or column.type not in ("category", "number"):
            return False
        if column.type == "number":
            is_postcode = share(self.sales[name], lambda cell: re.fullmatch(r"\d{4,7}(\.0)?", str(cell).strip())) > 0.9
            if not is_postcode or np.nanmax(numbers_of(self.sales[name])) < 2100:
                return False
        return not self._tells_price(name)

    def _names_goods(self, name: str) -> bool:
        """As the brand does in a file of one brand."""
        cell = self.sales[name][0]
        is_of_the_deal = (
            keywords.SALE(name) or keywords.LATER(name) or status_of(str(cell)) or truth_of(cell) is not None
        )
        return keywords.is_of_the_item(name) and is_words(cell) and not is_of_the_deal

    def _is_fit_to_show(self, name: str, column: Column) -> bool:
        """Free text may name anyone."""
        cells = self.sales[name]
        if column.type in ("text", "ignore", "vector") or keywords.is_of_a_person(name):
            return False
        if column.type == "number":  # exact coordinates, under any name
            return share(cells, lambda cell: abs(size := number_of(cell) or 0) <= 180 and round(size, 3) != size) < 0.5
        if column.type != "category" or column.flag:
            return True
        if any(isinstance(cell, str) and CONTACT.search(cell) for cell in distinct(cells)):
            return False
        if text_share(cells, lambda text: disclosure.STREET.search(text) or _COORDINATES.search(text)) > 0.1:
            return False
        labels = self._labels(name)
        is_plainly_the_item = keywords.is_of_the_item(name) and not disclosure.looks_like_names(labels)
        return is_plainly_the_item or disclosure.labels_tell_price(labels, self.prices, self.days)

    def _tells_price(self, name: str) -> bool:
        tests = disclosure.labels_tell_price, disclosure.words_tell_price
        return any(tells(self._labels(name), self.prices, self.days) for tells in tests)

    def _labels(self, name: str) -> Array:
        return map_cells(self.sales[name], lambda cell: None if is_empty(cell) else str(cell).strip())
