"""Which column is the price, and which the date of sale."""

import numpy as np

from features.errors import BadInput
from features.names import Names, did_you_mean
from features.values.currencies import currency_of
from features.values.dates import read_date
from features.values.parsers import is_blank, quoted
from features.values.sales import latest_day
from ingest.files.table import Table, distinct, map_cells
from ingest.inference import keywords
from ingest.inference.types import date_share, is_named_as_date, number_of, share

USUAL_NAMES = ("price", "sold_at", "sale_id", "sale_price", "sold_price", "date", "brand", "model", "title")
_SOLD_FOR = Names(["sold for", "sale amount", "hammer"])


def named(table: Table, name: str, option: str) -> str:
    if (column := Names(table.names).find(name)) is not None:
        return column
    hint = did_you_mean(name, table.names) or f" It has: {', '.join(table.names)[:500]}."
    raise BadInput(f"{table.name} has no column {quoted(name)}, which {option} names.{hint}")


def plausible_prices(table: Table) -> list[str]:
    """The columns that could be what an item sold for. A retail price, a cost or an estimate is not one."""
    free = [name for name in table.names if not (keywords.NOT_THE_SALE(name) or is_named_as_date(name))]
    sold_for = [name for name in free if keywords.PRICE(name) or _SOLD_FOR.find(name)]
    amounts = [name for name in free if keywords.AMOUNT(name)]
    for candidates in (sold_for, amounts):
        if found := [n for n in candidates if share(table[n], lambda cell: (number_of(cell) or 0) > 0) > 0.05]:
            return found
    return []


def choose_price(table: Table) -> str:
    found = plausible_prices(table)
    if len(found) > 1:
        listed = " and ".join(map(quoted, found))
        raise BadInput(f"{table.name}: {listed} could each be the sale price. Name the right one with --price.")
    if not found:
        columns = ", ".join(table.names)[:500]
        raise BadInput(
            f"{table.name} has no column that is named like a sale price. Name it with --price. It has: {columns}."
        )
    return found[0]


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
    for telling in (keywords.Words("*sold *sale"), keywords.SALE, keywords.DATE, bool):
        found = [name for name in possible if telling(name)]
        found = [name for name in found if len(keywords.words_of(name)) == 1] or found
        if len(found) == 1:
            return found[0]
        if found:
            listed = " and ".join(map(quoted, found))
            raise BadInput(f"{sales.name}: {listed} could each be the date of sale. Name the right one with --date.")
    return None


def currency_column(table: Table) -> str | None:
    """The column that gives each price's currency, known by its name or by holding nothing but currencies."""
    for name in table.names:
        values = [str(cell).strip() for cell in distinct(table[name])[:200] if not is_blank(cell)]
        if not values or keywords.NOT_THE_SALE(name) or any(letter.isdigit() for letter in "".join(values)):
            continue
        if keywords.CURRENCY(name) or all(len(v) <= 3 and v == v.upper() and currency_of(v) for v in values):
            return name
    return None
