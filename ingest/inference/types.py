"""What type a column is, from its name and a sample of its values."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from features.columns import Column
from features.disclosure import STREET
from features.items import Array, normalise_label
from features.names import words_of
from features.values.dates import read_date
from features.values.numbers import read_number, unit_key
from features.values.parsers import LONGEST_LABEL, is_blank, read_vector, truth_of
from ingest.files.table import Cells, counted, distinct, is_empty, map_cells
from ingest.inference import keywords

GLANCE = 400  # values that a test of a column looks at
FEW = 30  # rows; with fewer, that every value differs says nothing
UNFILLED, CONSTANT = "empty", "the same on every row"
UNIQUE, PERSONAL = "different on every row", "personal details"
FEW_VALUES = 25  # a column with no more than this may well be labels, even if they have digits
ODD_WORDINGS = 0.02  # of a grade's rows
SELDOM_TWICE = "personal details; few of them come twice"  # as is so of sellers in a small first file
CONDITIONS = (  # worst first
    "for parts|for parts or not working|salvage|non functioning|incomplete|damaged|poor|fair|acceptable|satisfactory|"
    "good|very good|excellent|near mint|as new|like new|mint|new without tags|unworn|never worn|new|brand new|"
    "new with tags|never worn, with tag"
)
_RUNGS = {wording: rung for rung, wording in enumerate(CONDITIONS.split("|"))}
LINK = re.compile(r"(https?://|www\.)\S+|/[\w.-]+/\S+|\S+\.(jpe?g|png|webp|gif|html?)", re.I)
CONTACT = re.compile(r"[\w.+-]@[\w-]+\.\w|(?<![\w.])(\+\d[\d ()-]{8,}\d|\(\d{3}\) ?\d{3}-\d{4}|\d{3}-\d{3}-\d{4}\b)")


def share(cells: Cells, test: Callable[[Any], Any]) -> float:
    """The share of the filled cells that pass a test, judged on rows spread through the file."""
    values = distinct(cells)
    rows = np.flatnonzero(~map_cells(cells, is_blank, bool)) if len(values) < 20 * GLANCE else np.arange(len(cells))
    codes = Counter(cells.codes[rows[:: max(1, len(rows) // GLANCE)]].tolist())
    filled = {code: count for code, count in codes.items() if not is_blank(values[code])}
    return sum(count for code, count in filled.items() if test(values[code])) / max(1, sum(filled.values()))


def text_share(cells: Cells, test: Callable[[str], Any]) -> float:
    return share(cells, lambda cell: isinstance(cell, str) and test(cell.strip()))


def number_of(cell: Any) -> float | None:
    """A cell's size under whichever convention reads it."""
    if isinstance(cell, str):
        written = read_number(cell.strip())
        return written and written.under(None)
    return float(cell) if type(cell) in (int, float) else None


def numbers_of(cells: Cells) -> Array:
    """(rows,) with NaN where there is none."""
    return map_cells(cells, number_of).astype(np.float64)


def is_named_as_date(name: str) -> bool:
    return keywords.DATE(name) or words_of(name)[-1:] in (("at",), ("on",), ("day",), ("month",))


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
        return ignored(UNFILLED)
    if text_share(cells, LINK.match) > 0.8:
        return ignored("links")
    if text_share(cells, lambda text: len(text) < 60 and CONTACT.search(text)) > 0.5 or (
        keywords.CONTACT(name)
        and not keywords.CODE(name)
        and share(cells, lambda cell: len(re.findall(r"\d", str(cell))) > 6) > 0.5
    ):
        return ignored(PERSONAL)
    if date_share(name, cells) > 0.9:
        return Column(type="date")
    if len(counts) == 1 and rows == len(cells) >= FEW:
        return ignored(CONSTANT)
    if text_share(cells, lambda text: text[0] + text[-1] in ("[]", "{}")) > 0.9:
        sizes = {len(vector) if (vector := read_vector(cell)) is not None else 0 for cell in list(counts)[:50]}
        if len(sizes) == 1 and min(sizes) > 1:
            return Column(type="vector", size=min(sizes))
    column = _by_values(name, cells, counts, distinct_share)
    if flag := _flag(counts):
        column = Column(type="number") if column.type == "number" else Column(type="category", flag=flag)
    if column.type == "ignore":
        return column
    words = words_of(name)
    is_later = keywords.LATER(name) or (not {"days", "time"}.isdisjoint(words) and keywords.WAIT(name))
    note = "may be known only after the sale; if so, ignore it" if is_later else None
    return column.model_copy(update={"note": note})


def ignored(why: str) -> Column:
    return Column(type="ignore", note=why)


def _by_values(name: str, cells: Cells, counts: dict[Any, int], distinct_share: float) -> Column:
    rows, words = sum(counts.values()), words_of(name)
    is_unique = distinct_share == 1 and rows >= FEW
    is_count = "of" in words or (words[:1] in (("num",), ("no",)) and len(words) > 1)
    if keywords.ROW_ID(name) and not is_count and distinct_share > 0.9 and (rows >= FEW or distinct_share == 1):
        return ignored("a row id")
    if is_number(cells, len(counts)):
        is_whole = share(cells, lambda cell: (number_of(cell) or 0) % 1 == 0) == 1
        if is_whole and _counts_rows(name, cells):
            return ignored("a row number")
        is_code = (keywords.CODE(name) or words[-1:] in (("no",), ("nr",), ("number",))) and "year" not in words
        has_zeros = text_share(cells, re.compile(r"0\d+$").match) > 0.01
        if not (has_zeros or (is_code and (is_whole or "model" not in words))) or is_count:
            return Column(type="number")
    if levels := _levels(counts):
        return Column(type="grade", levels=levels)
    is_persons = keywords.PERSON(name) or keywords.CUSTOMER(name)
    if is_persons and rows >= FEW and len(counts) > rows / 2:
        return ignored(PERSONAL if keywords.is_of_a_customer(name) else SELDOM_TWICE)
    if keywords.PLACE(name) or is_persons or text_share(cells, STREET.search) > 0.5:
        return ignored(UNIQUE) if is_unique else Column(type="category")
    is_wordy = text_share(cells, lambda text: len(re.findall(r"[^\W\d_]{2,}", text)) >= 3 or _is_unspaced(text)) > 0.4
    is_varied = len(counts) > 0.3 * rows or (len(counts) >= 1000 and not keywords.CODE(name))
    is_title = keywords.TITLE(name) and (len(counts) > 200 or is_varied)
    if (
        is_title
        or (is_wordy and is_varied and rows >= FEW)
        or text_share(cells, lambda t: len(t) > LONGEST_LABEL / 4) > 0.01
    ):
        return Column(type="text")
    return ignored(UNIQUE) if is_unique else Column(type="category")


def _is_unspaced(text: str) -> bool:
    """Chinese and Japanese set no spaces between words."""
    return len(text) > 8 and max(text) >= "\u3040"


def is_number(cells: Cells, variety: int) -> bool:
    """A few values that are not numbers are slips. Many among few, as with sizes 38, 40 and XL, make a category.

    So does a `K` among few values or beside several units, where `18K` is gold and `1K` a flat.
    """
    units: Counter[str] = Counter()

    def count_unit(text: str) -> None:
        if (written := read_number(text)) and written.unit:
            units[unit_key(written.unit)] += 1

    text_share(cells, count_unit)
    usual = max(units, key=units.__getitem__, default="")

    def fits(cell: Any) -> bool:
        written = read_number(cell.strip()) if isinstance(cell, str) else None
        return unit_key(written.unit or usual) == usual if written else number_of(cell) is not None

    if has_labels_like_numbers(cells):
        return False
    numbers = share(cells, lambda cell: fits(cell) and not (len(units) > 1 and _ends_in_k(cell)))
    return numbers > 0.8 and (variety > FEW_VALUES or (1 - numbers) * min(len(cells), GLANCE) < 2.5 or numbers > 0.98)


def has_labels_like_numbers(cells: Cells) -> bool:
    return len(cells.categories) <= min(FEW_VALUES, len(cells) / 2) and any(map(_ends_in_k, distinct(cells)))


def _ends_in_k(cell: Any) -> bool:
    written = read_number(cell.strip()) if isinstance(cell, str) else None
    return bool(written and written.multiple == "k" and not written.unit)


def _counts_rows(name: str, cells: Cells) -> bool:
    steps = np.diff(np.nan_to_num(numbers_of(cells)))
    is_unnamed = words_of(name) in (("column",), ("unnamed",)) and len(distinct(cells)) > len(steps) / 2
    return is_unnamed or bool(len(steps) >= FEW and np.mean(np.abs(steps) == 1) > 0.9 and len(distinct(cells)) > FEW)


def _levels(counts: dict[Any, int]) -> tuple[str, ...]:
    """A few rows may have wordings of their own, which count as no grade."""
    by_rung: dict[int, Counter[str]] = {}
    for cell, rows in counts.items() if 3 <= len(counts) <= 50 else ():
        if (rung := _RUNGS.get(normalise_label(str(cell)).removesuffix(" condition"))) is not None:
            by_rung.setdefault(rung, Counter())[" ".join(str(cell).split())] += rows
    known, rows = sum(spellings.total() for spellings in by_rung.values()), sum(counts.values())
    if len(by_rung) < 3 or rows - known > max(ODD_WORDINGS * rows, rows >= FEW):
        return ()
    spellings = (spelling for rung in sorted(by_rung) for spelling, _ in by_rung[rung].most_common())
    return tuple({normalise_label(spelling): spelling for spelling in reversed(list(spellings))}.values())[::-1]


def _flag(counts: dict[Any, int]) -> tuple[str, str] | None:
    """The commonest spellings of no and yes, if it has both and nothing else."""
    spellings = {truth_of(cell): cell for cell in sorted(counts, key=counts.__getitem__) if not is_blank(cell)}
    return (str(spellings[False]).strip(), str(spellings[True]).strip()) if spellings.keys() == {False, True} else None
