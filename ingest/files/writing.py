"""DataFrames written out. A file appears whole or not at all, and text in it never becomes a formula."""

import csv
import gzip
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from features.errors import BadInput
from features.items import Array
from features.values.dates import day_of, iso
from features.values.numbers import number_text, plain_number
from ingest.files.delimited import FORMULA
from ingest.files.table import Cells, distinct, map_cells

WRITES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".json", ".jsonl")
SHEET_ROWS, SHEET_CELL = 1_048_576, 32_767


def check_target(path: Path) -> str:
    """The format that a file's name asks for."""
    suffix = next((suffix for suffix in WRITES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise BadInput(f"Cannot write {path.name}: its name must end in one of {', '.join(WRITES)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise BadInput(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}.")
    return suffix


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` only if all goes well."""
    path = path.resolve()
    draft = path.with_name(f".goingrate-{os.getpid()}-{os.urandom(4).hex()}.part")
    try:
        draft.touch(path.stat().st_mode & 0o777 | 0o200 if path.exists() else mode)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_frames(
    path: Path,
    header: Sequence[str],
    parts: Iterable[pd.DataFrame],
    types: Mapping[str, set[type]] | None = None,
    mode: int = 0o666,
) -> None:
    """A column holds a table's cells, or plain values. JSON and Parquet take the frames' own names, which are unique.

    Parquet needs the `types` of each column's cells in advance, if there are several parts.
    """
    suffix = check_target(path)
    with replacing(path, mode) as draft:
        if suffix == ".xlsx":
            rows = (row for frame in parts for row in converted_rows(frame, lambda cell: cell))
            write_sheets(draft, {"Sheet1": chain([header], rows)})
        elif suffix == ".parquet":
            _parquet(draft, parts, types or {})
        elif suffix in (".json", ".jsonl"):
            _json(draft, parts, as_list=suffix == ".json")
        else:
            _delimited(draft, header, parts, suffix)


def cell_types(cells: Cells) -> set[type]:
    """A whole number past 64 bits counts as text, which keeps its digits."""
    filled = (cell for cell in distinct(cells) if cell is not None and cell != "")
    return {str if type(cell) is int and abs(cell) >= 2**63 else type(cell) for cell in filled}


def _converted(column: "pd.Series[Any]", convert: Callable[[Any], Any]) -> Array:
    """Each distinct value is converted once."""
    return map_cells(column.array if isinstance(column.array, pd.Categorical) else pd.Categorical(column), convert)


def converted_rows(frame: pd.DataFrame, convert: Callable[[Any], Any]) -> Iterator[Sequence[Any]]:
    return zip(*(_converted(column, convert).tolist() for _, column in frame.items()), strict=True)


def _plain(cell: Any) -> Any:
    if cell is None or isinstance(cell, str | int):
        return cell
    return plain_number(cell) if isinstance(cell, float) else iso(day_of(cell)) if isinstance(cell, date) else str(cell)


def as_field(cell: Any) -> str:
    if type(cell) is str:
        return "'" + cell if FORMULA.match(cell) else cell
    return number_text(plain_number(cell)) if type(cell) is float else "" if cell is None else str(_plain(cell))


def _delimited(draft: Path, header: Sequence[str], parts: Iterable[pd.DataFrame], suffix: str) -> None:
    opener: Any = gzip.open if suffix.endswith(".gz") else open
    with opener(draft, "wt", encoding="utf-8", errors="replace", newline="") as file:
        # DataFrame.to_csv adds an eighth to the time of `predict`, which costs it its target.
        writer = csv.writer(file, delimiter="\t" if "tsv" in suffix else ",")
        for part, frame in enumerate(parts):
            if part == 0:
                texts = chain(header, *(column.unique() for _, column in frame.select_dtypes(exclude="number").items()))
                if not all(cell.isascii() for cell in texts if type(cell) is str):
                    file.write("\ufeff")  # or Excel garbles the accents
                writer.writerow(map(as_field, header))
            writer.writerows(converted_rows(frame, as_field))


def _json(draft: Path, parts: Iterable[pd.DataFrame], as_list: bool) -> None:
    # DataFrame.to_json keeps 15 decimals at most, and a range in a file has to equal the one over HTTP.
    lines = (json.dumps(dict(zip(frame, row, strict=True))) for frame in parts for row in converted_rows(frame, _plain))
    with draft.open("w", encoding="utf-8") as file:
        file.write("[\n" * as_list + next(lines, ""))
        file.writelines("," * as_list + "\n" + line for line in lines)
        file.write("\n" + "]\n" * as_list)


def write_sheets(file: Path | IO[bytes], sheets: Mapping[str, Iterable[Sequence[Any]]]) -> list[str]:
    """Returns their names, which differ where xlsx does not allow the ones given."""
    import xlsxwriter  # DataFrame.to_excel writes by column, and so would hold the whole sheet in memory
    from xlsxwriter.exceptions import XlsxInputError

    options = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(file, options) as book:
        for name, rows in sheets.items():
            try:
                sheet = book.add_worksheet(name)
            except XlsxInputError:
                sheet = book.add_worksheet()
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # never a formula or a link
            for line, row in enumerate(rows):
                if line == SHEET_ROWS:
                    raise BadInput(f"A workbook holds {SHEET_ROWS:,} rows at most. Write a .csv or .parquet file.")
                sheet.write_row(line, 0, list(map(_sheet_cell, row)))
        return [sheet.name for sheet in book.worksheets()]


def _sheet_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        if len(cell) > SHEET_CELL:
            raise BadInput(f"A cell of a workbook holds {SHEET_CELL:,} characters at most. Write a .csv file.")
        return cell.encode(errors="replace").decode() or None
    is_naive = isinstance(cell, date) and getattr(cell, "tzinfo", None) is None
    return cell if is_naive else str(cell) if isinstance(cell, int) and abs(cell) > 1e15 else _plain(cell)


def _parquet(draft: Path, parts: Iterable[pd.DataFrame], types: Mapping[str, set[type]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    arrow: list[tuple[set[type], Any]] = [({bool}, pa.bool_()), ({int}, pa.int64()), ({int, float}, pa.float64())]
    arrow += [({date}, pa.date32()), ({datetime}, pa.timestamp("us"))]

    def as_text(cell: Any) -> bytes | None:
        return None if cell in (None, "") else str(_plain(cell)).encode(errors="replace")

    def array(column: "pd.Series[Any]") -> Any:
        if not isinstance(column.array, pd.Categorical):
            return pa.array(column)
        found = types.get(str(column.name), cell_types(column.array))
        if kind := next((kind for python, kind in arrow if found and found <= python), None):
            return pa.array(_converted(column, lambda cell: None if cell == "" else cell), kind)
        return pa.array(_converted(column, as_text), pa.string())

    with ExitStack() as stack:
        for part, frame in enumerate(parts):
            batch = pa.table({name: array(column) for name, column in frame.items()})
            if part == 0:
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(draft, batch.schema))
            writer.write_table(batch)
