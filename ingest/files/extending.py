"""A user's own CSV with more columns. All else stays as it was: title rows, quoting, line ends and the encoding."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ingest.files.delimited import FORMULA, LITERAL
from ingest.files.reading import opened
from ingest.files.source import Source
from ingest.files.table import Layout
from ingest.files.writing import as_field, converted_rows, replacing


class Extension(NamedTuple):
    """What is added to one table of a file."""

    layout: Layout
    width: int  # of its header
    renamed: dict[int, str]  # by position, those of its own columns whose names are needed for the new ones
    names: Sequence[str]
    parts: Iterable[pd.DataFrame]  # of the new columns, by line; a line that is left out gets nothing


def extend_delimited(source: Source, extension: Extension, target: Path, decimal: str, has_long_rows: bool) -> None:
    """The new columns start after the longest row. Text that a spreadsheet would run still gets its apostrophe."""
    layout, width = extension.layout, extension.width
    separator, encoding = layout.separator or ",", layout.encoding or "utf-8"
    may_run = re.compile(rf'[{separator}]"?[\s=@＝＠+＋－-]').search  # far quicker than a look at each cell
    if has_long_rows:
        width = max(len(row) for line, row, _ in _records(source, layout) if line >= layout.header_line)

    def quoting(text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if re.search(f'["\r\n{separator}]', text) else text

    def field(cell: Any) -> str:
        if type(cell) is float:
            text = as_field(cell).replace(".", decimal)
            return f'"{text}"' if separator in text else text
        return quoting(as_field(cell).encode(encoding, "replace").decode(encoding))

    rows = (zip(part.index.tolist(), converted_rows(part, field), strict=True) for part in extension.parts)
    additions = chain([(layout.header_line, list(map(field, extension.names)))], chain.from_iterable(rows))
    opener: Callable[..., Any] = gzip.open if target.suffix.lower() == ".gz" else open
    with (
        replacing(target) as draft,
        opener(draft, "wt", encoding=encoding, errors="surrogateescape", newline="") as file,
    ):
        wanted, added = next(additions)
        for line, row, written in _records(source, layout):
            text = written.rstrip("\r\n")
            ending, is_wanted = written[len(text) :], line == wanted
            cells = list(map(_guarded, row)) if may_run(separator + text.removeprefix("\ufeff")) else row
            if line == layout.header_line:
                cells = [extension.renamed.get(at, cell) for at, cell in enumerate(cells)]
            if is_wanted and len(cells) != width:
                cells = [*cells, *[""] * width][:width]
            if cells != row or (is_wanted and text.count('"') % 2):
                text = "\ufeff" * text.startswith("\ufeff") + separator.join(map(quoting, cells))
            if is_wanted:
                text += separator + separator.join(added)
                wanted, added = next(additions, (0, ()))
            file.write(text + ending)


def _guarded(cell: str) -> str:
    return "'" + cell if cell[:1] != "'" and FORMULA.match(cell) and not LITERAL.fullmatch(cell) else cell


def _records(source: Source, layout: Layout) -> Iterator[tuple[int, list[str], str]]:
    """Each one's first line, its cells, and its text."""
    with ExitStack() as stack:
        fed, raw = tee(
            stack.enter_context(io.TextIOWrapper(opened(source, stack), layout.encoding, "surrogateescape", ""))
        )
        lines = chain([next(fed).removeprefix("\ufeff")], fed)
        reader, start = csv.reader(lines, delimiter=layout.separator or ",", skipinitialspace=layout.is_spaced), 1
        for row in reader:
            yield start, row, "".join(islice(raw, reader.line_num - start + 1))
            start = reader.line_num + 1
