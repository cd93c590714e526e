"""A file to read, what the user has said about it, and where in it the table starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.errors import BadInput
from features.names import Names
from features.values.dates import read_date
from features.values.numbers import read_number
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
    uploaded_as: str | None = None  # its sender can give no option and edit no spec, so advice has to differ
    every_sheet: bool = False  # the caller goes on to the others in `Layout.like_sheets`

    @property
    def name(self) -> str:
        return self.uploaded_as or self.path.name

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


def require_header(name: str, header: Sequence[Any], below: Sequence[Sequence[Any]], expected: Names) -> None:
    """A header has words over some column of numbers or dates. A first row that has more of those is a record."""
    if count_expected(header, expected) or not below:
        return
    columns = zip(header, *(row for row in below if len(row) == len(header)), strict=True)
    tops = [top for top, *cells in columns if not is_empty(top) and sum(map(_is_figure, cells)) > len(below) / 2]
    if tops and sum(map(_is_figure, tops)) > len(tops) / 2:
        raise BadInput(f"{name} has no header row: it starts with values. Add a first row that names its columns.")


def _is_figure(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(read_number(cell.strip()) or read_date(cell))
    return cell is not None
