"""Reading xlsx, xls and ods: which sheet holds the table, and its cells as they look."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from features.errors import BadInput
from features.names import Names
from features.values.numbers import plain_number
from features.values.parsers import quoted
from ingest.files.source import HEAD, Source, count_expected, find_header, require_header
from ingest.files.table import Layout, Records

_ODF = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class _Merged(NamedTuple):
    """A cell that reaches over several rows, counted from 0."""

    top: int
    bottom: int
    column: int


def read_workbook(source: Source, stream: IO[bytes], expected: Names) -> Records:
    is_odf = False
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            source.check_size(sum(member.file_size for member in archive.infolist()))
            is_odf = "content.xml" in archive.namelist()
    sheets = load_sheets(source, stream, with_merges=not is_odf)
    heads = {sheet: sheet.to_python(skip_empty_area=False, nrows=HEAD) for sheet in sheets if sheet.height}
    if not heads:
        raise BadInput(f"{source.name} is empty.")
    starts = {sheet: find_header(head, expected) for sheet, head in heads.items()}
    headers = {sheet: list(map(_header_text, heads[sheet][at])) for sheet, at in starts.items()}
    known = {sheet: count_expected(headers[sheet], expected) * (sheet.end[0] > starts[sheet]) for sheet in heads}
    chosen = max(heads, key=lambda sheet: (known[sheet], sheet.height * sheet.width))
    alike = [sheet.name for sheet in heads if set(headers[sheet]) == set(headers[chosen]) and sheet.height > 1]
    if len(alike) > 1 and not source.every_sheet:
        raise BadInput(f"{source.name} has the same columns on sheets {', '.join(alike)}. Name one with --sheet.")
    if len(heads) > 1 and not source.every_sheet:
        source.warn(f"Only sheet {quoted(chosen.name)} of {source.name} was read. Name another with --sheet.")

    start, left, cells = starts[chosen], chosen.start[1], chosen.to_python(skip_empty_area=False)
    require_header(source.name, cells[start], cells[start + 1 : HEAD], expected)
    for top, bottom, column in _merged_in_odf(stream, chosen.name) if is_odf else _merged(chosen):
        if start < top < len(cells) and column < len(cells[top]):
            for row in cells[top + 1 : bottom + 1]:
                row[column] = cells[top][column]
    like = tuple(sheet.name for sheet in heads if sheet is chosen or known[sheet] >= max(min(known[chosen], 2), 1))
    rows = islice(((line, row[left:]) for line, row in enumerate(cells, 1)), start + 1, None)
    return Records(headers[chosen][left:], rows, Layout(start + 1, left, sheet=chosen.name, like_sheets=like))


def load_sheets(source: Source, stream: IO[bytes], with_merges: bool = False) -> list[Any]:
    """The one that the source names, or else the visible ones."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    stream.seek(0)
    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            if source.sheet is not None and source.sheet not in book.sheet_names:
                raise BadInput(f"{source.name} has no such sheet. It has: {', '.join(book.sheet_names)}.")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            names = [source.sheet] if source.sheet else visible
            return [book.get_sheet_by_name(name, load_merged_cells=with_merges) for name in names]
    except CalamineError as error:
        raise BadInput(
            f"{source.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _header_text(cell: Any) -> str:
    return "" if cell is None else str(plain_number(cell) if isinstance(cell, float) else cell)


def _merged(sheet: Any) -> Iterator[_Merged]:
    return (_Merged(top, bottom, column) for (top, column), (bottom, _) in sheet.merged_cell_ranges)


def _merged_in_odf(stream: IO[bytes], sheet: str) -> Iterator[_Merged]:
    """Calamine does not tell these."""
    with zipfile.ZipFile(stream) as archive, archive.open("content.xml") as content:
        name, row = None, 0
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_ODF}table":
                name, row = element.get(f"{_ODF}name"), 0
            elif event == "end" and element.tag == f"{_ODF}table-row":
                column = 0
                for cell in element:
                    if name == sheet and (rows := int(cell.get(f"{_ODF}number-rows-spanned", 1))) > 1:
                        yield _Merged(row, row + rows - 1, column)
                    column += int(cell.get(f"{_ODF}number-columns-repeated", 1))
                row += int(element.get(f"{_ODF}number-rows-repeated", 1))
                element.clear()
