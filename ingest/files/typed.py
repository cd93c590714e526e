"""Workbooks and Parquet, whose cells come with a type."""

import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from features.errors import BadInput
from features.values.parsers import quoted
from ingest.files.header import HEAD, find_header, header_text, known_names
from ingest.files.source import Source
from ingest.files.table import Rows, plain_cell


def read_workbook(source: Source, stream: IO[bytes], known: Collection[str]) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            source.check_size(sum(member.file_size for member in archive.infolist()))
    stream.seek(0)
    try:
        with CalamineWorkbook.from_filelike(stream) as book:
            if source.sheet is not None and source.sheet not in book.sheet_names:
                raise BadInput(f"{source.name} has no such sheet. It has: {', '.join(book.sheet_names)}.")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([source.sheet] if source.sheet else visible)
            ]
    except CalamineError as error:
        raise BadInput(
            f"{source.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    heads = {sheet: sheet.to_python(skip_empty_area=False, nrows=HEAD) for sheet in sheets if sheet.height}
    if not heads:
        raise BadInput(f"{source.name} is empty.")
    starts = {sheet: find_header(head, known) for sheet, head in heads.items()}
    headers = {sheet: header_text(heads[sheet][at]) for sheet, at in starts.items()}
    chosen = max(heads, key=lambda sheet: (known_names(headers[sheet], known), sheet.height * sheet.width))
    alike = [sheet.name for sheet in heads if set(headers[sheet]) == set(headers[chosen]) and sheet.height > 1]
    if len(alike) > 1:
        raise BadInput(f"{source.name} has the same columns on sheets {', '.join(alike)}. Name one with --sheet.")
    if len(heads) > 1:
        source.warn(f"Only sheet {quoted(chosen.name)} of {source.name} was read. Name another with --sheet.")
    left = chosen.start[1] if chosen.start else 0
    rows = ((line, row[left:]) for line, row in enumerate(chosen.to_python(skip_empty_area=False), 1))
    return headers[chosen][left:], islice(rows, starts[chosen] + 1, None)


def read_parquet(source: Source, stream: IO[bytes]) -> Rows:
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
    return next(records), enumerate(records, 1)
