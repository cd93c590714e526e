"""Workbooks, Parquet and JSON, whose cells come with a type."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

from features.errors import BadInput
from features.names import Names
from features.values.numbers import plain_number
from features.values.parsers import quoted
from ingest.files.delimited import CUT_OFF
from ingest.files.source import HEAD, Source, count_expected, find_header
from ingest.files.table import MOST_COLUMNS, Faulty, Records, plain_cell


def read_workbook(source: Source, stream: IO[bytes], expected: Names) -> Records:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    tells_merges = True
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            source.check_size(sum(member.file_size for member in archive.infolist()))
            tells_merges = "content.xml" not in archive.namelist()  # calamine has none for OpenDocument
    stream.seek(0)
    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            if source.sheet is not None and source.sheet not in book.sheet_names:
                raise BadInput(f"{source.name} has no such sheet. It has: {', '.join(book.sheet_names)}.")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=tells_merges)
                for name in ([source.sheet] if source.sheet else visible)
            ]
    except CalamineError as error:
        raise BadInput(
            f"{source.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    heads = {sheet: sheet.to_python(skip_empty_area=False, nrows=HEAD) for sheet in sheets if sheet.height}
    if not heads:
        raise BadInput(f"{source.name} is empty.")
    starts = {sheet: find_header(head, expected) for sheet, head in heads.items()}
    headers = {sheet: list(map(_header_text, heads[sheet][at])) for sheet, at in starts.items()}
    chosen = max(heads, key=lambda sheet: (count_expected(headers[sheet], expected), sheet.height * sheet.width))
    alike = [sheet.name for sheet in heads if set(headers[sheet]) == set(headers[chosen]) and sheet.height > 1]
    if len(alike) > 1:
        raise BadInput(f"{source.name} has the same columns on sheets {', '.join(alike)}. Name one with --sheet.")
    if len(heads) > 1:
        source.warn(f"Only sheet {quoted(chosen.name)} of {source.name} was read. Name another with --sheet.")
    left = chosen.start[1] if chosen.start else 0
    cells = chosen.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in (
        chosen.merged_cell_ranges if tells_merges else ()
    ):  # a cell merged downwards holds for each row
        if starts[chosen] < top < len(cells) and column < len(cells[top]):
            for row in cells[top + 1 : bottom + 1]:
                row[column] = cells[top][column]
    rows = ((line, row[left:]) for line, row in enumerate(cells, 1))
    return Records(headers[chosen][left:], islice(rows, starts[chosen] + 1, None))


def _header_text(cell: Any) -> str:
    return "" if cell is None else str(plain_number(cell) if isinstance(cell, float) else cell)


def read_parquet(source: Source, stream: IO[bytes]) -> Records:
    import pyarrow as pa
    import pyarrow.parquet

    def cells(column: Any) -> list[Any]:
        if pa.types.is_float32(column.type):  # by way of text, so that 19.99 stays 19.99
            column = column.cast(pa.string()).cast(pa.float64())
        is_plain = pa.types.is_integer(column.type) or pa.types.is_string(column.type)
        return list(column.to_pylist() if is_plain else map(plain_cell, column.to_pylist()))

    def rows() -> Iterator[Any]:
        try:
            file = pyarrow.parquet.ParquetFile(stream)
            source.check_size(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
            yield file.schema_arrow.names
            for batch in file.iter_batches(10_000):
                yield from zip(*map(cells, batch.columns), strict=True)
        except (pa.ArrowException, OSError) as error:
            raise BadInput(f"{source.name} cannot be read as Parquet ({error}). Export it again.") from error

    records = rows()
    return Records(next(records), enumerate(records, 1))


def read_json(name: str, lines: Callable[[], Iterator[str]]) -> Records:
    first = list(islice(filter(str.strip, lines()), 2))
    if not first:
        raise BadInput(f"{name} is empty.")
    by_line = len(first) == 2 and first[0].lstrip()[:1] == "{" and first[0].rstrip()[-1] == "}"
    whole = None if by_line else _listed(name, _loads(name, "".join(lines()), 0))

    def objects() -> Iterator[tuple[int, Any]]:
        for line, value in enumerate(lines() if whole is None else whole, 1):
            if whole is None and not value.strip():
                continue
            is_cut = whole is None and value[-1] not in "}\r\n" and not value.rstrip().endswith("}")
            item = None if is_cut else _loads(name, value, line) if whole is None else value
            if not (is_cut or isinstance(item, dict)):
                raise BadInput(f"{name}, record {line}: expected an object with one key for each column.")
            yield line, item

    header: dict[str, Any] = {}
    for _, item in objects():
        header |= item or {}
        if len(header) > MOST_COLUMNS:
            break
    cut = Faulty([None] * len(header), CUT_OFF)
    rows = ((line, cut if item is None else [plain_cell(item.get(key)) for key in header]) for line, item in objects())
    return Records(list(header), rows)


def _loads(name: str, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", error)
        raise BadInput(f"{name}, line {line or getattr(error, 'lineno', 1)}: not valid JSON ({problem}).") from error


def _listed(name: str, document: Any) -> Iterable[Any]:
    """The records of a list, of an object that wraps one list, or of an object with one entry for each column."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) > 1:
        raise BadInput(f"{name} holds several lists of records. Save the one with the sales by itself.")
    if lists:
        return lists[0]
    if all(isinstance(value, dict) for value in document.values()):
        keys = dict.fromkeys(chain.from_iterable(document.values()))
        return [{column: values.get(key) for column, values in document.items()} for key in keys]
    if all(isinstance(value, list) for value in document.values()):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*document.values())]
    return [document]
