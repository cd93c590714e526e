"""Rows that repeat one sale, as a scraper's or a join's do. Each such sale is learned from once.

Otherwise a copy in the training rows would give away the price of one that is held out. But equal sales also happen by
chance, wherever items are alike and prices common, and those are evidence. The history as a whole tells which it has.
"""

from collections.abc import Iterable

import numpy as np

from features.items import Array, Sales
from features.spec import Spec
from store.database import Database
from store.sales import load_sales

FEWEST = 10  # repeated rows; fewer change no score
MOST_OF_ONE = 20  # rows of one sale, on average; more are a product that sells at a fixed price
NEARLY_ALWAYS = 0.9
WHOLESALE = 0.3  # of the rows
RETRIED, USUAL = 10, 0.99  # times the rows in a day that this share of the sales stay within


def sales_to_learn_from(database: Database, spec: Spec) -> Sales:
    return without_copies(load_sales(database, spec))


def without_copies(sales: Sales) -> Sales:
    """The last row of each is kept."""
    columns = (
        sales.items.hashes(name) if values.dtype == object else values for name, values in sales.items.columns.items()
    )
    item_of = _combined(columns, len(sales))
    sale_of = _combined([item_of, sales.prices], len(sales))
    if (is_retry := _retries(sale_of, sales)).any():
        return without_copies(sales.take(~is_retry))
    sizes, item_sizes = np.bincount(sale_of), np.bincount(item_of)
    repeats = len(sales) - len(sizes)
    if repeats < FEWEST or sizes[sizes > 1].mean() > MOST_OF_ONE:
        return sales
    if np.unique(sales.prices, return_counts=True)[1].max() > len(sales) / 2:  # equal prices are no sign of anything
        return sales
    if sizes @ (sizes - 1) >= NEARLY_ALWAYS * (item_sizes @ (item_sizes - 1)):  # equal items never differ in price
        return sales.take(np.sort(len(sales) - 1 - np.unique(sale_of[::-1], return_index=True)[1]))
    # Where they do, copies show in that they alone follow each other.
    is_copy, is_like = sale_of[:-1] == sale_of[1:], item_of[:-1] == item_of[1:]
    if is_copy.sum() >= max(WHOLESALE * len(sales), NEARLY_ALWAYS * is_like.sum(), repeats / 2):
        return sales.take(np.r_[~is_copy, True])
    return sales


def _retries(sale_of: Array, sales: Sales) -> Array:
    """(sales,) all rows but the last of a sale that came far oftener in one day than others do."""
    on_its_day = _combined([sale_of, np.floor(sales.days)], len(sales))
    sizes, is_last = np.bincount(on_its_day), np.zeros(len(sales), bool)
    in_a_row = np.bincount(on_its_day[1:], on_its_day[1:] == on_its_day[:-1], len(sizes))
    is_dated = np.ptp(sales.days) >= 1  # and so a product at a fixed price would be spread over days
    is_repeated = (sizes >= RETRIED * np.quantile(sizes, USUAL)) & (is_dated | (in_a_row >= sizes / 2))
    is_last[len(sales) - 1 - np.unique(on_its_day[::-1], return_index=True)[1]] = True
    return np.asarray(is_repeated[on_its_day] & ~is_last)


def _combined(columns: Iterable[Array], size: int) -> Array:
    """(size,) codes that are equal where all the columns are. A vector counts by its first number."""
    combined = np.zeros(size, np.int64)
    for values in columns:
        codes = np.unique(values if values.ndim == 1 else values[:, 0], return_inverse=True)[1]
        combined = np.unique(combined * size + codes, return_inverse=True)[1]
    return combined
