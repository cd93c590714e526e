"""Which column is the price, and which the date of sale."""

import numpy as np

from features.columns import plain_name
from features.errors import BadInput
from features.spec import did_you_mean
from features.values.currencies import currency_of
from features.values.dates import read_date
from features.values.parsers import is_blank, latest_day, quoted
from ingest.files.table import Table
from ingest.inference import keywords as names
from ingest.inference.types import date_share, is_named_as_date, number_of, share

USUAL_NAMES = {"price", "soldat", "saleid", "saleprice", "soldprice", "date", "brand", "model", "title"}


def named(table: Table, name: str, option: str) -> str:
    for column in table.columns:
        if plain_name(column) == plain_name(name):
            return column
    hint = did_you_mean(name, table.columns) or f" It has: {', '.join(table.columns)[:500]}."
    raise BadInput(f"{table.name} has no column {quoted(name)}, which {option} names.{hint}")


def plausible_prices(table: Table) -> list[str]:
    """The columns that could be what an item sold for. A retail price, a cost or an estimate is not one."""
    free = [name for name in table.columns if not (names.NOT_THE_SALE(name) or is_named_as_date(name))]
    sold_for = [name for name in free if names.PRICE(name) or plain_name(name) in ("soldfor", "saleamount", "hammer")]
    amounts = [name for name in free if names.AMOUNT(name)]
    for candidates in (sold_for, amounts):
        if found := [n for n in candidates if share(table.columns[n], lambda cell: (number_of(cell) or 0) > 0) > 0.05]:
            return found
    return []


def choose_price(table: Table) -> str:
    found = plausible_prices(table)
    if len(found) > 1:
        listed = " and ".join(map(quoted, found))
        raise BadInput(f"{table.name}: {listed} could each be the sale price. Name the right one with --price.")
    if not found:
        columns = ", ".join(table.columns)[:500]
        raise BadInput(
            f"{table.name} has no column that is named like a sale price. Name it with --price. It has: {columns}."
        )
    return found[0]


def choose_date(sales: Table, dates: list[str]) -> str | None:
    """`dates` are the columns that hold dates. With none that could be the day of sale, the market has no dates."""
    if given := [name for name in sales.columns if plain_name(name) == "soldat" and share(sales.columns[name], bool)]:
        return given[0]

    def could_be(name: str) -> bool:
        cells = sales.columns[name]
        if names.OTHER_DATE(name):
            return False
        filled = np.mean(~cells.map(is_blank, bool))
        past = share(cells, lambda cell: min(read_date(cell).values(), default=0) <= latest_day())
        return bool(past > 0.9 and (filled > 0.5 if names.SALE(name) else filled * date_share(name, cells) > 0.98))

    possible = [name for name in dates if could_be(name)]
    for telling in (names.Words("*sold *sale"), names.SALE, names.DATE, bool):
        found = [name for name in possible if telling(name)]
        found = [name for name in found if len(names.words_of(name)) == 1] or found
        if len(found) == 1:
            return found[0]
        if found:
            listed = " and ".join(map(quoted, found))
            raise BadInput(f"{sales.name}: {listed} could each be the date of sale. Name the right one with --date.")
    return None


def currency_column(table: Table) -> str | None:
    """The column that gives each price's currency, known by its name or by holding nothing but currencies."""
    for name, cells in table.columns.items():
        values = [str(cell).strip() for cell in cells.distinct[:200] if not is_blank(cell)]
        if not values or names.NOT_THE_SALE(name) or any(letter.isdigit() for letter in "".join(values)):
            continue
        if names.CURRENCY(name) or all(len(v) <= 3 and v == v.upper() and currency_of(v) for v in values):
            return name
    return None
