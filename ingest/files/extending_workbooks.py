"""A user's own workbook with more columns.

The cells are written into each sheet's XML, and every other byte is copied. A library that loads and saves a workbook
would drop what it does not know, such as charts and the last values of formulas.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from ingest.files.extending import Extension
from ingest.files.reading import opened
from ingest.files.source import Source
from ingest.files.workbooks import load_sheets
from ingest.files.writing import SHEET_CELL, converted_rows, replacing, write_sheets

_DATA = re.compile(r"<((?:\w+:)?)sheetData\b[^>]*>")
_ROW = re.compile(r"<(?:\w+:)?row\b([^>]*?)(?:/>|>(.*?)</(?:\w+:)?row>)", re.S)
_CELL = re.compile(r"<(?:\w+:)?c\b([^>]*?)(?:/>|>.*?</(?:\w+:)?c>)", re.S)
_COLUMNS = re.compile(r"""<(?:\w+:)?c\b[^>]*?\sr=["']([A-Z]+)[^>]*?(/?)>""")  # with the slash of an empty cell
_PLACE, _STYLE = re.compile(r"""\sr=["']([A-Z]*)(\d+)"""), re.compile(r"""\ss=["']\d+["']""")
_HINTS = re.compile(r"""<(?:\w+:)?dimension\b[^>]*/>|\sspans=["'][^"']*["']""")  # of the old size; both are optional
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def extend_workbook(source: Source, extensions: Sequence[Extension], target: Path) -> None:
    """From another format than xlsx, only the values of the visible sheets are kept."""
    by_sheet = {extension.layout.sheet or "": extension for extension in extensions}
    with ExitStack() as stack:
        stream = opened(source, stack)
        if not _is_xlsx(stream):
            stream, by_sheet = _as_xlsx(source, stream, by_sheet)
        archive = stack.enter_context(zipfile.ZipFile(stream))
        by_part = {part: by_sheet[name] for name, part in _sheet_parts(archive) if name in by_sheet}
        copy = stack.enter_context(zipfile.ZipFile(stack.enter_context(replacing(target)), "w"))
        for member in archive.infolist():
            content = archive.read(member)
            if member.filename in by_part:
                content = _extended(content.decode(), by_part[member.filename]).encode()
            copy.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _is_xlsx(stream: IO[bytes]) -> bool:
    """One with macros cannot be opened under that name."""
    if not zipfile.is_zipfile(stream):
        return False
    with zipfile.ZipFile(stream) as archive:
        return "xl/workbook.xml" in archive.namelist() and b"macroEnabled.main" not in archive.read(
            "[Content_Types].xml"
        )


def _as_xlsx(
    source: Source, stream: IO[bytes], by_sheet: Mapping[str, Extension]
) -> tuple[IO[bytes], dict[str, Extension]]:
    sheets = {each.name: each for of in (replace(source, sheet=None), source) for each in load_sheets(of, stream)}
    copy = io.BytesIO()
    names = write_sheets(copy, {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()})
    return copy, {new: by_sheet[old] for old, new in zip(sheets, names, strict=True) if old in by_sheet}


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the member that holds it."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        yield sheet.get("name", ""), parts[next(value for key, value in sheet.items() if key.endswith("}id"))]


def _extended(xml: str, extension: Extension) -> str:
    from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

    data, layout = _DATA.search(xml), extension.layout
    assert data  # its rows have been read
    prefix, end = data[1], xml.rindex(f"</{data[1]}sheetData>")
    used = {
        (xl_cell_to_rowcol(f"{letters}1")[1], is_empty)
        for letters, is_empty in set(_COLUMNS.findall(xml, data.end(), end))
    }
    first = max([layout.first_column + extension.width, *(column + 1 for column, is_empty in used if not is_empty)])
    has_formats_there = any(column >= first for column, _ in used)
    additions: dict[int, Sequence[Any]] = {layout.header_line: extension.names}
    for part in extension.parts:
        additions |= zip(part.index.tolist(), converted_rows(part, lambda cell: cell), strict=True)
    line = 0

    def written(column: int, value: Any, style: str) -> str:
        """Text is inline, and so never a formula."""
        start = f'<{prefix}c r="{xl_col_to_name(column)}{line}"{style}'
        if not isinstance(value, str):
            return "" if value is None else f"{start}><{prefix}v>{value!r}</{prefix}v></{prefix}c>"
        text = escape(_NOT_XML.sub("\ufffd", value[:SHEET_CELL]))
        return f'{start} t="inlineStr"><{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is></{prefix}c>'

    def row_with_additions(row: re.Match[str]) -> str:
        nonlocal line
        line = int(place[2]) if (place := _PLACE.search(row[1])) else line + 1
        if line not in additions:
            return row[0]
        before, cells, style = row[2] or "", dict[int, str](), ""
        if line == layout.header_line or has_formats_there:
            before, column = "", -1
            for cell in _CELL.finditer(row[2] or ""):
                column = xl_cell_to_rowcol(place[1] + "1")[1] if (place := _PLACE.search(cell[1])) else column + 1
                cells[column] = cell[0]
                if line == layout.header_line and column < first:  # the new names look like the last one
                    style = found[0] if (found := _STYLE.search(cell[1])) else ""
                    if name := extension.renamed.get(column - layout.first_column):
                        cells[column] = written(column, name, style)
        cells |= {column: written(column, value, style) for column, value in enumerate(additions[line], first)}
        return (
            f"<{prefix}row{_HINTS.sub('', row[1])}>{before}{''.join(cells[at] for at in sorted(cells))}</{prefix}row>"
        )

    return _HINTS.sub("", xml[: data.end()]) + _ROW.sub(row_with_additions, xml[data.end() : end]) + xml[end:]
