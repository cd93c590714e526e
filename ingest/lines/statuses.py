"""Rows that their file marks as not sold, cancelled or refunded."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from features.columns import Column
from features.items import Array
from features.names import Names, words_of
from features.spec import Spec
from features.values.parsers import is_blank, truth_of
from features.values.statuses import (
    REFUNDED,
    SOLD,
    STATUS,
    UNSOLD,
    amount_in_words,
    is_among,
    is_plainly_cancelled,
    status_of,
)
from ingest.files.table import Cells, Table, counted, distinct, map_cells
from ingest.inference import keywords
from ingest.inference.types import date_share, numbers_of, share
from ingest.lines.quantities import pieces_of

if TYPE_CHECKING:
    from ingest.lines.orders import Orders

NOT_SOLD = (UNSOLD, REFUNDED)
MOST_STATUSES = 20


def not_sold(table: Table, price: str, written: Cells, spec: Spec | None) -> dict[int, str]:
    """The reason for each such row. `written` are the price's cells with any words that they had."""
    columns = Names(spec.columns if spec else ())
    is_negative = numbers_of(table[price]) < 0
    by_column = [np.where(pieces_of(table) < 0, REFUNDED, "")]
    if share(written, amount_in_words):
        by_column.append(map_cells(written, lambda cell: (amount_in_words(cell) or ("",))[0]))
    for name in table.names:
        column = spec.columns[known] if spec and (known := columns.find(name)) else Column(type="ignore")
        if column.not_sold is not None:
            by_column.append(np.where(map_cells(table[name], partial(is_among, column.not_sold), bool), REFUNDED, ""))
        elif name != price and (column.note == STATUS or is_status(name, table[name])):
            by_column.append(_statuses(table, name, price))
        elif len(table[name].categories) <= MOST_STATUSES and is_negative.any():  # which settles a doubtful word
            by_column.append(np.where(is_negative & (_statuses(table, name, price) == REFUNDED), REFUNDED, ""))
    return {row: reason for reason in NOT_SOLD for each in by_column for row in np.flatnonzero(each == reason).tolist()}


def is_status(name: str, cells: Cells) -> bool:
    """A few words that say how each deal ended, or a flag, a date or an amount that is named as one such ending."""
    if ending := _ending(name):
        is_flag = all(is_blank(cell) or truth_of(cell) is not None for cell in distinct(cells)[:MOST_STATUSES])
        return is_flag or (ending == REFUNDED and share(cells, lambda cell: any(map(str.isdigit, str(cell)))) > 0.9)
    if len(cells.categories) > MOST_STATUSES or (keywords.is_of_the_item(name) and not keywords.is_status(name)):
        return False
    counts = {str(cell): rows for cell, rows in counted(cells) if not is_blank(cell)}
    statuses = {text: status for text in counts if (status := status_of(text))}
    if not statuses or any(map(is_plainly_cancelled, statuses)):
        return bool(statuses)
    is_mostly = sum(counts[text] for text in statuses) >= sum(counts.values()) / 2
    return keywords.is_status(name) or (is_mostly and SOLD in statuses.values() and len({*statuses.values()}) > 1)


def refunded_by_other_rows(orders: "Orders", prices: Array, faults: Mapping[int, str]) -> dict[int, str]:
    """A refund may have a row of its own, with the price negative or left out. It ends that line, or the order."""
    refunds = {*np.flatnonzero(prices < 0).tolist()}
    refunds |= {row for row, reason in faults.items() if reason == REFUNDED and not prices[row] > 0}
    lines: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(orders.first_rows, orders.first_rows[list(refunds)]) & (prices > 0)).tolist():
        lines.setdefault(orders.first_rows[row], []).append(row)
    found: dict[int, str] = {}
    for refund in sorted(refunds):
        left = [row for row in lines.get(orders.first_rows[refund], ()) if row not in found]
        equal = [row for row in left if prices[row] == -prices[refund]][:1]
        is_whole = not prices[refund] < 0 or np.isclose(prices[left].sum(), -prices[refund])
        if ended := left if is_whole else equal:
            found |= dict.fromkeys([refund, *ended], REFUNDED)
    return found


def _ending(name: str) -> str | None:
    """What a column is named for, as `is_sold`, `Cancelled at` and `Refunded Amount` are."""
    words = [word for word in words_of(name) if word not in keywords.BESIDE_A_STATUS.whole]
    status = status_of(" ".join(words)) if len(words) == 1 or words[:1] == ["not"] else None
    is_about_selling = keywords.SOLD(name) and words != ["sale"]
    return status if (status == REFUNDED and words != ["return"]) or is_about_selling else None


def _statuses(table: Table, name: str, price: str) -> Array:
    """(rows,)"""
    cells, ending = table[name], _ending(name)
    if ending is None:
        return map_cells(cells, lambda cell: status_of(str(cell or "")) or "")
    truths = map_cells(cells, truth_of)
    if ending == SOLD:
        return np.where(truths == np.array(False), UNSOLD, "")
    if date_share(name, cells) > 0.9:
        return np.where(map_cells(cells, is_blank, bool), "", ending)
    # A smaller amount is a discount after the sale.
    is_whole = np.abs(numbers_of(cells)) >= numbers_of(table[price]) * pieces_of(table)
    return np.where((truths == np.array(True)) | is_whole, ending, "")
