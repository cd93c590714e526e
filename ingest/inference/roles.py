"""Which column is the date of sale, and which gives the currency."""

import numpy as np

from features.errors import BadInput
from features.names import Names, Words, did_you_mean, words_of
from features.values.currencies import currency_of
from features.values.dates import read_date
from features.values.parsers import is_blank, quoted
from features.values.sales import latest_day
from ingest.files.table import Table, distinct, map_cells
from ingest.inference import keywords
from ingest.inference.types import FEW, date_share, share

USUAL_NAMES = ("price", "sold_at", "sale_id", "sale_price", "sold_price", "date", "brand", "model", "title")


def named(table: Table, name: str, option: str) -> str:
    if (column := Names(table.names).find(name)) is not None:
        return column
    hint = did_you_mean(name, table.names) or f" It has: {', '.join(table.names)[:500]}."
    raise BadInput(f"{table.name} has no column {quoted(name)}, which {option} names.{hint}")


def choose_date(sales: Table, dates: list[str]) -> str | None:
    """`dates` are the columns that hold dates. With none that could be the day of sale, the market has no dates."""
    if (given := Names(sales.names).find("sold_at")) and share(sales[given], bool):
        return given

    def could_be(name: str) -> bool:
        cells = sales[name]
        if keywords.OTHER_DATE(name):
            return False
        filled = np.mean(~map_cells(cells, is_blank, bool))
        past = share(cells, lambda cell: min(read_date(cell).values(), default=0) <= latest_day())
        return bool(past > 0.9 and (filled > 0.5 if keywords.SALE(name) else filled * date_share(name, cells) > 0.98))

    possible = [name for name in dates if could_be(name)]
    for telling in (Words("*sold *sale"), keywords.SALE, keywords.DATE, bool):
        found = [name for name in possible if telling(name)]
        found = [name for name in found if len(words_of(name)) == 1] or found
        if len(found) == 1 or (found and _are_the_same_days(sales, found)):
            return max(found, key=lambda name: np.sum(~map_cells(sales[name], is_blank, bool)))
        if found:
            listed = " and ".join(map(quoted, found))
            raise BadInput(f"{sales.name}: {listed} could each be the date of sale. Name the right one with --date.")
    return None


def _are_the_same_days(sales: Table, names: list[str]) -> bool:
    """As those of an order and of its payment nearly always are. The earlier column is then as good as any."""
    days = np.array(
        [map_cells(sales[n], lambda cell: min(read_date(cell).values(), default=np.nan), float) for n in names]
    )
    spreads = np.ptp(days[:, ~np.isnan(days).any(axis=0)], axis=0)
    return bool(len(spreads) >= FEW and np.mean(spreads <= 1) > 0.9)


def currency_column(table: Table) -> str | None:
    """The column that gives each price's currency, known by its name or by holding nothing but currencies."""
    for name in table.names:
        values = [str(cell).strip() for cell in distinct(table[name])[:200] if not is_blank(cell)]
        if not values or keywords.NOT_THE_SALE(name) or any(letter.isdigit() for letter in "".join(values)):
            continue
        if keywords.CURRENCY(name) or all(len(v) <= 3 and v == v.upper() and currency_of(v) for v in values):
            return name
    return None
