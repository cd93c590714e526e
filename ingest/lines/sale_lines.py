"""From the rows of a seller's export to one row for each item that was sold."""

from dataclasses import replace

import numpy as np

from features.spec import Spec
from features.values.statuses import amount_in_words
from ingest.files.table import Table, converted
from ingest.inference.types import numbers_of, share
from ingest.lines.orders import ORDER_TOTAL, filled_down, find_orders, summary_rows
from ingest.lines.photos import PHOTO_ROW, photo_rows
from ingest.lines.quantities import pieces_of
from ingest.lines.statuses import not_sold, refunded_by_other_rows


def sale_lines(table: Table, price: str, spec: Spec | None) -> Table:
    """The table with each line of an order complete, and with the rows that are no sale among its faults."""
    orders = find_orders(table)
    table = filled_down(table, orders) if orders else table
    written = table[price]
    if share(written, amount_in_words):
        table = table.replacing({price: converted(written, lambda cell: (amount_in_words(cell) or (0, cell))[1])})
    faults = dict.fromkeys(photo_rows(table).tolist(), PHOTO_ROW) | not_sold(table, price, written, spec)
    if orders:
        prices = numbers_of(table[price])
        faults |= refunded_by_other_rows(orders, prices, faults)
        faults |= dict.fromkeys(
            np.flatnonzero(summary_rows(table, orders, prices, pieces_of(table))).tolist(), ORDER_TOTAL
        )
    return replace(table, faults=faults | table.faults)
