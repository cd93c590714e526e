"""Sellers' exports: one sale for each item sold, at its own price, and nothing about who bought it."""

import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from features.names import plain_name
from features.values.dates import iso_day
from features.values.readers import SaleReader
from store.sales import undo_imports
from tests.markets import watch_frame
from tests.orders import FAMILY, GIVEN, orders_export
from tests.shops import Shop

ROWS = 300
FRAME = watch_frame(ROWS)[["brand", "model", "condition", "sold_at", "price"]]
PRICE, RNG = FRAME.price, np.random.default_rng


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def stored(shop, export):
    return sorted((iso_day(sale.day), sale.price, sale.values[plain_name(export.names["item"])]) for sale in shop.sales)


@pytest.mark.parametrize("seed", range(24))
def test_an_orders_export_gives_its_items_and_a_later_one_withdraws_the_refunded(shop, seed):
    export, later = orders_export(seed), orders_export(seed, refunded=0.3)
    shop.take(export.frame, **export.options)
    assert stored(shop, export) == sorted(export.sales)
    assert shop.spec.item_fields == (export.names["item"],)
    kept = b"".join(path.read_bytes() for path in shop.folder.rglob("*") if path.is_file() and path.name != "sales.csv")
    assert not [name for name in export.customers if name.encode() in kept]

    assert shop.take(later.frame).refunded == len(export.sales) - len(later.sales) > 0
    assert (shop.take(later.frame).refunded, shop.take(export.frame).added) == (0, 0)
    assert stored(shop, export) == sorted(later.sales)


def test_undoing_an_import_brings_back_what_it_withdrew(shop):
    frame = FRAME.assign(status="paid")
    shop.take(frame)
    refunds = shop.take(frame.head(5).assign(status="refunded"))
    assert (refunds.refunded, len(shop.sales)) == (5, ROWS - 5)
    with shop.database() as database:
        assert undo_imports(database, refunds.files[0].import_id).restored == 5
    assert sorted(shop.prices) == sorted(PRICE)


def test_a_refund_ends_one_twin_however_often_it_is_imported(shop):
    frame = pd.concat([FRAME, FRAME.head(1)]).assign(status="paid")
    shop.take(frame)
    assert [shop.take(frame.head(1).assign(status="refunded")).refunded for _ in range(2)] == [1, 0]


def test_a_refund_on_a_row_of_its_own_ends_its_sale_unless_it_is_of_a_part(shop):
    sales = FRAME.assign(order_id=np.arange(ROWS) * 3 + 500, type="Order")
    refunds = sales.head(6).assign(type="Refund", sold_at="2025-01-05", price=-PRICE.head(6) * [1, 1, 0.1, 1, 1, 0.1])
    shop.take(pd.concat([sales, refunds.head(3)]))
    assert shop.take(refunds.tail(3)).refunded == 2
    assert shop.prices == PRICE.drop([0, 1, 3, 4]).tolist()


def test_an_item_that_once_did_not_sell_does_not_end_its_later_sale(shop):
    sales = FRAME.assign(sale_id=[f"L{n}" for n in range(ROWS)], result="Sold")
    shop.take(sales)
    assert shop.take(sales.head(3).assign(result="Not sold", sold_at="2023-06-01")).refunded == 0


@pytest.mark.parametrize(
    ("name", "sold", "unsold"),
    [
        ("result", "Sold", "Reserve Not Met"),
        ("Ergebnis", "verkauft", "nicht verkauft"),
        ("x", "Adjugé", "Invendu"),
        ("x", "落札", "キャンセル"),
        ("x", "partially_refunded", "refunded"),
        ("x", "Not shipped", "Canceled by buyer"),
        ("is_sold", "t", "f"),
        ("Refunded", "No", "Yes"),
        ("Cancelled at", "", "2025-03-01 10:00"),
        ("Refunded Amount", "5.00", "99999.00"),
    ],
)
def test_rows_that_did_not_sell_are_set_aside_with_the_reason(shop, name, sold, unsold):
    is_sold = np.arange(ROWS) % 4 > 0
    [file] = shop.take(FRAME.assign(**{name: np.where(is_sold, sold, unsold)})).files
    assert shop.prices == PRICE[is_sold].tolist()
    assert file.set_aside in ({"not sold": 75}, {"cancelled or refunded": 75})
    assert name not in shop.spec.fields


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("warranty", ["Active", "Expired", "Void"]),
        ("MOT result", ["Passed", "Failed"]),
        ("Returns accepted", ["Yes", "No"]),
        ("stamp condition", ["Mint", "Cancelled"]),
        ("set", ["Complete", "Incomplete"]),
        ("Sold as seen", ["Yes", "No"]),
    ],
)
def test_words_about_the_item_are_no_status(shop, name, values):
    assert shop.take(FRAME.assign(**{name: RNG(7).choice(values, ROWS)})).added == ROWS


def test_the_spec_can_name_the_words_for_no_sale_and_requests_keep_to_them(shop):
    frame = FRAME.assign(status=np.where(np.arange(ROWS) < 10, "refunded", "paid"))
    shop.take(frame)
    with pytest.raises(BadInput, match="no sale"):
        SaleReader(shop.spec).read({"brand": "Hale", "price": 5, "status": "Refunded"})
    shop.edit_spec('status = { type = "ignore"', 'status = { not_sold = ["lost"], type = "ignore"')
    again = shop.take(frame.assign(status=np.where(np.arange(ROWS) == 20, "Lost", frame.status)))
    assert (again.added, again.refunded) == (10, 1)


@pytest.mark.parametrize(
    ("sold", "bid"),
    [("Sold for USD ${:,.0f} on 1/4/25", "Bid to ${:,.0f}"), ("Verkauft für {:.0f} €", "Höchstgebot: {:.0f} €")],
)
def test_a_price_in_words_counts_only_if_it_was_paid(shop, sold, bid):
    words = [(sold if row % 3 else bid).format(price) for row, price in enumerate(PRICE)]
    shop.take(FRAME.drop(columns="price").assign(outcome=words))
    assert shop.prices == PRICE[np.arange(ROWS) % 3 > 0].tolist()


ASKED = (PRICE * RNG(1).choice([1, 1.1, 1.25], ROWS)).round()


@pytest.mark.parametrize(
    ("ours", "others"),
    [
        ("Sold", {"Price": ASKED}),
        ("sold_price", {"price": ASKED, "sold": "true"}),
        ("Price", {"Sold": RNG(2).integers(0, 90, ROWS)}),
        ("Item price", {"Payout": PRICE * 0.87, "Total price": PRICE + 6.5, "Compare at price": ASKED}),
        ("Prix A", {"Prix B": ASKED}),
        ("Amount", {"Value": (PRICE * 0.871 - 0.3).round(2)}),
        ("Unit price", {"Price": PRICE * (np.arange(ROWS) % 3 + 1), "Qty": np.arange(ROWS) % 3 + 1}),
        ("Satış Fiyatı", {}),
    ],
)
def test_the_items_own_sold_price_is_chosen_without_a_question(shop, ours, others):
    assert shop.take(FRAME.drop(columns="price").assign(**others, **{ours: PRICE})).price_column == ours


def test_a_flag_is_no_price(shop):
    frame = FRAME.assign(price="", sold_out=np.arange(ROWS) % 2)
    with pytest.raises(BadInput, match=r'"price" is empty.*--price'):
        shop.take(frame)
    with pytest.raises(BadInput, match="holds no price"):
        shop.take(frame, price="sold_out")


def test_a_total_is_divided_in_a_small_later_file_and_in_a_request_too(shop):
    pieces = RNG(7).choice([1, 1, 1, 2, 3], ROWS)
    shop.take(FRAME.assign(price=PRICE * pieces, Quantity=pieces))
    shop.take(FRAME.head(1).assign(price=90, Quantity=3, sold_at="2025-02-02"))
    assert shop.prices == [*PRICE, 30]
    assert SaleReader(shop.spec).read({"brand": "Hale", "price": 90, "quantity": 2}).price == 45


def test_where_a_price_could_be_of_each_or_of_all_the_spec_has_to_say(shop):
    content = "item,qty,price\nlamp,1,19.99\nvase,3,21.00\nbowl,3,33.00\n"
    with pytest.raises(BadInput, match='price_is = "each" or "total"'):
        shop.take(content)
    shop.edit_spec('qty = { type = "ignore"', 'qty = { price_is = "total", type = "ignore"')
    shop.take(content)
    assert shop.prices == [19.99, 7, 11]


@pytest.mark.parametrize(("area", "rate"), [("a", "b"), ("sqft", "$ a foot"), ("Fläche", "Preis pro m²")])
def test_of_an_area_and_a_price_for_each_unit_of_it_the_area_stays(shop, area, rate):
    areas = RNG(7).integers(30, 200, ROWS)
    shop.take(FRAME.assign(**{rate: (PRICE * 100 / areas).round(), area: areas, "price": PRICE * 100}))
    assert (area in shop.spec.fields, rate in shop.spec.fields) == (True, False)


def test_a_fee_is_a_fee_with_a_dash_for_none(shop):
    shop.take(
        FRAME.assign(boost=[f"${price * 0.08:.2f}" if row % 5 == 0 else '="-"' for row, price in enumerate(PRICE)])
    )
    assert "boost" not in shop.spec.fields


@pytest.mark.parametrize("with_id", [True, False])
def test_an_item_with_a_row_for_each_photo_is_one_sale(shop, with_id):
    frame = FRAME.assign(ID=np.arange(ROWS) * 7 + 900) if with_id else FRAME
    rows = frame.loc[frame.index.repeat(RNG(7).integers(1, 6, ROWS))]
    position = rows.groupby(level=0).cumcount() + 1
    shop.take(rows.assign(n=position, image=[f"img/{row}-{n}.jpg" for row, n in position.items()]))
    assert shop.prices == PRICE.tolist()


PEOPLE = np.array([f"{given} {family}" for given in GIVEN for family in FAMILY])


@pytest.mark.parametrize(
    "labels", [PEOPLE, PEOPLE[::11], np.array([f"{a}{b}" for a in "王李张刘陈杨" for b in "伟芳娜敏静"])]
)
def test_names_are_stored_and_shown_only_if_they_tell_the_price(shop, labels):
    artists, customers = (
        labels[PRICE.rank().astype(int) * min(len(labels), 40) // (ROWS + 1)],
        RNG(7).choice(labels, ROWS),
    )
    shop.take(FRAME.assign(qa=artists, qb=customers).sample(frac=1, random_state=0))
    assert shop.spec.columns["qa"].show
    assert {name for sale in shop.sales for name in sale.values} == {"brand", "model", "condition", "qa"}


def test_a_customer_with_a_taste_is_still_not_stored_under_a_name_that_says_so(shop):
    shop.take(FRAME.assign(Buyer=PEOPLE[PRICE.rank().astype(int) // 10]))
    assert "Buyer" not in shop.spec.fields


@pytest.mark.parametrize("labels", [["18K", "14K", "925", "750"], ["1K", "1LDK", "2LDK"], ["9k", "18k"]])
def test_a_label_that_ends_in_k_is_no_thousand(shop, labels):
    shop.take(FRAME.assign(mark=RNG(7).choice(labels, ROWS), miles=[f"{n}k" for n in RNG(1).integers(5, 150, ROWS)]))
    assert {sale.values["mark"] for sale in shop.sales} == {*labels}
    assert min(sale.values["miles"] for sale in shop.sales) >= 5000


def test_one_odd_wording_leaves_a_grade_a_grade(shop):
    shop.take(FRAME.assign(condition=["See photos", "Brand new", *FRAME.condition[2:]]))
    assert shop.spec.columns["condition"].levels == ("Fair", "Good", "Very good", "New", "Brand new")


@pytest.mark.parametrize("first", [("0", "1"), ("No", "Yes"), ("False", "True")])
def test_a_flag_is_the_same_however_a_later_file_spells_it(shop, first):
    truths = np.arange(ROWS) % 2
    shop.take(FRAME.assign(boxed=np.array(first)[truths]))
    assert shop.take(FRAME.assign(boxed=np.array(["f", "t"])[truths])).unchanged == ROWS
