"""Orders that take several rows: which rows belong together, what only the first one says, and which sums them up."""

import re
from typing import NamedTuple

import numpy as np

from features.items import Array
from features.names import plain_name
from ingest.files.table import Cells, Table, are_empty, distinct, is_words
from ingest.inference import keywords
from ingest.inference.roles import currency_column
from ingest.inference.types import date_share, number_of, share
from ingest.lines.statuses import is_status

ORDER_TOTAL = "the total of an order"
MOST_LINES = 8  # in an order, on average
FEWEST_ORDERS = 3  # of several lines, for a pattern in them to be more than chance
_KEY = re.compile(r"(?=.*\d)[^\s.,]{1,40}|\d+\.0")


class Orders(NamedTuple):
    key: str  # the column of their numbers
    first_rows: Array  # (rows,) the position of the first row of each row's order

    @property
    def is_further(self) -> Array:
        """(rows,) whether each is a further line."""
        return np.asarray(self.first_rows != np.arange(len(self.first_rows)))

    def sums(self, values: Array) -> Array:
        """(rows,) over each row's order."""
        return np.bincount(self.first_rows, np.nan_to_num(values), len(values))[self.first_rows]


def find_orders(table: Table) -> Orders | None:
    """None if every row stands alone."""
    candidates = [name for name in table.names if _may_be_a_key(name, table[name])]
    for name in sorted(candidates, key=lambda name: (keywords.is_sale_id(name), _counts_up(table[name])), reverse=True):
        orders = Orders(name, _first_rows(table, name))
        if orders.is_further.any() and (keywords.is_sale_id(name) or _act_as_orders(table, orders)):
            return orders
    return None


def filled_down(table: Table, orders: Orders) -> Table:
    """An order's number, date, status and currency may be written on its first line only."""
    currency = currency_column(table)
    names = [name for name in table.names if are_empty(table[name])[orders.is_further].all()]
    names = [n for n in names if n == currency or is_status(n, table[n]) or date_share(n, table[n]) > 0.9]
    names += [orders.key] * (plain_name(orders.key) != "saleid")
    return table.replacing({name: table[name].take(orders.first_rows) for name in names})


def order_columns(table: Table, orders: Orders) -> list[str]:
    """Those that further lines leave blank, more surely than chance would."""
    further, filled = orders.is_further, {name: ~are_empty(table[name]) for name in table.names}
    return [name for name, own in filled.items() if not own[further].any() and own[~further].mean() * further.sum() > 6]


def summary_rows(table: Table, orders: Orders, prices: Array, pieces: Array) -> Array:
    """(rows,) whether each sums up an order's other rows: it names no item, or it is where such sums always are."""
    naming = [name for name in table.names if share(table[name], is_words) > 0.5 and _varies(table[name], orders)]
    is_named = np.logical_or.reduce([np.zeros(len(table), bool), *(~are_empty(table[name]) for name in naming)])
    found = ~is_named & (orders.sums(is_named) > 1)
    rows, sizes = np.arange(len(table)), orders.sums(np.ones(len(table)))
    last_rows = np.zeros(len(table), np.int64)
    last_rows[orders.first_rows] = rows
    is_sum = np.logical_or(
        *(np.isclose(orders.sums(each) - each, prices, atol=0.02) for each in (prices, prices * pieces))
    )
    for is_there in (rows == orders.first_rows, rows == last_rows[orders.first_rows]):
        telling = is_sum[is_there & (sizes > 2)]
        if len(telling) >= FEWEST_ORDERS and telling.mean() > 0.8:
            found |= is_there & is_sum
    return np.asarray(found)


def _some(cells: Cells) -> list[str]:
    return [text for cell in cells.categories[:50] if (text := str(cell).strip())]


def _may_be_a_key(name: str, cells: Cells) -> bool:
    if len(cells.categories) < len(cells) / MOST_LINES or not all(map(_KEY.fullmatch, _some(cells))):
        return False
    return bool(_some(cells)) and not keywords.is_of_the_item(name) and date_share(name, cells) < 0.5


def _counts_up(cells: Cells) -> bool:
    """Or down, in a file with the newest first."""
    numbers = [float(re.sub(r"\D", "", text)) for text in _some(cells)]
    return bool(abs(np.sign(np.diff(numbers)).sum()) >= 0.9 * (len(numbers) - 1))


def _first_rows(table: Table, name: str) -> Array:
    """A row without a number stands alone, unless the file leaves out the number and the date on further lines."""
    cells, rows, is_blank = table[name], np.arange(len(table)), are_empty(table[name])
    _, firsts, key_of = np.unique(cells.codes, return_index=True, return_inverse=True)
    first_rows = np.where(is_blank, rows, firsts[key_of])
    is_further = np.delete(is_blank, list(table.faults))
    if is_further.sum() >= FEWEST_ORDERS and not is_further[0]:
        blank_dates = (np.delete(are_empty(table[date]), list(table.faults)) for date in _dates(table))
        if any(np.array_equal(blanks, is_further) for blanks in blank_dates):
            return np.asarray(first_rows[np.maximum.accumulate(np.where(is_blank, 0, rows))])
    return first_rows


def _act_as_orders(table: Table, orders: Orders) -> bool:
    """The rows of each are together, and share a date or leave a column to the first. Plain numbers also count up."""
    further, firsts = orders.is_further, orders.first_rows
    if np.mean(firsts[further] == np.roll(firsts, 1)[further]) < 0.95:
        return False
    if any(np.array_equal(are_empty(table[date]), further) for date in _dates(table)):
        return True
    is_a_measure = share(table[orders.key], number_of) > 0.5 and not _counts_up(table[orders.key])
    if is_a_measure or len(np.unique(firsts[further])) < FEWEST_ORDERS:
        return False
    blanks = (are_empty(table[name]) for name in table.names)
    return any(is_blank[further].all() and is_blank[~further].mean() < 0.5 for is_blank in blanks) or any(
        len(distinct(table[date])) >= FEWEST_ORDERS and not _varies(table[date], orders) for date in _dates(table)
    )


def _dates(table: Table) -> list[str]:
    return [name for name in table.names if date_share(name, table[name]) > 0.9]


def _varies(cells: Cells, orders: Orders) -> bool:
    """Whether some order has two values."""
    filled = ~are_empty(cells)
    pairs = np.unique(orders.first_rows[filled] * (len(cells) + 1) + cells.codes[filled])
    return len(pairs) > len(np.unique(orders.first_rows[filled]))
