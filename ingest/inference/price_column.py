"""Which column is the price that an item sold for. Names propose some, and their values decide among those."""

from itertools import permutations

import numpy as np

from features.errors import BadInput
from features.items import Array
from features.names import words_of
from features.values.currencies import currency_of
from features.values.numbers import read_number
from features.values.parsers import quoted, truth_of
from features.values.statuses import SOLD, amount_in_words
from ingest.files.table import Cells, Table, distinct, is_empty, map_cells
from ingest.inference import keywords
from ingest.inference.leaks import closeness, has_odder_cents
from ingest.inference.types import FEW, date_share, is_named_as_date, number_of, share, text_share

ROWS = 2_000  # that are compared
RELATED = 0.7  # the rank correlation of two amounts of one deal, such as the price asked and the price paid
NEARLY_ALL = 0.95


def choose_price(table: Table) -> str:
    found = plausible_prices(table)
    if len(found) == 1:
        return found[0]
    if found:
        listed = " and ".join(map(quoted, found))
        raise BadInput(f"{table.name}: {listed} could each be the sale price. Name the right one with --price.")
    empty = [name for name in table.names if keywords.PRICE(name) and all(map(is_empty, distinct(table[name])))]
    problem = f": the column {quoted(empty[0])} is empty, and no other is" if empty else " has no column that is"
    columns = ", ".join(table.names)[:500]
    raise BadInput(f"{table.name}{problem} plainly the sale price. Name it with --price. It has: {columns}.")


def plausible_prices(table: Table) -> list[str]:
    """The columns that could be what an item sold for, less those that another of them shows not to be."""
    sample = table.take(np.arange(0, len(table), len(table) // ROWS + 1))
    if in_words := [name for name in sample.names if share(sample[name], _is_sold_in_words) > 0.2]:
        return in_words
    amounts = {name: _amounts(sample[name]) for name in sample.names if _may_be_money(name, sample[name])}
    merits = {name: merit for name in amounts if (merit := _merit(name, sample[name]))}
    counts = [_amounts(sample[name]) for name in sample.names if keywords.QUANTITY(name)]
    ruled_out = set()
    for one, other in permutations(merits, 2):
        ours, theirs = amounts[one], amounts[other]
        is_of_one_deal = closeness(ours, theirs) > RELATED and 0.5 < _median_ratio(ours, theirs) < 2
        if any(_is_product(theirs, ours, count) for count in counts) or (
            is_of_one_deal and _is_likelier(one, other, ours, theirs, merits)
        ):
            ruled_out.add(other)
    left = [name for name in merits if name not in ruled_out] or list(merits)
    return [name for name in left if merits[name] == max(merits[other] for other in left)]


def is_flag(cells: Cells) -> bool:
    return len(cells) >= FEW and all(is_empty(cell) or truth_of(cell) is not None for cell in distinct(cells))


def _is_sold_in_words(cell: object) -> bool:
    return (amount_in_words(cell) or "_")[0] == SOLD


def _amounts(cells: Cells) -> Array:
    return map_cells(cells, lambda cell: size if (size := number_of(cell) or 0) > 0 else np.nan, float)


def _may_be_money(name: str, cells: Cells) -> bool:
    if is_flag(cells) or is_named_as_date(name) or keywords.QUANTITY(name) or keywords.is_sale_id(name):
        return False
    return share(cells, lambda cell: (number_of(cell) or 0) > 0) > 0.05 and date_share(name, cells) < 0.5


def _merit(name: str, cells: Cells) -> int:
    """How much a column looks like the price by itself; 0 if it is named as something else."""
    is_a_rate = (keywords.PER(name) or "/" in name) and not (keywords.EACH(name) and "/" not in name)
    if (
        is_a_rate
        or keywords.AREA(name)
        or any(words(name) for words in (keywords.NOT_THE_SALE, keywords.FROM_THE_PRICE))
    ):
        return 0
    if keywords.CHARGE(name) and not keywords.PRICE(name):
        return 0
    has_currency = text_share(cells, lambda text: (written := read_number(text)) and currency_of(written.unit or ""))
    is_sold_for = keywords.SOLD(name) and (has_currency > 0.5 or keywords.AMOUNT(name) or "for" in name.casefold())
    if keywords.PRICE(name) or is_sold_for or words_of(name) == ("hammer",):
        return 3 if keywords.TOTAL(name) or keywords.PER(name) else 4
    if keywords.SOLD(name) and len(words_of(name)) == 1:
        return 2
    return 2 if keywords.AMOUNT(name) or keywords.TOTAL(name) else int(has_currency > 0.5)


def _is_likelier(one: str, other: str, ours: Array, theirs: Array, merits: dict[str, int]) -> bool:
    """Of two amounts of one deal."""
    if np.mean(~np.isnan(ours)) < np.mean(~np.isnan(theirs)) / 2:  # a shop's "sale price" may be a special offer
        return False
    says_sold = [keywords.SOLD(name) and not keywords.TOTAL(name) for name in (one, other)]
    if says_sold[0] != says_sold[1]:
        return says_sold[0]
    both = ~np.isnan(ours + theirs)
    ours, theirs = ours[both], theirs[both]
    if merits[one] < merits[other] or (keywords.PRICE(one) and keywords.PRICE(other) and says_sold[0]):
        return False
    if has_odder_cents(ours, theirs) or has_odder_cents(theirs, ours):
        return has_odder_cents(theirs, ours)
    # A buyer pays what is asked or less, and then postage or none.
    return bool(np.mean(ours <= theirs) > NEARLY_ALL and 1 - NEARLY_ALL < np.mean(ours == theirs) < NEARLY_ALL)


def _median_ratio(ours: Array, theirs: Array) -> float:
    return float(np.nanmedian(ours / theirs))


def _is_product(total: Array, price: Array, count: Array) -> bool:
    several = (count > 1) & ~np.isnan(total + price)
    return bool(several.any() and np.mean(np.isclose(total, price * count, atol=0.05)[several]) > 0.8)
