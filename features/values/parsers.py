"""One JSON value or cell to the value that features see."""

import json
import math
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from features.columns import QUERY_COLUMN, Column
from features.errors import BadInput
from features.items import Array, Value
from features.values.currencies import currency_of, has_no_third_decimal
from features.values.dates import day_of, iso, read_date
from features.values.numbers import is_in_unit, plain_number, read_number, unit_key

Parser = Callable[[Any], Value]
LONGEST_LABEL = 1_000
LONGEST_TEXT = 32_000  # fits a spreadsheet's cell
LONGEST_QUERY = 300
LARGEST = 1e15  # floats hold every whole number up to here
# These stand for "missing" among numbers and dates only: `NA` and `None` may be real brands.
BLANKS = {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
BLANKS |= {"unknown", "missing", "not available", "0000-00-00"}

_NO = "0|0.0|f|false|n|no|nein|non|nee|nie|нет|falsch|faux|falso"
_YES = "1|1.0|t|true|y|yes|ja|oui|si|sí|sim|tak|да|wahr|vrai|vero|verdadero"
_FLAGS = dict.fromkeys(_NO.split("|"), False) | dict.fromkeys(_YES.split("|"), True)
_WHOLE = re.compile(r"-?(0|[1-9]\d*)\.0")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def quoted(value: object) -> str:
    """A value as an error shows it: short, and with nothing that a terminal would act on."""
    text = str(value)
    short = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:60])
    return f'"{short}{"…" * (len(text) > 60)}"'


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().casefold() in BLANKS)


def truth_of(value: object) -> bool | None:
    """What a flag says, as a program or a person writes one."""
    return _FLAGS.get(str(value).strip().casefold())


def parser(name: str, column: Column) -> Parser:
    if flag := column.flag:
        parse = parser(name, column.model_copy(update={"flag": None}))
        return lambda value: parse(value if (truth := truth_of(value)) is None else flag[truth])
    if column.type == "number":
        return _number_parser(name, column)
    if column.type == "date":
        return _date_parser(name, column)
    if column.type == "vector":
        return _vector_parser(name, column)
    if column is QUERY_COLUMN:
        return _text_parser(name, LONGEST_QUERY)
    return _text_parser(name, LONGEST_TEXT if column.type in ("text", "ignore") else LONGEST_LABEL)


def to_json(column: Column, value: Any) -> Any:
    """A parsed value as plain JSON."""
    if value is None or isinstance(value, str):
        return value
    if column.type == "vector":
        return None if math.isnan(value[0]) else value.tolist()
    if math.isnan(value):
        return None
    return iso(value) if column.type == "date" else plain_number(float(value))


def refusal(name: str, value: object, problem: str) -> BadInput:
    return BadInput(f"{name} {'' if isinstance(value, list | dict) else quoted(value) + ' '}{problem}", name)


def _number_parser(name: str, column: Column) -> Callable[[Any], float | None]:
    units_in_name = {unit_key(word) for word in re.findall(r"[^\W_]+", name)}

    def from_text(text: str) -> float:
        written = read_number(text.strip())
        if written is None:
            raise refusal(name, text, "is not a number.")
        if unit := written.unit:
            if column.unit and not is_in_unit(unit, column.unit):
                raise refusal(name, text, f"is in {unit}, but this column is in {column.unit}. Convert it.")
            if not (column.unit or currency_of(unit) or unit_key(unit) in units_in_name):
                raise refusal(name, text, "has a unit, but this column has none. Give the number alone.")
        if column.decimal is None and written.is_ambiguous:
            if has_no_third_decimal(unit):
                return max(written.point or 0, written.comma or 0, key=abs)
            remedy = 'Set decimal = "," or "." for this column in goingrate.toml.'
            raise refusal(name, text, f"could be {written.point:g} or {written.comma:g}. {remedy}")
        number = written.under(column.decimal)
        if number is None:
            raise refusal(name, text, f'is not a number with "{column.decimal}" as its decimal mark.')
        return number

    def parse(value: Any) -> float | None:
        kind = type(value)
        if kind is str:
            if is_blank(value):
                return None
            value = from_text(value)
        elif value is None:
            return None
        elif kind is not float and kind is not int and not isinstance(value, float | Decimal):
            raise refusal(name, value, "is not a number.")
        if not -LARGEST < value < LARGEST:
            raise refusal(name, value, f"is not a finite number under {LARGEST:g}.")
        return float(value)

    return parse


def _date_parser(name: str, column: Column) -> Parser:
    def parse(value: Any) -> float | None:
        if is_blank(value):
            return None
        readings = read_date(value)
        if column.order in readings:
            return readings[column.order]
        days = sorted(set(readings.values()))
        if not days or column.order:
            raise refusal(
                name, value, f"is not a date{f' in {column.order} order' * bool(days)}. Write it as 2024-01-31."
            )
        if len(days) > 1:
            raise refusal(name, value, f"could be {iso(days[0])} or {iso(days[-1])}. Write it in one of those ways.")
        return days[0]

    return parse


def _text_parser(name: str, longest: int) -> Parser:
    def parse(value: Any) -> str | None:
        if type(value) is not str:
            return None if value is None else from_other(value)
        if len(value) > longest:
            raise refusal(name, value, f"is longer than {longest:,} characters.")
        if not value.isprintable() and _NOT_TEXT.search(value := value.rstrip("\0")):  # fixed-width padding
            raise refusal(name, value, "holds a character that is not text.")
        value = value.strip()
        # A column of codes with a gap in it is saved by pandas as 116610.0.
        return (value[:-2] if value.endswith(".0") and _WHOLE.fullmatch(value) else value) or None

    def from_other(value: Any) -> str | None:
        if isinstance(value, list | dict):
            raise refusal(name, value, "must be one value, not a list or an object.")
        if isinstance(value, float) and not math.isfinite(value):
            raise refusal(name, value, "is not a finite number.")
        if isinstance(value, date):
            return iso(day_of(value))
        return parse(str(plain_number(value) if isinstance(value, float) else value))

    return parse


def _vector_parser(name: str, column: Column) -> Parser:
    def parse(value: Any) -> Array | None:
        if is_blank(value):
            return None
        numbers = read_vector(value)
        if numbers is None or len(numbers) != column.size:
            raise refusal(name, value, f"must be a list of {column.size} finite numbers.")
        return numbers

    return parse


def read_vector(value: Any) -> Array | None:
    """A list of numbers, or the JSON text of one."""
    try:
        numbers = json.loads(value) if isinstance(value, str) and value.count("[") == 1 else value
    except ValueError:
        return None
    if isinstance(numbers, list) and all(type(number) in (int, float) and abs(number) < LARGEST for number in numbers):
        return np.array(numbers, dtype=np.float64)
    return None
