import io
import json
import stat
from pathlib import Path

import pytest

from features.errors import GoingrateError
from goingrate.settings import Settings
from store import registry, tables
from store.sales import stored_rows
from tests.markets import watch_frame
from tests.servers import serving, until

RARE = "Quillfeather"
ERASE = ("erase", "--where", f"Model={RARE.lower()} ")


def history(rows=200):
    sales = watch_frame(rows).assign(order_id=[f"o{n}" for n in range(rows)])
    sales.loc[rows - 3 :, "model"] = RARE
    sales.loc[[0, rows - 3], "price"] = 0  # set aside
    return sales


def everything_stored():
    with Settings().database() as database, database.read() as connection:
        return str([connection.execute(table.select()).all() for table in tables.metadata.sorted_tables])


def sales():
    with Settings().database() as database:
        return list(stored_rows(database))


@pytest.mark.slow
def test_an_erased_sale_is_gone_from_everywhere_while_the_service_goes_on(run, database_url, monkeypatch):
    monkeypatch.setenv("GOINGRATE_DATABASE_URL", database_url)
    history().to_csv("sales.csv", index=False)
    assert [run(*words)[0] for words in (("import", "sales.csv"), ("train",), ("train", "--seed", "1"))] == [0] * 3
    with serving(database_url) as server:
        items = [{"brand": "Aster", "model": RARE.upper()}, {"brand": "Borel"}]
        _, other = server.http.post("/v1/predict/batch", json={"items": items}).json()["predictions"]
        until(lambda: RARE.upper() in everything_stored())
        code, out, _ = run(*ERASE, "--yes", "--json")
        assert (code, json.loads(out)) == (
            0,
            {"sales": 2, "logged_items": 1, "set_aside_rows": 1, "versions": [1, 2], "live_version": 3},
        )
        until(lambda: server.http.post("/v1/predict", json=items[1]).raise_for_status().json()["model_version"] == 3)
        sold = items[1] | {"price": other["q50"], "prediction_id": other["prediction_id"]}
        server.http.post("/v1/sales", json={"sales": [sold]}).raise_for_status()
        pages = [server.http.get(path).raise_for_status().text for path in ("/v1/model", "/v1/models", "/v1/skew")]
        files = [path.read_bytes() for path in Path().glob("goingrate*/*")] + [
            p.read_bytes() for p in Path().glob("*.db*")
        ]
        assert RARE.lower() not in f"{pages}{files}{everything_stored()}".lower()
    [kept] = Path("goingrate-set-aside").iterdir()
    assert ",o0" in kept.read_text()
    history().drop(columns=["order_id", "title"]).assign(dial="blue").to_csv("later.csv", index=False)
    for file in ("sales.csv", "later.csv"):
        assert json.loads(run("import", file, "--json")[1]).items() >= {"added": 0, "withdrawn": 2}.items()
    assert not any(RARE in path.read_text() for path in Path("goingrate-set-aside").iterdir())


def test_it_shows_what_will_go_and_asks_first(run, monkeypatch):
    history(20).to_csv("sales.csv", index=False)
    run("import", "sales.csv")
    for answer, code, left in (("", 2, 18), ("n\n", 3, 18), ("y\n", 0, 16)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        found, _, shown = run(*ERASE)
        assert (found, len(sales())) == (code, left)
        assert "This erases 2 sales" in shown
        assert "o19" in shown
    assert "Nothing matches" in run(*ERASE)[1]
    assert 'Did you mean "model"' in run("erase", "--where", "modle=x")[2]


def test_a_sale_is_found_by_any_value_that_it_has_had(run):
    sold = history(20)
    for version in (sold, sold.assign(title="corrected")):
        version.to_csv("sales.csv", index=False)
        run("import", "sales.csv")
    for conditions in (
        [f"title={sold.title[5]}", f"sold_at={sold.sold_at[5]}"],
        ["sale_id=o6"],
        [f"price={sold.price[7]:,}"],
    ):
        run("erase", "--yes", *(f"--where={condition}" for condition in conditions))
    run("imports", "undo", "2")
    assert {f"o{n}" for n in range(1, 17)} - {sale.sale_id for sale in sales()} == {"o5", "o6", "o7"}


def test_a_training_that_an_erasure_overtakes_stores_nothing(run, model):
    history(20).to_csv("sales.csv", index=False)
    run("import", "sales.csv")
    with Settings().database() as database:
        began_with = registry.standing(database)
        run(*ERASE, "--yes")
        assert registry.add_and_promote(database, model, "", began_with) is None
        with pytest.raises(GoingrateError, match="erased"):
            registry.add_model(database, model, "", began_with)


def test_new_files_with_sales_in_them_are_for_their_owner_alone(run):
    history(20).to_csv("sales.csv", index=False)
    run("import", "sales.csv")
    run("backup", "copy.db")
    paths = [Path("goingrate.db"), Path("copy.db"), *Path("goingrate-set-aside").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600] * 3


@pytest.mark.slow
def test_a_withdrawn_sale_leaves_the_cards_and_the_example(run, tmp_path):
    sold = history()
    sold.loc[199, "model"] = "Last Of Its Kind"
    sold.to_csv("sales.csv", index=False)
    assert (run("import", "sales.csv")[0], run("train")[0]) == (0, 0)
    with serving(f"sqlite:///{tmp_path}/goingrate.db") as server:

        def shown():
            pages = (server.http.get(path).raise_for_status() for path in ("/v1/model", "/v1/models", "/openapi.json"))
            return ["Last Of Its Kind" in page.text for page in pages]

        assert all(shown())
        server.http.delete("/v1/sales/o199").raise_for_status()
        until(lambda: not any(shown()), 10)
        card = server.http.get("/v1/model").json()["card"]
        assert RARE in card["suggestions"]["model"]
        assert server.http.post("/v1/predict", json=card["example"]).is_success
