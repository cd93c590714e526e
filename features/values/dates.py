"""Dates written as text or as numbers, read as days since 1970-01-01. A time with a zone becomes UTC."""

import re
import unicodedata
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache

import numpy as np

from features.items import SECONDS_A_DAY
from features.names import without_accents

ORDERS = ("dmy", "mdy", "ymd")
LONGEST = 80
EPOCH = datetime(1970, 1, 1)
SPREADSHEET_EPOCH = 25_569  # the serial number of 1970-01-01
YEARS = range(1000, 3000)
LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "pl", "ru", "uk", "tr", "ro", "id")
ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_TIME = re.compile(
    r"(?:t|\b)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.? ?m\b\.?)? ?"
    rf"({'|'.join(filter(None, ZONES))})?\b ?(?:([-+])(\d\d?):?(\d\d)?)?(?: \(.*\))?"
)
# As in 午後3時05分 or 오후 3시 5분, which is rewritten as 3:05:00 pm.
_EASTERN_TIME = re.compile(
    r"(?:(午前|上午|오전)|(午後|下午|오후))? ?(\d\d?)[時时시点:](?: ?(\d\d?)[分분]?)?(?:[ :]?(\d\d?)[秒초]?)?$"
)
_EASTERN_WEEKDAY = re.compile(r"\([^\W\d]{1,3}\)|.曜日|星期.|.요일")
_FILLERS = {"st", "nd", "rd", "th", "of", "at", "de", "del", "er", "um", "uhr", "г", "года", *"年月日년월일"}

Readings = dict[str, float]  # the day under each order that can read a text


def day_of(moment: date) -> float:
    if not isinstance(moment, datetime):
        return float((moment - EPOCH.date()).days)
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - EPOCH) // timedelta(seconds=1) / SECONDS_A_DAY


def iso(day: float) -> str:
    return (EPOCH + timedelta(seconds=round(day * SECONDS_A_DAY))).isoformat().removesuffix("T00:00:00")


@lru_cache(maxsize=4096)
def iso_day(day: float) -> str:
    return str(np.datetime64(int(day // 1), "D"))


def read_date(value: object) -> Readings:
    """Empty if it is no date. One that reads the same whatever the column's order is given under every order."""
    try:
        if isinstance(value, date):
            readings = dict.fromkeys(ORDERS, day_of(value))
        elif isinstance(value, str):
            readings = _from_text(value.strip()) if len(value) <= LONGEST else {}
        else:
            readings = _from_number(value) if isinstance(value, int | float) else {}
        return {order: day for order, day in readings.items() if -354_285 <= day < 376_200}  # the days of YEARS
    except (ValueError, OverflowError):
        return {}


def _from_number(number: float) -> Readings:
    digits = str(int(number))
    if number in YEARS:
        return _from_parts([digits, "1", "1"])
    if len(digits) == 5:
        return dict.fromkeys(ORDERS, round((number - SPREADSHEET_EPOCH) * SECONDS_A_DAY) / SECONDS_A_DAY)
    if len(digits) in (9, 10, 12, 13) and number > 0:  # Unix time, in seconds or milliseconds
        return dict.fromkeys(ORDERS, number // (1000 if len(digits) > 10 else 1) / SECONDS_A_DAY)
    return _from_digits(digits.zfill(8) if len(digits) == 7 else digits)


def _from_digits(digits: str) -> Readings:
    """Compact dates: 20240131, 202401, 20240131093000, 31012024, 240131."""
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(\d\d)?(\d{4}|\d{6})?", digits):
        return read_date(datetime.fromisoformat(f"{digits[:6]}{digits[6:8] or '01'}T{digits[8:] or '00'}"))
    return _from_parts([digits[:2], digits[2:4], digits[4:]]) if len(digits) in (6, 8) else {}


@lru_cache(maxsize=4096)
def _from_text(text: str) -> Readings:
    if re.fullmatch(r"\d{6,8}|(19|20)\d{10}(\d\d)?", text):
        return _from_digits(text.zfill(8) if len(text) == 7 else text)
    if re.fullmatch(r"\d{4,13}([.,]\d+)?", text) and not re.fullmatch(r"\d{4}[.,](0[1-9]|1[0-2])", text):
        return _from_number(float(text.replace(",", ".")))
    try:
        return dict.fromkeys(ORDERS, day_of(datetime.fromisoformat(text)))
    except ValueError:
        text = unicodedata.normalize("NFKC", text).casefold()
    if max(text, default="") >= "\u3040":
        text = _EASTERN_TIME.sub(_western_time, _EASTERN_WEEKDAY.sub(" ", text).strip())
    time = _TIME.search(text)
    seconds = _seconds(time) if time else 0
    parts = re.findall(r"\d+|[^\W\d_]+", _TIME.sub(" ", text, count=1))
    return {order: (day * SECONDS_A_DAY + seconds) / SECONDS_A_DAY for order, day in _from_words(parts).items()}


def _western_time(time: re.Match[str]) -> str:
    morning, afternoon, hour, minute, second = time.groups("")
    return f" {hour}:{minute:0>2}:{second:0>2} {'am' * bool(morning)}{'pm' * bool(afternoon)}"


def _seconds(time: re.Match[str]) -> int:
    hour, minute, second, half, zone, sign, zone_hours, zone_minutes = time.groups("")
    if int(hour) > 24 or int(minute) > 59:
        raise ValueError(time[0])
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    offset = int(f"{sign}1") * (int(zone_hours) * 60 + int(zone_minutes or 0)) if sign else ZONES[zone] * 60
    return (hours * 60 + int(minute) - offset) * 60 + int(second[:2] or 0)


def _from_words(parts: list[str]) -> Readings:
    numbers = [part for part in parts if part.isdigit()]
    words = [without_accents(part) for part in parts if not part.isdigit() and part not in _FILLERS]
    if not words:
        if len(numbers) == 2 and sorted(map(len, numbers))[1] == 4:  # a year and a month
            return _from_parts([*sorted(numbers, key=len, reverse=True), "1"])
        return _from_parts(numbers) if len(numbers) == 3 else {}
    months, weekdays = _names()
    if words[-1] not in months or not weekdays.issuperset(words[:-1]) or len(numbers) not in (1, 2):
        return {}
    if len(numbers) == 1:
        if len(numbers[0]) != 4:  # "5 May" has no year, and "May 24" may have none
            return {}
        numbers.append("1")
    year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return dict.fromkeys(ORDERS, _day(year, months[words[-1]], day))


def _from_parts(parts: list[str]) -> Readings:
    if len(parts[0]) == 4:
        return dict.fromkeys(ORDERS, _day(*parts))
    readings = {}
    for order in ORDERS:
        try:
            readings[order] = _day(*(parts[order.index(letter)] for letter in "ymd"))
        except ValueError:
            continue
    return readings


def _day(year: str, month: str, day: str) -> float:
    if len(year) not in (2, 4):
        raise ValueError(year)
    latest = date.today().year + 1  # a two-digit year is the last one that ends so
    return day_of(date(int(year) if len(year) == 4 else latest - (latest - int(year)) % 100, int(month), int(day)))


@cache
def _names() -> tuple[dict[str, str], set[str]]:
    """Months and weekdays, without accents. Programs shorten a month in many ways, so any clear start of one counts."""
    from babel.dates import get_day_names, get_month_names

    def plain(name: str) -> str:
        return without_accents(name.casefold().rstrip("."))

    months, weekdays = {"mrz": "3"}, set[str]()
    for language in LANGUAGES:
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    months.setdefault(plain(name), str(number))
            weekdays |= set(map(plain, get_day_names(width, locale=language).values()))
    starts = defaultdict(set)
    for name, month in months.items():
        for length in range(3, len(name)):
            starts[name[:length]].add(month)
    return {start: min(meant) for start, meant in starts.items() if len(meant) == 1} | months, weekdays
