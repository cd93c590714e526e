"""Lines of several pieces, whose price may be that of each or of them all."""

import numpy as np

from features.items import Array
from features.spec import Spec
from features.values.parsers import quoted
from ingest.conventions import Ambiguous
from ingest.files.table import Table
from ingest.inference import keywords
from ingest.inference.types import number_of, numbers_of, share

QUANTITY = "the number of pieces"  # the note on such a column
# Log odds that a price is a total: from its column's name, at most from each kind of evidence, and enough to decide.
BY_NAME, MOST_BY_SIZE, MOST_BY_REMAINDERS, ENOUGH = 3.0, 4.0, 12.0, 2.0
MOST_QUANTITIES = 200  # that differ
ROWS = 200  # that are compared with other columns
STEPS = (100_000, 10_000, 1_000, 500, 100, 50, 1)  # in cents, on which prices are set


def quantity_column(table: Table, prices: Array | None = None) -> str | None:
    """By its name or, given the `prices`, by how it divides them or multiplies into another column."""
    for name in [name for name in table.names if len(table[name].categories) <= MOST_QUANTITIES]:
        cells = table[name]
        if share(cells, lambda cell: (number := number_of(cell)) is not None and number % 1 == 0) < 0.98:
            continue
        if keywords.QUANTITY(name):
            return name
        if prices is not None and share(cells, lambda cell: number_of(cell) == 1) > 0.4:
            pieces = numbers_of(cells)
            if _by_remainders(prices, pieces) >= MOST_BY_REMAINDERS or _has_column(table, prices * pieces, pieces > 1):
                return name
    return None


def pieces_of(table: Table, name: str | None = None) -> Array:
    """(rows,) 1 where none is given."""
    name = name or quantity_column(table)
    return np.nan_to_num(numbers_of(table[name]), nan=1) if name else np.ones(len(table))


def spec_quantity(spec: Spec) -> str | None:
    """One that the model reads is part of the item, as in a lot of six bottles, and its price is left as it is."""
    ignored = {name: column for name, column in spec.columns.items() if column.type == "ignore" and not column.store}
    noted = [name for name, column in ignored.items() if column.price_is or column.note == QUANTITY]
    return next(iter(noted or filter(keywords.QUANTITY, ignored)), None)


def is_total(table: Table, price: str, quantity: str, prices: Array, pieces: Array) -> bool:
    """For a table in which some lines have several pieces."""
    is_named = keywords.TOTAL(price) or (keywords.AMOUNT(price) and not keywords.EACH(price))
    odds = (BY_NAME if is_named else -BY_NAME) + _by_remainders(prices, pieces) + _by_size(prices, pieces)
    for wanted, answer in ((prices * pieces, False), (prices / pieces, True)):
        if _has_column(table, wanted, pieces > 1):
            return answer
    if abs(odds) < ENOUGH:
        raise Ambiguous(
            f"{table.name}: where {quoted(quantity)} is over 1, {quoted(price)} could be the price of each or of all.",
            'price_is = "each" or "total"',
            quantity,
        )
    return odds > 0


def _has_column(table: Table, wanted: Array, rows: Array) -> bool:
    """Whether one holds these amounts on many of the marked rows. An order's total does where it has one line."""
    rows = np.flatnonzero(rows & (wanted > 0))[:ROWS]
    found = (
        np.isclose(numbers_of(table[name][rows].remove_unused_categories()), wanted[rows], atol=0.01)
        for name in table.names
    )
    return any(each.sum() > len(rows) / 4 and (each.all() or each.sum() >= 5) for each in found)


def _by_remainders(prices: Array, pieces: Array) -> float:
    """A total divides by its pieces into a price as round as those of single pieces. Another does only by chance."""
    cents = np.rint(np.nan_to_num(prices) * 100)
    singles, several = cents[(pieces == 1) & (cents > 0)], (pieces > 1) & (cents > 0)
    step = next(step for step in STEPS if step == 1 or (len(singles) >= 10 and np.mean(singles % step == 0) > 0.95))
    odds = 0.0
    for count in np.unique(pieces[several]):
        by_chance = (np.sum(singles % (step * count) == 0) + 1) / (len(singles) + count)
        if_total = max(0.95, by_chance)
        divides = np.unique(cents[several & (pieces == count)]) % (step * count) == 0
        odds += np.log(np.where(divides, if_total / by_chance, (1 - if_total) / (1 - by_chance))).sum()
    return float(np.clip(odds, -MOST_BY_REMAINDERS, MOST_BY_REMAINDERS))


def _by_size(prices: Array, pieces: Array) -> float:
    """Totals are larger by their pieces. It counts for little, as cheap goods are the ones that sell in numbers."""
    singles, several = np.log(prices[(pieces == 1) & (prices > 0)]), (pieces > 1) & (prices > 0)
    if len(singles) < 10:
        return 0
    above, wanted = np.log(prices[several]) - singles.mean(), np.log(pieces[several])
    return float(
        np.clip(np.sum(above**2 - (above - wanted) ** 2) / (2 * singles.var() + 0.02), -MOST_BY_SIZE, MOST_BY_SIZE)
    )
