import pandas as pd
import pytest

from features.errors import BadInput
from features.values.dates import iso
from features.values.readers import SaleReader
from ingest.exporting import export_sales
from ingest.files.writing import WRITES
from store.registry import add_model, promote
from store.sales import add_sales, undo_imports
from tests.markets import watch_frame
from tests.shops import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def priced(*prices, **columns):
    return pd.DataFrame({"brand": [f"B{n % 3}" for n in range(len(prices))], "price": prices, **columns})


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        (["12.500", "950"], [12500, 950]),
        (["12.500€", "8.250€"], [12500, 8250]),
        (["12,500", "8,250"], [12500, 8250]),
        (["12.500", "1.200,50"], [12500, 1200.5]),
        (["12.500", "1200.500"], [12.5, 1200.5]),
        (["12.500 KWD", "0.750 KWD"], [12.5, 0.75]),
        (["12,50", "13.50"], [12.5, 13.5]),
        (["4.5650E+03", "4.720E+02"], [4565, 472]),
        (["12.500"] * 200 + ["99.95"], [12500] * 200 + [99.95]),
    ],
)
def test_the_decimal_mark_is_decided_from_the_whole_column(shop, written, wanted):
    shop.take(priced(*written))
    assert shop.prices == wanted


def test_an_ambiguous_price_stops_until_its_line_in_the_spec_is_set(shop):
    sales = priced("12.500", "8.250", engine=["1.6", "2.0"])
    with pytest.raises(
        BadInput, match=r'line 2: price "12.500" .* could be 12.5 or 12500\. Set decimal .*goingrate\.toml'
    ):
        shop.take(sales)
    assert shop.sales == []
    shop.edit_spec('price = { type = "number"', 'price = { decimal = ",", type = "number"')
    shop.take(sales)
    assert shop.prices == [12500, 8250]


def test_prices_in_two_conventions_are_refused(shop):
    with pytest.raises(BadInput, match="mixes"):
        shop.take(priced(*["1,299", "12,50", "13.50"] * 5))


def test_a_later_file_is_checked_against_the_spec_and_not_read_blindly(shop):
    shop.take(priced("9000.50", "7000", km=["100.5", "7"], sold_at=["31/01/2024", "01/02/2024"]))
    shop.take(priced("1.200,50", "2.500", km=["45.000", "60.000"], sold_at=["03/31/2024", "04/01/2024"]))
    shop.take(priced("8,500", sold_at=["05/06/2024"]))
    assert shop.prices == [9000.5, 7000, 1200.5, 2500, 8500]
    assert [iso(sale.day)[5:] for sale in shop.sales] == ["01-31", "02-01", "03-31", "04-01", "06-05"]
    assert shop.sales[2].values["km"] == 45000
    with pytest.raises(BadInput, match=r"12\.5 or 12500"):
        shop.take(priced("12.500", sold_at=["2024-07-01"]))


def test_a_convention_that_a_later_file_shows_is_written_into_the_spec(shop):
    shop.take(priced(10, 20))
    shop.edit_spec("[columns]", "[columns] # mine")
    shop.take(priced("10,50 €"))
    assert (shop.spec.columns["price"].decimal, shop.spec.currency) == (",", "EUR")
    assert "# mine" in shop.spec_path.read_text()


def test_ambiguous_dates_stop_until_the_order_is_set(shop):
    sales = priced(10, 20, sold_at=["01/02/2024", "03/04/2024"])
    with pytest.raises(BadInput, match=r'order = "dmy" .* or order = "mdy" .* line for "sold_at"'):
        shop.take(sales)
    shop.edit_spec('type = "date"', 'type = "date", order = "mdy"')
    shop.take(sales)
    assert [iso(sale.day) for sale in shop.sales] == ["2024-01-02", "2024-03-04"]


def test_dates_in_two_orders_are_refused(shop):
    with pytest.raises(BadInput, match="two orders"):
        shop.take(priced(1, 2, 3, sold_at=["31/01/2024", "01/31/2024", "01/02/2024"]))


def test_another_unit_than_the_specs_is_refused(shop):
    shop.take(priced(1, 2, driven=["10 km", "20 km"]))
    with pytest.raises(BadInput, match=r"in miles .* in km"):
        shop.take(priced(3, 4, driven=["10 miles", "20 miles"]))


def test_rows_that_are_not_sales_are_counted_by_reason(shop):
    others = ["", "Price on request", "$0", "2 for $15", "€900", "$5", "$6", "$7"]
    days = ["2024-01-01"] * 205 + ["2999-01-01", "", "soon"]
    (report,) = shop.take(priced(*["$100"] * 200, *others, sold_at=days)).files
    assert shop.prices == [100] * 200
    assert report.set_aside == {
        "no price": 2,
        "the price is zero or less": 1,
        "the price cannot be read": 1,
        "another currency": 1,
        "dated in the future": 1,
        "no date": 1,
        "the date cannot be read": 1,
    }
    assert pd.read_csv(report.set_aside_file).line.tolist() == list(range(202, 210))


@pytest.mark.parametrize(
    "sales",
    [
        priced("$1", "$2", "€3"),
        priced("$1", "$2", "C $3"),
        priced(1, 2, 3, Currency=["USD", "USD", "EUR"]),
        priced(1, 2, 3, currency=["Yen", "Yen", "Pounds"]),
        priced("$1", "$2", "$3", unit=["USD", "USD", "AUD"]),
    ],
)
def test_several_currencies_are_refused(shop, sales):
    with pytest.raises(BadInput, match="more than one currency"):
        shop.take(sales)
    assert not shop.spec_path.exists()


@pytest.mark.parametrize(
    "later", [priced("£3"), priced(3, currency=["GBP"]), priced(3).rename(columns={"price": "Price (£)"})]
)
def test_another_currency_than_the_stored_sales_is_refused(shop, later):
    shop.take(priced("$1", "US $2"))
    with pytest.raises(BadInput, match="another currency, GBP"):
        shop.take(later)


def test_two_plausible_prices_need_the_option_but_a_retail_price_is_not_one(shop):
    sales = priced(10, 20, sold_price=[9, 18], retail_price=[30, 50])
    with pytest.raises(BadInput, match="--price"):
        shop.take(sales)
    assert shop.take(sales.drop(columns="price")).price_column == "sold_price"
    shop.take(priced(7).rename(columns={"price": "Got"}), price="got")
    assert shop.prices == [9, 18, 7]


def test_overlapping_exports_add_what_is_new_and_identical_rows_are_separate_sales(shop):
    assert shop.take("brand,price\nA,1\nA,1\nB,2\n").added == 3
    assert shop.take("PRICE;Brand\n2,00; b\n1;A\n1;A\n1;A\n3;C\n").added == 2
    with shop.database() as database:
        undo_imports(database, 1)
    assert sorted(shop.prices) == [1, 1, 1, 2, 3]


def test_an_ignored_column_is_not_stored_and_can_be_brought_in(shop):
    first = priced(5, 5, brand="A", link=["https://a.example/1", "https://a.example/2"])
    shop.take(first)
    assert b"a.example" not in b"".join(path.read_bytes() for path in shop.folder.glob("goingrate.db*"))
    shop.edit_spec('type = "ignore"', 'type = "category"')
    report = shop.take(first)
    assert (report.added, report.corrected) == (0, 2)


def test_a_sale_id_corrects_a_sale(shop):
    shop.take(priced(1, 2, 3, sale_id=["007", "7", "7"]))
    assert shop.take(priced(4, sale_id=["007"])).corrected == 1
    assert {sale.sale_id: sale.price for sale in shop.sales} == {"007": 4, "7": 3}


def test_several_files_are_stored_together_or_not_at_all(shop):
    with pytest.raises(BadInput, match="currency"):
        shop.take_files(shop.save(priced("$1"), "a.csv"), shop.save(priced("€1"), "b.csv"))
    assert shop.sales == []


def test_a_column_that_is_lacking_or_new_is_pointed_out(shop):
    shop.take(priced(1, 2, Categoría=["a", "b"]))
    lacking, new = shop.take(priced(3, categoria=["c"]).rename(columns={"brand": "brands"})).warnings
    assert 'Did you mean "brands"' in lacking
    assert "not stored" in new
    assert shop.sales[-1].values == {"categoría": "c"}


def test_prices_in_cents_are_stored_with_a_warning_that_names_the_way_back(shop, model):
    with shop.database() as database:
        promote(database, add_model(database, model))
    assert shop.take(watch_frame(100, seed=1)).warnings == []
    report = shop.take(watch_frame(100, seed=2).eval("price = price * 100"))
    assert report.added == 100
    assert "goingrate imports undo 2" in report.warnings[0]


@pytest.mark.parametrize("suffix", WRITES)
def test_an_export_imports_back_unchanged(shop, suffix):
    sales = priced(
        "1.299,50 €", "12,125 €", "5 €",
        brand=["=1+1", "''=2", "-"],
        reference=["007", "NA", "@é\nb"],
        litres=["1,498", "-2,5", ""],
        photo=["[1, 2.5]", "[3, 4]", ""],
        link=[f"https://a.example/{n}" for n in range(3)],
        sold_at=["31.01.2024 10:30", "01.02.2024", "02.02.2024"],
    )  # fmt: skip
    shop.take(sales)
    target, other = shop.folder / f"out{suffix}", Shop(shop.folder / "other")
    with shop.database() as database:
        sent = [{"brand": "Z", "price": 1.125, "sale_id": "s1"}, {"brand": "Y", "price": 2}]
        add_sales(database, map(SaleReader(shop.spec).read, sent), "http", shop.spec)
        assert export_sales(database, shop.spec, target) == 5
    other.spec_path.write_text(shop.spec_path.read_text())
    other.take_files(target)
    assert other.sales == shop.sales
    assert shop.take_files(target).unchanged == 5
