import math
from datetime import UTC, date, datetime

import numpy as np
import pytest
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from features.columns import Column
from features.errors import BadInput
from features.spec import Spec
from features.values.dates import iso, read_date
from features.values.numbers import number_text
from features.values.parsers import parser, to_json
from features.values.readers import ItemReader, SaleReader
from features.values.sales import stored_items

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
COLUMNS = {
    "Sale Price": {"type": "number"},
    "Sold On": {"type": "date", "order": "dmy"},
    "Reference": {"type": "category"},
    "size_mm": {"type": "number", "decimal": ","},
    "photo": {"type": "vector", "size": 2},
    "email": {"type": "ignore"},
}
SPEC = Spec.from_dict({"price": "Sale Price", "date": "Sold On", "currency": "EUR", "columns": COLUMNS})
READER = ItemReader(SPEC, also_accepted=["dial"])


def number(text, **settings):
    return parser("value", Column(type="number", **settings))(text)


def day(value, order=None):
    column = Column(type="date", order=order)
    return to_json(column, parser("day", column)(value))


@pytest.mark.parametrize(
    ("text", "settings", "wanted"),
    [
        ("$1,299", {}, 1299),
        ("29.900€", {"decimal": ","}, 29900),
        (" $222.000,00 ", {"decimal": ","}, 222000),
        ("Rs. 4,25,000/-", {"decimal": "."}, 425000),
        ("Rs.500", {}, 500),
        ("1\xa0270\xa0000 ₽", {}, 1270000),
        ("€ 12.500,-", {"decimal": ","}, 12500),
        ("US $99.99", {}, 99.99),
        ("CHF 1'200.50", {}, 1200.5),
        ("45,000 kms", {"decimal": ".", "unit": "km"}, 45000),
        ("5.5 Lakh", {}, 550000),
        ("$1.2M", {}, 1200000),
        ("2019 (approx.)", {}, 2019),
        ("(5.00)", {}, -5),
        ("３８", {}, 38),
        ("1.5E+3", {}, 1500),
        ("n/a", {}, None),
    ],
)
def test_numbers_are_read_as_people_write_them(text, settings, wanted):
    assert number(text, **settings) == wanted


@pytest.mark.parametrize(
    "text", ["2 for 15", "12-15", "38 x 40 mm", "1,2,3", "12 34", "3.8 cm", "1e999", "large", True]
)
def test_digits_are_never_just_picked_out(text):
    with pytest.raises(BadInput):
        number(text, decimal=".", unit="mm")


def test_a_number_that_reads_in_two_ways_is_refused_with_both():
    with pytest.raises(BadInput, match=r"could be 12\.5 or 12500"):
        number("12.500")


@quick
@given(
    st.integers(1, 10**11), st.sampled_from(["en_US .", "en_IN .", "de_CH .", "de_DE ,", "fr_FR ,", "pt_BR ,", "ru ,"])
)
def test_any_amount_reads_back_from_its_local_form(cents, convention):
    locale, decimal = convention.split()
    assert number(format_currency(cents / 100, "EUR", locale=locale), decimal=decimal) == cents / 100


@quick
@given(st.floats(-1e14, 1e14) | st.integers(0, 999_999).map(lambda n: n / 1000), st.sampled_from([None, ".", ","]))
def test_a_written_number_reads_back_under_any_convention(value, decimal):
    assert number(number_text(value), decimal=decimal) == value


@pytest.mark.parametrize(
    "written",
    ["2024-03-15", "15/03/2024", "3/15/2024", "15.3.2024", "2024/3/15", "20240315", "15-Mar-24", "March 15th, 2024",
     "Fri, 15 Mar 2024", "15. März 2024", "15 марта 2024 г.", "2024年3月15日",
     45366, "45366", 1710460800, date(2024, 3, 15)],
)  # fmt: skip
def test_one_day_in_many_forms(written):
    assert day(written) == "2024-03-15"


@pytest.mark.parametrize(
    "written",
    ["2024-03-15T23:30:00+02:00", "2024-03-15 21:30Z", "Mar 15, 2024 9:30:00 PM",
     "Fri Mar 15 2024 13:30:00 GMT-0800 (PST)", datetime(2024, 3, 15, 21, 30, tzinfo=UTC)],
)  # fmt: skip
def test_one_moment_in_many_zones(written):
    assert day(written) == "2024-03-15T21:30:00"


def test_a_date_that_reads_in_two_ways_needs_the_columns_order():
    assert (day("01/02/2024", "dmy"), day("01/02/2024", "mdy")) == ("2024-02-01", "2024-01-02")
    for written, order in (("01/02/2024", None), ("01/31/2024", "dmy"), ("2024-02-30", None), ("5 May", None)):
        with pytest.raises(BadInput):
            day(written, order)


def test_a_reference_is_the_same_as_a_number_or_as_text_and_keeps_its_zeros():
    label = parser("reference", Column(type="category"))
    assert [label(cell) for cell in (116610, 116610.0, " 116610 ", "116610.0")] == ["116610"] * 4
    assert [label(cell) for cell in ("007", "NA", "None", " ")] == ["007", "NA", "None", None]


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@quick
@given(st.sampled_from(list(COLUMNS)), JSON | st.text("0123456789.,-/: eTZ+$€(", max_size=24))
def test_any_value_gives_a_finite_result_or_an_error_that_names_its_field(name, value):
    try:
        result = parser(name, SPEC.columns[name])(value)
    except BadInput as error:
        result = error.field
        assert result == name
    assert result is None or isinstance(result, str) or np.isfinite(result).all()


def test_an_item_matches_names_loosely_and_takes_json_numbers_literally():
    item = {"REFERENCE": 7, "Size mm": 38.125, "sold_at": "02/01/1970", "email": [1], "dial": "x", "price": "?"}
    assert READER.read(item) == [1, "7", 38.125, None, None]
    assert READER.read({"size_mm": "38,125 mm"})[2] == 38.125


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"referense": "a"}, 'Did you mean "Reference"'),
        ({"Sold On": "2024-01-01", "Reference": None, "email": "a"}, "no usable field"),
        ({"Reference": "a", "reference": "b"}, "twice"),
        ({"Reference": "a" * 1001}, "longer than 1,000"),
        ({"Reference": {"a": 1}}, "one value"),
        ({"Reference": "a\ud800"}, "not text"),
        ({"size_mm": math.nan}, "finite"),
        ({"photo": [1, 2, 3]}, "list of 2"),
    ],
)
def test_a_bad_item_is_refused_with_the_cause(item, message):
    with pytest.raises(BadInput, match=message):
        READER.read(item)


def test_a_sale_keeps_no_ignored_column():
    sale = SaleReader(SPEC).read({"price": "1.299 €", "sale_id": 12, "Reference": "A", "email": "a@example.com"})
    assert sale == (1299, None, "12", None, {"reference": "A"})


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"price": 0}, "above zero"),
        ({"price": None}, "missing"),
        ({"price": "£5"}, "in GBP"),
        ({"sold_at": "2999-01-01"}, "future"),
    ],
)
def test_what_is_no_sale_is_refused(extra, message):
    with pytest.raises(BadInput, match=message):
        SaleReader(SPEC).read({"price": 5, "Reference": "A"} | extra)


def test_stored_values_follow_a_change_of_type():
    changed = COLUMNS | {"Reference": {"type": "number"}, "size_mm": {"type": "category"}}
    spec = Spec.from_dict(SPEC.to_dict() | {"columns": changed})
    stored = [{"reference": "007", "sizemm": 38, "photo": [1, 2]}, {"reference": "A1"}]
    items = stored_items(spec, stored, np.array([1.0, 2.0]))
    np.testing.assert_array_equal(items["Reference"], [7, np.nan])
    np.testing.assert_array_equal(items["photo"], [[1, 2], [np.nan, np.nan]])
    assert items["size_mm"].tolist() == ["38", None]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2025年3月4日 10時05分", "2025-03-04T10:05:00"),
        ("2025年3月4日(火) 午後3時5分7秒", "2025-03-04T15:05:07"),
        ("2025년 3월 4일 오후 3:05", "2025-03-04T15:05:00"),
        ("4. Mrz 2025", "2025-03-04"),
        ("4-Fév-25", "2025-02-04"),
        ("4 aout 2025", "2025-08-04"),
        ("4 фев 2025", "2025-02-04"),
    ],
)
def test_dates_are_read_as_programs_in_other_languages_write_them(text, moment):
    assert {iso(day) for day in read_date(text).values()} == {moment}
