"""Which row names the columns, below any title rows."""

from collections.abc import Collection, Sequence
from typing import Any

from features.columns import plain_name
from ingest.files.table import is_empty, is_words

HEAD = 60  # rows searched for the header


def known_names(row: Sequence[Any], known: Collection[str]) -> int:
    return len({plain_name(cell) for cell in row if isinstance(cell, str)}.intersection(known))


def find_header(rows: Sequence[Sequence[Any]], known: Collection[str]) -> int:
    """The first wide row of words, unless another has more of the `known` plain names."""
    filled = [sum(not is_empty(cell) for cell in row) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]

    def merit(at: int) -> tuple[bool, bool, int, bool]:
        is_wordy = sum(map(is_words, rows[at])) > filled[at] / 2
        names = known_names(rows[at], known)
        return filled[at] > usual / 2, is_wordy, names, filled[at] > usual * 2 / 3

    return max(range(len(rows)), key=merit)


def header_text(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).removesuffix(".0" if isinstance(cell, float) else "") for cell in row]
