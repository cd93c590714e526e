"""The one currency of a file's prices."""

import re
from collections import Counter

from features.errors import BadInput
from features.values.currencies import counts_as, currency_of
from features.values.numbers import is_in_unit, read_number
from features.values.parsers import is_blank
from ingest.conventions import STRAYS, Clues
from ingest.files.table import Table, is_words, map_cells

ALSO_WORDS = {"all", "top", "try", "cup", "pen", "std", "mad", "gel"}  # currency codes that a header may use otherwise


def file_currency(
    table: Table, price: str, clues: Clues, stated: str | None, stored: str | None
) -> tuple[str | None, list[int]]:
    """The currency, and the few rows that are in another. `stated` is a column that gives each row's currency."""
    in_name = _in_name(price)
    by_row = _by_row(table, price, None if in_name else stated) if clues.units or stated else []
    counts, strays = Counter(filter(None, by_row)), STRAYS * clues.rows["read"]
    main = in_name or next((sign for sign, rows in counts.most_common(1) if rows >= strays), None)

    def is_foreign(sign: str) -> bool:
        if main and not in_name:  # a file that writes both $ and C $ means two things
            return not (counts_as(sign, main) and counts_as(main, sign))
        return not is_in_unit(sign, main or stored or "")

    foreign = set(filter(is_foreign, counts))
    if foreign and sum(counts[sign] for sign in foreign) >= strays:
        listed = ", ".join(f"{sign} on {rows:,} rows" for sign, rows in counts.most_common(6))
        found = f"{listed}, under a header that says {in_name}" if in_name else listed
        raise BadInput(f"{table.name} has prices in more than one currency: {found}. Convert them, or split the file.")
    # A currency that no list knows shows in that most prices carry it.
    main = main or next((unit for unit, rows in clues.units.most_common(1) if rows > clues.rows["read"] / 2), None)
    if main and stored and not is_in_unit(main, stored):
        raise BadInput(
            f"{table.name} is in another currency, {main}, than this market's {stored}. "
            "Convert its prices, or import it in a folder of its own."
        )
    return stored or main, [row for row, sign in enumerate(by_row) if sign in foreign] if foreign else []


def _in_name(name: str) -> str | None:
    """As in `price_usd` or `Price (€)`."""
    words = re.findall(r"[A-Z]{0,2}[^\w\s()\[\]/.,:-]|[^\W\d_]{3,}", name)
    return next(filter(None, (currency_of(word) for word in words if word.lower() not in ALSO_WORDS)), None)


def _by_row(table: Table, price: str, stated: str | None) -> list[str | None]:
    """A column may say which dollar `$` is, but it does not overrule `€`."""
    cells = table[price]
    signs = map_cells(cells, _sign)
    if stated:
        named = map_cells(table[stated], _named)
        named[map_cells(cells, lambda cell: is_blank(cell) or is_words(cell), bool)] = None
        return [
            name if name and counts_as(sign or name, name) else sign for sign, name in zip(signs, named, strict=True)
        ]
    return list(signs)


def _sign(cell: object) -> str | None:
    written = read_number(cell.strip()) if isinstance(cell, str) else None
    return currency_of(written.unit) if written and written.unit else None


def _named(cell: object) -> str | None:
    return None if is_blank(cell) else currency_of(str(cell).strip()) or str(cell).strip().upper()
