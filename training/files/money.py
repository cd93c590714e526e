"""The one currency of a file's prices."""

import re
from collections import Counter

import numpy as np

from features.errors import BadInput
from features.items import Array
from features.values.currencies import currency_of, same_currency
from features.values.numbers import read_written, same_unit
from training.files.conventions import STRAYS, Evidence
from training.files.table import Table


def currency_in_name(name: str) -> str | None:
    """As in `price_usd` or `Price (€)`. Among codes that are also words, such as ALL, only capitals count."""
    words = re.findall(r"[A-Z]{0,2}[^\w\s()\[\]/.,:-]|[^\W\d_]{3,}", name)
    found = (
        currency_of(word)
        for word in words
        if word.lower() not in ("all", "top", "try", "cup", "pen", "std", "mad", "gel")
    )
    return next(filter(None, found), None)


def file_currency(
    table: Table, price: str, seen: Evidence, stated: str | None, stored: str | None
) -> tuple[str | None, Array]:
    """The currency, and the few rows that are in another. `stated` is a column that gives each row's currency."""
    cells, in_name = table.columns[price], currency_in_name(price)
    by_row = np.full(len(table), None, dtype=object)
    if stated and not in_name:
        by_row = table.columns[stated].map(lambda cell: currency_of(str(cell).strip()) if cell else None)
    if seen.units:
        signs = cells.map(_sign)
        pairs = {pair: _closer(*pair) for pair in set(zip(signs, by_row, strict=True))}
        by_row = np.array([pairs[pair] for pair in zip(signs, by_row, strict=True)], dtype=object)
    counts = Counter(
        by_row[cells.map(lambda cell: any(map(str.isdigit, str(cell))), bool)].tolist() if stated else by_row.tolist()
    )
    counts.pop(None, None)
    strays = STRAYS * seen.signs["read"]
    main = in_name or next((name for name, rows in counts.most_common(1) if rows >= strays), None)
    main = next(
        (name for name, _ in counts.most_common() if main and same_currency(name, main) and len(name) == 3), main
    )
    foreign = {name: rows for name, rows in counts.items() if not same_currency(name, main or stored or "")}
    if foreign and sum(foreign.values()) >= strays:
        listed = ", ".join(f"{name} on {rows:,} rows" for name, rows in counts.most_common(6))
        raise BadInput(
            f"{table.name} has prices in more than one currency: {listed}. Convert them to one, or split the file."
        )
    if main is None:  # a currency that no list knows shows in that most prices carry it
        main = next((unit for unit, rows in seen.units.most_common(1) if rows > seen.signs["read"] / 2), None)
    if main and stored and not same_unit(main, currency_of(stored) or stored):
        raise BadInput(
            f"{table.name} is in another currency, {main}, than this market's {stored}. "
            "Convert its prices, or import it in a folder of its own."
        )
    return main or stored, np.flatnonzero(np.isin(by_row.astype(str), list(foreign))) if foreign else np.array([], int)


def _sign(cell: object) -> str | None:
    written = read_written(cell.strip()) if isinstance(cell, str) else None
    return currency_of(written.unit) if written and written.unit else None


def _closer(sign: str | None, stated: str | None) -> str | None:
    """A column may say which dollar `$` is, but it does not overrule `€`."""
    return stated if stated and (sign is None or same_currency(sign, stated)) else sign
