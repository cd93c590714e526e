"""Parquet and JSON, whose cells come with a type."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

from features.errors import BadInput
from ingest.files.delimited import CUT_OFF
from ingest.files.source import Source
from ingest.files.table import MOST_COLUMNS, Faulty, Records, plain_cell


def read_parquet(source: Source, stream: IO[bytes]) -> Records:
    import pyarrow as pa
    import pyarrow.parquet

    def moment(value: Any) -> Any:
        try:
            return plain_cell(value.as_py())
        except (OverflowError, ValueError):  # Python's dates end with the year 9999
            return value.cast(pa.string()).as_py()

    def cells(column: Any) -> list[Any]:
        if pa.types.is_float32(column.type):  # by way of text, so that 19.99 stays 19.99
            column = column.cast(pa.string()).cast(pa.float64())
        if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
            return list(map(moment, column))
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
