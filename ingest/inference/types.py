"""What type a column is, from its name and a sample of its values."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from features.columns import Column
from features.items import normalise_label
from features.values.dates import read_date
from features.values.numbers import read_number, unit_key
from features.values.parsers import LONGEST_LABEL, is_blank, read_vector
from ingest.files.table import Cells, counted, distinct, is_empty, map_cells
from ingest.inference import keywords

GLANCE = 400  # values that a test of a column looks at
FEW = 30  # rows; with fewer, that every value differs says nothing
UNFILLED, CONSTANT = "empty", "the same on every row"
# Conditions, worst first. Wordings on one rung have no agreed order, so a column with two of them is no grade.
CONDITIONS = (
    "for parts|for parts or not working|salvage|damaged",
    "poor",
    "fair|acceptable|satisfactory",
    "good",
    "very good",
    "excellent",
    "like new|as new|near mint",
    "mint",
    "unworn|never worn|new without tags",
    "new|brand new|new with tags|never worn, with tag",
)
_RUNGS = {wording: rung for rung, wordings in enumerate(CONDITIONS) for wording in wordings.split("|")}
_LINK = re.compile(r"(https?://|www\.)\S+|/[\w.-]+/\S+|\S+\.(jpe?g|png|webp|gif|html?)", re.I)
_CONTACT = re.compile(r"[\w.+-]@[\w-]+\.\w|(?<![\w.])(\+\d[\d ()-]{8,}\d|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{3}-\d{4}\b)")
_STREET = re.compile(
    r"^\d.*\b(st|street|rd|road|ave|avenue|lane|ln|dr|blvd)\b|(stra(ss|ß)e|str\.|weg|straat) ?\d", re.I
)


def share(cells: Cells, test: Callable[[Any], Any]) -> float:
    """The share of the filled cells that pass a test, judged on rows spread through the file."""
    values = distinct(cells)
    rows = np.flatnonzero(~map_cells(cells, is_blank, bool)) if len(values) < 20 * GLANCE else np.arange(len(cells))
    codes = Counter(cells.codes[rows[:: max(1, len(rows) // GLANCE)]].tolist())
    filled = {code: count for code, count in codes.items() if not is_blank(values[code])}
    return sum(count for code, count in filled.items() if test(values[code])) / max(1, sum(filled.values()))


def _text_share(cells: Cells, test: Callable[[str], Any]) -> float:
    return share(cells, lambda cell: isinstance(cell, str) and test(cell.strip()))


def number_of(cell: Any) -> float | None:
    """A cell's size under whichever convention reads it."""
    if isinstance(cell, str):
        written = read_number(cell.strip())
        return written and written.under(None)
    return float(cell) if type(cell) in (int, float) else None


def is_named_as_date(name: str) -> bool:
    return keywords.DATE(name) or keywords.words_of(name)[-1:] in (("at",), ("on",), ("day",), ("month",))


def date_share(name: str, cells: Cells) -> float:
    """A bare number is a date only under a name that says so."""
    is_named = is_named_as_date(name)

    def is_date(cell: Any) -> bool:
        number = number_of(cell)
        may_be = number is None or (is_named and (20_000 < number < 55_000 or number > 100_000))  # a serial, or compact
        return may_be and bool(read_date(cell))

    return 0 if keywords.CODE(name) and not is_named else share(cells, is_date)


def infer_column(name: str, cells: Cells, distinct_share: float) -> Column:
    """`distinct_share` is of the whole file: 1 if no value repeats."""
    counts = {cell: rows for cell, rows in counted(cells) if not is_empty(cell)}
    rows = sum(counts.values())
    if not rows:
        return _ignored(UNFILLED)
    if _text_share(cells, _LINK.match) > 0.8:
        return _ignored("links")
    if _text_share(cells, lambda text: len(text) < 60 and _CONTACT.search(text)) > 0.5 or (
        keywords.CONTACT(name)
        and not keywords.CODE(name)
        and share(cells, lambda cell: len(re.findall(r"\d", str(cell))) > 6) > 0.5
    ):
        return _ignored("personal details")
    if date_share(name, cells) > 0.9:
        return Column(type="date")
    if len(counts) == 1 and rows == len(cells) >= FEW:
        return _ignored(CONSTANT)
    if _text_share(cells, lambda text: text[0] + text[-1] in ("[]", "{}")) > 0.9:
        sizes = {len(vector) if (vector := read_vector(cell)) is not None else 0 for cell in list(counts)[:50]}
        if len(sizes) == 1 and min(sizes) > 1:
            return Column(type="vector", size=min(sizes))
    column = _by_values(name, cells, counts, distinct_share)
    if column.type == "ignore":
        return column
    words = keywords.words_of(name)
    is_later = keywords.LATER(name) or (not {"days", "time"}.isdisjoint(words) and keywords.WAIT(name))
    note = "may be known only after the sale; if so, ignore it" if is_later else None
    return column.model_copy(update={"show": _is_fit_to_show(name, cells, column), "note": note})


def _ignored(why: str) -> Column:
    return Column(type="ignore", note=why)


def _by_values(name: str, cells: Cells, counts: dict[Any, int], distinct_share: float) -> Column:
    rows, words = sum(counts.values()), keywords.words_of(name)
    is_unique = distinct_share == 1 and rows >= FEW
    is_count = "of" in words or (words[:1] in (("num",), ("no",)) and len(words) > 1)
    if keywords.ROW_ID(name) and not is_count and distinct_share > 0.9 and (rows >= FEW or distinct_share == 1):
        return _ignored("a row id")
    if _is_number(cells, len(counts)):
        is_whole = share(cells, lambda cell: (number_of(cell) or 0) % 1 == 0) == 1
        if is_whole and _counts_rows(name, cells):
            return _ignored("a row number")
        is_code = (keywords.CODE(name) or words[-1:] in (("no",), ("nr",), ("number",))) and "year" not in words
        has_zeros = _text_share(cells, re.compile(r"0\d+$").match) > 0.01
        if not (has_zeros or (is_code and (is_whole or "model" not in words))) or is_count:
            return Column(type="number")
    if levels := _levels(counts):
        return Column(type="grade", levels=levels)
    if keywords.PERSON(name) and rows >= FEW and len(counts) > rows / 2:
        return _ignored("personal details")
    if keywords.PLACE(name) or keywords.PERSON(name) or _text_share(cells, _STREET.search) > 0.5:
        return _ignored("different on every row") if is_unique else Column(type="category")
    is_wordy = _text_share(cells, lambda text: len(re.findall(r"[^\W\d_]{2,}", text)) >= 3 or _is_unspaced(text)) > 0.4
    is_varied = len(counts) > 0.3 * rows or (len(counts) >= 1000 and not keywords.CODE(name))
    is_title = keywords.TITLE(name) and (len(counts) > 200 or is_varied)
    if (
        is_title
        or (is_wordy and is_varied and rows >= FEW)
        or _text_share(cells, lambda t: len(t) > LONGEST_LABEL / 4) > 0.01
    ):
        return Column(type="text")
    return _ignored("different on every row") if is_unique else Column(type="category")


def _is_unspaced(text: str) -> bool:
    """Chinese and Japanese set no spaces between words."""
    return len(text) > 8 and max(text) >= "\u3040"


def _is_number(cells: Cells, variety: int) -> bool:
    """A few values that are not numbers are slips. Many among few, as with sizes 38, 40 and XL, make a category."""
    units: Counter[str] = Counter()

    def count_unit(text: str) -> None:
        if (written := read_number(text)) and written.unit:
            units[unit_key(written.unit)] += 1

    _text_share(cells, count_unit)
    usual = max(units, key=units.__getitem__, default="")

    def fits(cell: Any) -> bool:
        written = read_number(cell.strip()) if isinstance(cell, str) else None
        return unit_key(written.unit or usual) == usual if written else number_of(cell) is not None

    numbers = share(cells, fits)
    return numbers > 0.8 and (variety > 25 or (1 - numbers) * min(len(cells), GLANCE) < 2.5 or numbers > 0.98)


def _counts_rows(name: str, cells: Cells) -> bool:
    steps = np.diff(map_cells(cells, lambda cell: number_of(cell) or 0, float))
    is_unnamed = keywords.words_of(name) in (("column",), ("unnamed",)) and len(distinct(cells)) > len(steps) / 2
    return is_unnamed or bool(len(steps) >= FEW and np.mean(np.abs(steps) == 1) > 0.9 and len(distinct(cells)) > FEW)


def _levels(counts: dict[Any, int]) -> tuple[str, ...]:
    if not 3 <= len(counts) <= 50:
        return ()
    spellings = {
        normalise_label(str(cell)): " ".join(str(cell).split()) for cell in sorted(counts, key=counts.__getitem__)
    }
    rungs = {_RUNGS.get(folded.removesuffix(" condition"), -1): spelling for folded, spelling in spellings.items()}
    return tuple(rungs[rung] for rung in sorted(rungs)) if -1 not in rungs and len(rungs) == len(spellings) >= 3 else ()


def _is_fit_to_show(name: str, cells: Cells, column: Column) -> bool:
    """Free text may name anyone, and a bare `name` may be a person's."""
    if column.type == "text" or keywords.PERSON(name) or keywords.PLACE(name) or keywords.CONTACT(name):
        return False
    if column.type == "number":  # exact coordinates, under any name
        return share(cells, lambda cell: abs(size := number_of(cell) or 0) <= 180 and round(size, 3) != size) < 0.5
    is_personal = any(isinstance(cell, str) and _CONTACT.search(cell) for cell in distinct(cells))
    is_place = (
        _text_share(cells, lambda text: _STREET.search(text) or re.search(r"\d\.\d{4,}, ?-?\d+\.\d{4}", text)) > 0.1
    )
    return not (is_personal or is_place or keywords.words_of(name) in (("name",), ("nom",), ("nombre",), ("имя",)))
