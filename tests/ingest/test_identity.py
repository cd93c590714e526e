"""Each sale is stored once, however its file changes, and in its own market."""

from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from features.errors import BadInput
from features.values.dates import iso_day
from features.values.readers import SaleReader
from ingest.spec_file import current_spec, spec_to_learn_by
from store.sales import add_sales
from store.specs import last_spec
from tests.markets import watch_frame
from tests.shops import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def watches(rows=80, seed=0, dated=True):
    return watch_frame(rows, seed, dated).drop(columns="title")


def keyed(sales, name, first=1000):
    return sales.assign(**{name: range(first, first + len(sales))})


def report(shop, sales):
    with shop.database() as database:
        return add_sales(database, map(SaleReader(shop.spec).read, sales), "HTTP", shop.spec)


CHANGES = {
    "gains a column": lambda sales: sales.assign(dial=["blue", "black"] * 40),
    "loses a column": lambda sales: sales.drop(columns="condition"),
    "gains an id": lambda sales: keyed(sales, "sale_id"),
    "is numbered afresh": lambda sales: keyed(sales[::-1], "id", 1),
    "changes a column": lambda sales: sales.assign(size_mm=sales.size_mm * 10),
    "changes two": lambda sales: sales.assign(size_mm=sales.size_mm * 10, model=sales.model + "é"),
    "is decoded otherwise": lambda sales: sales.assign(
        **{name: sales[name] + "é" for name in ("brand", "model", "reference", "condition")}
    ),
    "changes one value": lambda sales: sales.assign(size_mm=sales.size_mm.mask(sales.index == 7, 55)),
    "changes one price": lambda sales: sales.assign(price=sales.price.mask(sales.index == 7, 55)),
}


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_an_export_that_changes_adds_nothing(shop, change, dated):
    shop.take(keyed(watches(dated=dated), "id", 1))
    changed = CHANGES[change](watches(dated=dated))
    assert shop.take(changed).added == 0
    stored = sorted((sale.price, sale.values["sizemm"]) for sale in shop.sales)
    assert stored == sorted(zip(changed.price, changed.size_mm, strict=True))


@pytest.mark.parametrize("dated", [True, False])
def test_another_branch_with_few_goods_at_few_prices_is_not_taken_for_a_changed_file(shop, dated):
    def branch(seed, name):
        rng = np.random.default_rng(seed)
        sales = pd.DataFrame({"sku": rng.choice(list("ABC"), 300), "size": rng.choice(["S", "M"], 300), "branch": name})
        days = {"sold_at": rng.choice(["2024-01-01", "2024-01-02"], 300)} if dated else {}
        return sales.assign(price=rng.choice([10, 20], 300), **days)

    shop.take(pd.concat([branch(1, "North"), branch(2, "East")]))
    assert shop.take(branch(3, "South")).added == 300


def test_short_overlapping_exports_of_like_goods_lose_nothing(shop):
    rng = np.random.default_rng(0)
    goods = {"sku": rng.choice(list("ABC"), 90), "size": rng.choice(["S", "M"], 90), "price": rng.choice([10, 20], 90)}
    sales = pd.DataFrame(goods).assign(colour=[f"shade {n}" for n in range(90)])
    for start in range(0, 80, 3):
        assert shop.take(sales[start : start + 12]).corrected == 0
    assert len(shop.sales) == 90


@pytest.mark.parametrize(("name", "is_key"), [("id", True), ("Order Number", True), ("orderid", True), ("vin", False)])
def test_a_unique_key_is_taken_as_the_id(shop, name, is_key):
    assert shop.take(keyed(watches(), name)).id_column == (name if is_key else None)


def test_the_id_may_be_named_later_but_must_be_unique(shop):
    shop.take(keyed(watches(), "stock no"))
    assert shop.take(keyed(watches(), "stock no"), sale_id="Stock No").added == 0
    assert (shop.spec.sale_id, shop.sales[0].sale_id) == ("stock no", "1000")
    before = shop.sales[0]
    assert shop.take("stock no,price\n1000,77\n").corrected == 1
    assert shop.sales[-1] == before._replace(price=77)
    with pytest.raises(BadInput, match="needs its date"):
        shop.take("stock no,brand,price\n9,Aster,77\n")
    with pytest.raises(BadInput, match="repeats"):
        shop.take(watches(), sale_id="brand")


def test_an_order_of_several_items_is_several_sales(shop):
    shop.take(keyed(watches(), "order_id"))
    later = watches(3, seed=1).assign(order_id=5000)
    assert (shop.take(later).added, shop.take(later).added) == (3, 0)
    second_line = watches(1, seed=3).assign(order_id=1000, sold_at=watches().sold_at[0])
    assert (shop.take(second_line).added, shop.take(second_line).added, len(shop.sales)) == (1, 0, 84)
    with pytest.raises(BadInput, match="--no-id"):
        shop.take(watches(3, seed=2).assign(sold_at="2024-05-05", sale_id="x"))


@pytest.mark.parametrize("dated", [True, False])
def test_ids_that_are_used_over_are_refused_until_the_user_chooses(shop, dated):
    shop.take(keyed(watches(dated=dated), "sale_id", 1))
    again = keyed(watches(seed=1, dated=dated), "sale_id", 1)
    with pytest.raises(BadInput, match="--no-id"):
        shop.take(again)
    assert shop.prices == watches(dated=dated).price.tolist()
    assert shop.take(again, no_id=True).added == 80


DOUBTS = {
    "id": (keyed(watches(), "id"), keyed(watches(), "id", 5000)),
    "id, of a few": (
        keyed(watches(), "id").replace({"id": {n: f"0{n}" for n in range(1000, 1010)}}),
        keyed(watches(), "id"),
    ),
    "date": (watches(), watches().assign(sold_at=lambda sales: sales.sold_at.str.replace("2024", "2020"))),
    "price": (watches(dated=False), watches(dated=False).eval("price = price + 1")),
}


@pytest.mark.parametrize("are_same", [True, False])
@pytest.mark.parametrize("what", DOUBTS)
def test_where_the_rule_cannot_tell_the_user_chooses(shop, what, are_same):
    first, second = DOUBTS[what]
    shop.take(first)
    with pytest.raises(BadInput, match=f"but for their {what.partition(',')[0]}.*--same-sales.*--new-sales"):
        shop.take(second)
    shop.take(second, are_same=are_same)
    assert (shop.take(second).added, len(shop.sales)) == (0, 80 if are_same else 90 if "few" in what else 160)


def test_a_reported_sale_is_the_exports_although_it_says_more_or_has_an_id_of_its_own(shop):
    shop.take(keyed(watches(), "order_id"))
    later = keyed(watches(2, seed=1), "order_id", 2000)
    report(shop, later.assign(sale_id=["web-1", "web-2"], sold_at=later.sold_at + " 10:31").to_dict("records"))
    assert [sale.sale_id for sale in shop.sales[-2:]] == ["web-1", "web-2"]
    assert shop.take(later.assign(condition="", sold_at=later.sold_at + " 10:30")).added == 0


def test_long_ids_stay_exact_or_are_refused(shop):
    ids = [123456789012345000 + row for row in range(80)]
    watches().assign(sale_id=list(map(Decimal, ids))).to_parquet(shop.folder / "a.parquet")
    shop.take_files(shop.folder / "a.parquet")
    assert [sale.sale_id for sale in shop.sales] == list(map(str, ids))
    with pytest.raises(BadInput, match="lost digits"):
        shop.take(watches(2).assign(sale_id=["1.23457E+17", "1.23458E+17"]))


def test_a_cell_merged_over_rows_holds_for_each(shop):
    with xlsxwriter.Workbook(shop.folder / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["brand", "price"])
        sheet.merge_range(2, 1, 3, 1, "Aster")
        sheet.write(4, 1, "Borel")
        sheet.write_column(2, 2, [1, 2, 3])
    shop.take_files(shop.folder / "a.xlsx")
    assert [sale.values["brand"] for sale in shop.sales] == ["Aster", "Aster", "Borel"]


def test_another_markets_file_is_refused_and_leaves_no_trace(shop):
    shop.take(watches(400))
    spec, other = shop.spec_path.read_text(), keyed(watches(seed=1), "id").assign(price=[0, 5] * 40)
    relabelled = other.assign(**{name: "x" + other[name] for name in ("brand", "model", "reference")})
    for file in (other.rename(columns={"brand": "town", "model": "street", "reference": "block"}), relabelled):
        with pytest.raises(BadInput, match=r"another market.*--same-market"):
            shop.take(file)
    assert (shop.spec_path.read_text(), len(shop.sales)) == (spec, 400)
    assert not (shop.folder / "goingrate-set-aside").exists()
    assert shop.take(relabelled, same_market=True).added == 40


def test_a_new_brand_is_no_other_market(shop):
    shop.take(watches(400))
    sales = watches(seed=1).assign(brand="Zeal")
    assert shop.take(sales.assign(model="Z " + sales.model, reference="Z" + sales.reference)).added == 80


def test_a_folder_pointed_at_another_markets_database_is_refused(shop):
    shop.take(watches())
    flats = Shop(shop.folder / "flats")
    flats.take("town,area,price\nA,50,1\nB,60,2\n")
    flats.database = shop.database
    with shop.database() as database:
        for attempt in (
            lambda: flats.take("town,area,price\nC,70,3\n"),
            lambda: current_spec(flats.spec_path, database),
        ):
            with pytest.raises(BadInput, match="not for the market"):
                attempt()
        assert last_spec(database) == shop.spec


@pytest.mark.parametrize(
    ("edit", "cause"),
    [('price = "retail"', 'took their price from "price"'), ('price = "price"\ndate = "made"', "without a date")],
)
def test_another_price_or_date_column_needs_the_files_again(shop, edit, cause):
    sales = watches().rename(columns={"sold_at": "made"}).assign(retail=np.random.default_rng(0).integers(1, 9999, 80))
    shop.take(sales)
    lines = shop.spec_path.read_text().replace('price = "price"', edit).partition("[features]")[0]
    shop.spec_path.write_text(lines)
    with shop.database() as database:
        with pytest.raises(BadInput, match=cause):
            spec_to_learn_by(shop.spec_path, database)
        assert shop.take(sales).added == 0
        spec = spec_to_learn_by(shop.spec_path, database)
    assert shop.prices == sales[spec.price].tolist()
    assert spec.date is None or [iso_day(sale.day) for sale in shop.sales] == sales.made.tolist()


@pytest.mark.parametrize("stated", [{"currency": "EUR"}, {"Currency": "€"}, {"price": "€5"}])
@pytest.mark.parametrize("first", ["brand,price,currency\nA,1,USD\n", "brand,price\nA,$1\n"])
def test_a_reported_sale_in_another_currency_is_refused(shop, first, stated):
    shop.take(first)
    with pytest.raises(BadInput, match=r"EUR|€"):
        report(shop, [{"brand": "B", "price": 5} | stated])
    assert report(shop, [{"brand": "B", "price": 5, "currency": "usd"}]).added == 1


def respelt(sales, rng):
    sales = sales.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    if rng.random() < 0.5:
        sales = sales.assign(brand=sales.brand.str.upper() + " ", price=sales.price.map("{:,.2f}".format))
    if rng.random() < 0.5:
        sales = sales.assign(sold_at=pd.to_datetime(sales.sold_at).dt.strftime("%d %b %Y"))
    if rng.random() < 0.3:
        sales = sales.drop(columns="order_id", errors="ignore")
    if rng.random() < 0.3:
        sales = keyed(sales, "id", 1).assign(status=rng.choice(["paid", "sent"], len(sales)))
    return sales.rename(columns=str.title) if rng.random() < 0.5 else sales


@pytest.mark.parametrize("seed", range(12))
def test_one_history_in_any_cuts_order_spellings_and_routes_ends_as_the_same_sales(shop, seed):
    rng = np.random.default_rng(seed)
    history = pd.concat([watches(150, seed), watches(150, seed)[::15]], ignore_index=True)  # with twins
    history = keyed(history, "order_id") if seed % 2 else history
    shop.take(history[history.sold_at < "2024-06"])
    days = sorted(set(history.sold_at))
    edges = [0, *sorted(rng.choice(len(days), 5, replace=False)), len(days)]
    cuts = [*pairwise(edges), *np.sort(rng.integers(len(days), size=(4, 2)))]
    for start, end in rng.permutation(cuts):
        if not len(part := history[history.sold_at.isin(days[start:end])]):
            continue
        if rng.random() < 0.4:
            report(shop, part.rename(columns={"order_id": "sale_id"}).to_dict("records"))
        elif rng.random() < 0.5:
            shop.take(respelt(part, rng))
        else:
            shop.take(respelt(part, rng).to_json(orient="records"), "sales.json")
    stored = [(iso_day(s.day), s.price, s.values["brand"].title(), s.values["sizemm"]) for s in shop.sales]
    assert sorted(stored) == sorted(
        history[["sold_at", "price", "brand", "size_mm"]].itertuples(index=False, name=None)
    )
