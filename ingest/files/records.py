"""JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from features.errors import BadInput
from ingest.files.delimited import CUT_OFF
from ingest.files.table import MOST_COLUMNS, Faulty, Rows, plain_cell


def read_json(name: str, lines: Callable[[], Iterator[str]]) -> Rows:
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
    return list(header), (
        (line, cut if item is None else [plain_cell(item.get(key)) for key in header]) for line, item in objects()
    )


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
