"""A file to read, what the user has said about it, and where in it the table starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.errors import BadInput
from features.names import Names
from ingest.files.table import is_empty, is_words

Warn = Callable[[str], None]
MOST_BYTES = 2 << 30  # also once decompressed
HEAD = 60  # rows searched for the header


def no_warning(text: str) -> None:
    pass


@dataclass(frozen=True)
class Source:
    path: Path
    sheet: str | None = None
    encoding: str | None = None
    warn: Warn = no_warning

    @property
    def name(self) -> str:
        return self.path.name

    def check_size(self, size: int) -> None:
        if size > MOST_BYTES:
            raise BadInput(f"{self.name} holds more than the limit of {MOST_BYTES / 2**30:g} GiB. Split it.")


def count_expected(row: Sequence[Any], expected: Names) -> int:
    return len(expected.match(cell for cell in row if isinstance(cell, str)))


def find_header(rows: Sequence[Sequence[Any]], expected: Names) -> int:
    """The first wide row of words, below any title rows, unless another has more of the `expected` names."""
    filled = [sum(not is_empty(cell) for cell in row) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]

    def merit(at: int) -> tuple[bool, bool, int, bool]:
        is_wordy = sum(map(is_words, rows[at])) > filled[at] / 2
        return filled[at] > usual / 2, is_wordy, count_expected(rows[at], expected), filled[at] > usual * 2 / 3

    return max(range(len(rows)), key=merit)
