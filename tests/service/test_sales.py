from urllib.parse import quote

import pytest

from features.spec import Spec
from store.sales import list_imports, stored_rows, undo_imports
from tests.servers import refusal, until, watch_records
from tests.store.shop import save_spec


def record(shop, *sales):
    return shop.http.post("/v1/sales", json={"sales": sales})


def stored(database, sale_id):
    return [sale for sale in stored_rows(database) if sale.sale_id == sale_id]


@pytest.mark.parametrize("sale_id", ["s-1", "2026/11 #7?", "中古"])
def test_a_sale_is_stored_once_corrected_and_withdrawn_for_good(shop, shop_database, item, sale_id):
    sale, address = item | {"price": 900, "sale_id": sale_id}, f"/v1/sales/{quote(sale_id, safe='')}"
    assert record(shop, sale).json()["added"] == 1
    assert record(shop, sale).json()["unchanged"] == 1
    assert record(shop, sale | {"price": 950}).json()["corrected"] == 1
    assert [found.price for found in stored(shop_database, sale_id)] == [950]

    for _ in range(2):
        assert shop.http.delete(address).json() == {"sale_id": sale_id, "withdrawn": True}
    assert record(shop, sale).json()["withdrawn"] == 1
    assert stored(shop_database, sale_id) == []


@pytest.mark.parametrize("sale_id", ["never-sold", "a%00b"])
def test_withdrawing_an_unknown_sale_is_a_404(shop, sale_id):
    assert refusal(shop.http.delete(f"/v1/sales/{sale_id}"), 404)["field"] == "sale_id"


@pytest.mark.parametrize(("fault", "field"), [({"price": -5}, "price"), ({"sold_at": "2099-01-01"}, "sold_at")])
def test_one_bad_sale_stores_none(shop, shop_database, item, fault, field):
    before, good = list_imports(shop_database), item | {"price": 5}
    assert refusal(record(shop, good, good | fault), 422)["field"] == f"sales[1].{field}"
    assert list_imports(shop_database) == before


def test_a_batch_in_cents_is_refused(shop, shop_database):
    before = list_imports(shop_database)
    cents = [sale | {"price": sale["price"] * 100} for sale in watch_records(30, seed=5)]
    assert "another unit" in refusal(record(shop, *cents), 422)["detail"]
    assert list_imports(shop_database) == before


def test_single_sales_in_cents_are_refused_from_the_fifth_and_honest_ones_are_not(shop, shop_database):
    *sales, honest = watch_records(8, seed=7)
    replies = [record(shop, sale | {"price": sale["price"] * 100}) for sale in sales]
    stored = [reply.json()["import_id"] for reply in replies[:4]]
    for reply in replies[4:]:
        assert refusal(reply, 422)["detail"].endswith(f"goingrate imports undo {' '.join(map(str, stored))}")
    undo_imports(shop_database, *stored, record(shop, honest).json()["import_id"])


def test_a_batch_moves_the_ranges_until_it_is_undone(shop, shop_database, item):
    def q50():
        return shop.http.post("/v1/predict", json=item).json()["q50"]

    before = q50()
    dearer = [sale | {"price": sale["price"] * 1.5} for sale in watch_records(400, seed=6, without=["sold_at"])]
    import_id = record(shop, *dearer).json()["import_id"]
    until(lambda: q50() > before * 1.1)
    assert shop.http.get("/v1/model").json()["market"]["history"][-1]["sales"] >= 400
    undo_imports(shop_database, import_id)
    until(lambda: q50() < before * 1.05)


def test_a_sale_keeps_the_columns_of_both_the_live_model_and_the_newer_spec(shop, shop_database, model, item):
    columns = model.spec.to_dict()["columns"] | {"dial": {"type": "category"}, "size_mm": {"type": "ignore"}}
    del columns["title"]
    save_spec(shop_database, Spec.from_dict({"price": "price", "date": "sold_at", "columns": columns}))
    try:
        record(shop, item | {"dial": "Blue", "price": 900, "sale_id": "both"}).raise_for_status()
    finally:
        save_spec(shop_database, model.spec)
    [sale] = stored(shop_database, "both")
    assert (sale.values["dial"], sale.values["sizemm"], sale.values["title"]) == (
        "Blue",
        item["size_mm"],
        item["title"],
    )


def test_ids_past_64_bits_stay_exact(shop, shop_database, item):
    ids = [2**70, 2**70 + 1]
    assert record(shop, *(item | {"price": 900, "sale_id": each} for each in ids)).json()["added"] == 2
    assert [len(stored(shop_database, str(each))) for each in ids] == [1, 1]


def test_a_correction_needs_only_the_id_and_what_changes(shop, shop_database, item):
    record(shop, item | {"price": 900, "sale_id": "c", "sold_at": "2025-03-01"})
    [before] = stored(shop_database, "c")
    assert record(shop, {"sale_id": "c", "price": 950}).json()["corrected"] == 1
    assert stored(shop_database, "c") == [before._replace(price=950)]
    assert "needs a price" in refusal(record(shop, item | {"sale_id": "unknown"}), 422)["detail"]
