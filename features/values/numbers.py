"""Numbers written as text: `$1,299`, `29.900€`, `4,25,000`, `€ 12.500,-`, `45,000 kms`."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from features.values.currencies import counts_as, currency_of

# Reads the same under either decimal mark, or can only be read with a point.
_PLAIN = re.compile(
    r"-?(?:\d{1,15}|\d{1,15}\.(?:\d{1,2}|\d{4,20})|(?:0|\d{4,15})\.\d{3}|\d(?:\.\d+)?[eE][-+]\d\d\d?)", re.ASCII
)
LONGEST = 60
MULTIPLES = {"k": 1e3, "тыс": 1e3, "万": 1e4, "lakh": 1e5, "lac": 1e5, "cr": 1e7, "crore": 1e7}
MULTIPLES |= dict.fromkeys(("mn", "mio", "million", "млн"), 1e6)

_WRITTEN = re.compile(
    r"(?P<sign>[-+]?) ?(?P<before>[^\d\-+(.,][^\d\-+(,]*?(?:(?<=[a-zA-Z])\.)?)?? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<power>[eE][-+]?\d{1,3})?"
    r"(?:[.,]-{1,2}|/-|:-|\.)? ?(?P<after>\D*|[a-zм]{1,2}[23])"
)
_GROUPED = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group} ]\d\d)+[{group} ]\d{{3}})(?:[{mark}](\d+))?"
    )
    for mark, group in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans("−–—’٫٬", "---'.,")


class WrittenNumber(NamedTuple):
    """What a text is worth under each decimal mark; None where it cannot be read with that mark."""

    point: float | None
    comma: float | None
    unit: str | None  # a currency counts as one
    is_plain: bool = False  # as a program writes it, so that a column's decimal mark does not apply
    multiple: str | None = None  # the `k` of `45k`

    def under(self, decimal: str | None) -> float | None:
        """Its value in a column with this decimal mark. With none set, the point is tried first."""
        by_comma = self.point is None if decimal is None or self.is_plain else decimal == ","
        return self.comma if by_comma else self.point

    @property
    def is_ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma


def read_number(text: str) -> WrittenNumber | None:
    """Anything around the digits must be a currency, a multiple or a short unit, so `2 for 15` is no number."""
    if _PLAIN.fullmatch(text):
        number = float(text)
        return WrittenNumber(number, None if "." in text else number, None, True)
    if len(text) > LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    parts = _WRITTEN.fullmatch(text)
    meaning = parts and _meaning(parts["before"] or "", parts["after"])
    if not parts or not meaning:
        return None
    scale, unit = meaning
    multiple = unit_key(parts["after"].split()[0]) if scale != 1 else None
    scale *= -1 if "-" in parts["sign"] + parts["inner"] else 1
    point, comma = (_value(parts["digits"], parts["power"] or "", mark, scale) for mark in ".,")
    return None if point is None and comma is None else WrittenNumber(point, comma, unit, False, multiple)


def _value(digits: str, power: str, mark: str, scale: float) -> float | None:
    parts = _GROUPED[mark].fullmatch(digits)
    if parts is None:
        return None
    value = float(f"{''.join(filter(str.isdigit, parts[1]))}.{parts[2] or 0}{power}") * scale
    return value if abs(scale) == 1 else round(value, 6)


@lru_cache(maxsize=4096)
def _meaning(before: str, after: str) -> tuple[float, str | None] | None:
    """The multiple and the unit that the words around a number stand for."""
    currency = currency_of(before) if before else None
    if before and currency is None:
        return None
    words = re.sub(r"\(.*\)$", "", after).split()  # a remark in brackets changes nothing
    first = unit_key(words[0]) if words else ""
    scale = 1e6 if first == "m" and (currency or (words[1:] and currency_of(words[1]))) else MULTIPLES.get(first, 1.0)
    unit = " ".join(words[scale != 1 :])
    if not unit:
        return scale, currency
    named = currency_of(unit)
    if currency:
        return (scale, max(currency, named, key=len)) if named and counts_as(currency, named) else None
    is_short = " " not in unit or (len(words) <= 3 and len(unit) <= 8)  # `sq ft`, but not `High Street`
    is_unit = is_short and (unit[0].isalpha() or unit[0] in "%°\"'")
    return (scale, named or unit) if named or is_unit else None


def unit_key(unit: str) -> str:
    """The form in which units are compared: `kms` is `KM`."""
    key = unit.casefold().replace(".", "").replace(" ", "")
    return key.removesuffix("s") if len(key) > 2 else key


def is_in_unit(written: str, unit: str) -> bool:
    return unit_key(written) == unit_key(unit) or counts_as(written, currency_of(unit) or unit)


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def number_text(value: float) -> str:
    """Text that reads back as this number under any convention: 1.498 is written `1.4980`."""
    text = str(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
