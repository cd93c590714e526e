"""CSV and its relatives, by the `csv` module: neither pandas nor pyarrow tells a row's line and its fault."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any

from features.errors import BadInput
from features.names import Names
from ingest.files.source import HEAD, find_header, require_header
from ingest.files.table import Faulty, Layout, Record, Records

SEPARATORS = ",;\t|"
LONGEST_CELL = 1_000_000
CUT_OFF = "the line is cut off"
TOO_LONG = "more cells than the header"
LITERAL = re.compile(r'="([^"]*)"')  # how exports keep a cell as text, with its leading zeros
# What a spreadsheet would run. It is written with an apostrophe in front, which reading takes off again.
FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?:[=＝@＠]|[-+－＋](?![\d.,]*(?:e[-+]?\d+)?\Z)))")

csv.field_size_limit(LONGEST_CELL)


def unguarded(cell: str) -> str:
    if cell[:1] == "'" and FORMULA.match(cell):
        return cell[1:]
    return cell[2:-1] if cell[:2] == '="' and LITERAL.fullmatch(cell) else cell


def read_delimited(name: str, text: Iterator[str], encoding: str, expected: Names) -> Records:
    first = list(islice(text, 10 * HEAD))
    try:
        separator = max(SEPARATORS, key=lambda separator: _regularity(first, separator))
        spaced = sum(line.count(separator + " ") for line in first) > sum(line.count(separator) for line in first) * 0.9
    except csv.Error as error:
        raise BadInput(f"{name} is not a table: {error}.") from error
    records = _records(name, chain(first, text), {"delimiter": separator, "skipinitialspace": spaced})
    head = list(islice(records, HEAD))
    if not head:
        raise BadInput(f"{name} is empty.")
    at = find_header([row for _, row in head], expected)
    header, below = [unguarded(cell) for cell in head[at][1]], head[at + 1 :]
    omits_empty_ends = sum(len(row) < len(header) for _, row in below) > max(2, len(below) / 20)
    require_header(name, header, [row for _, row in below], expected)
    rows = _fitted(chain(below, records), len(header), separator, omits_empty_ends)
    return Records(header, rows, Layout(head[at][0], 0, separator, spaced, encoding))


def _regularity(lines: list[str], separator: str) -> tuple[float, int]:
    """The right separator gives most rows the same width, and splits the header too."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row)
    width, rows = widths.most_common(1)[0] if widths else (1, 0)
    return (1 - widths[1] / widths.total() + rows / widths.total() / 4, width) if width > 1 else (0, 0)


class _Unended(list[str]):
    """The last row, where no line end follows it."""


def _records(name: str, text: Iterable[str], dialect: dict[str, Any]) -> Iterator[Record]:
    fed, raw = tee(text)
    reader, start = csv.reader(fed, **dialect), 1
    try:
        for row in reader:
            line, end = next(raw), reader.line_num
            if end > start or line[-1] not in "\r\n":
                lines = [line, *islice(raw, end - start)]
                row = _checked(row, lines, dialect)
                if isinstance(row, Faulty) and sum(part.count(dialect["delimiter"]) for part in lines[1:]) >= len(row):
                    raise csv.Error("a quotation mark is opened and never closed, so later rows run into this one")
            if row and not (len(row) == 1 and line.isspace()):
                yield start, row
            start = end + 1
    except csv.Error as error:
        raise BadInput(f"{name}, line {start}: {error}.") from error


def _checked(row: list[str], lines: list[str], dialect: dict[str, Any]) -> list[str]:
    """A stray quotation mark within one line is harmless. One that is left open is not."""
    try:
        list(csv.reader(lines, strict=True, **dialect))
    except csv.Error as error:
        if "end of data" in str(error):
            return Faulty(row, CUT_OFF)
        if len(lines) > 1:
            return Faulty(row, "a quotation mark is out of place")
    return row if lines[-1][-1] in "\r\n" else _Unended(row)


def _fitted(records: Iterable[Record], width: int, separator: str, omits_empty_ends: bool) -> Iterator[Record]:
    """Rows of the header's width. In one that is too long or short, cells may sit under the wrong names."""
    recent: deque[Record] = deque(maxlen=1000)
    for record in records:
        line, row = record
        if len(row) == width and type(row) is list:
            recent.append(record)
            yield record
            continue
        cells, is_short = [*row, *[""] * width][:width], len(row) < width and not omits_empty_ends
        # A cut inside the last cell shows only in that the cell is shorter than any above it.
        is_stub = (
            len(recent) >= 20 and len(row) == width and all(len(cells[-1]) < len(above[-1]) for _, above in recent)
        )
        if isinstance(row, Faulty):
            cells = Faulty(cells, row.reason)
        elif isinstance(row, _Unended) and (is_short or is_stub):
            cells = Faulty(cells, CUT_OFF)
        elif is_short:
            cells = Faulty(cells, "fewer cells than the header")
        elif any(cell.strip() for cell in row[width:]):
            cells = Faulty([*cells[:-1], separator.join(row[width - 1 :])], TOO_LONG)
        yield line, cells
