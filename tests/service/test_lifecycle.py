import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from features.spec import Spec
from ingest.inference.default_features import default_features
from store.registry import add_model, promote, rollback
from store.tables import promotions
from tests.markets import sales_of, watch_frame
from tests.servers import metric, refusal, serving, stock, until, watch_records
from tests.store.shop import damage, save_spec
from training.learning import learn

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def second():
    """A model of the brand and of a column that the first lacks."""
    columns = {name: {"type": "category", "show": True} for name in ("brand", "dial")} | {"price": {"type": "number"}}
    spec = Spec.from_dict({"price": "price", "columns": columns})
    sales = sales_of(spec, watch_frame(300).assign(dial=["Blue", "Black"] * 150))
    return learn(spec.with_features(default_features(spec, sales.items)), sales).model


@pytest.fixture
def busy(database, database_url, model, item):
    """Serves version 1 to a caller who never stops, and who must never be refused."""
    done, statuses = threading.Event(), set()

    def keep_asking():
        while not done.is_set():
            statuses.add(server.http.post("/v1/predict", json=item).status_code)

    stock(database, model)
    with serving(database_url) as server, ThreadPoolExecutor() as pool:
        traffic = pool.submit(keep_asking)
        try:
            yield server
        finally:
            done.set()
        traffic.result()
    assert statuses == {200}


def version(server, item):
    return server.http.post("/v1/predict", json=item).json().get("model_version")


def documented(server):
    return list(server.http.get("/openapi.json").json()["components"]["schemas"]["Item"].get("properties", ()))


def test_a_service_on_an_empty_database_says_what_is_lacking(database_url, item):
    with serving(database_url) as server:
        refusal(server.http.get("/health/ready"), 503)
        assert "goingrate train" in refusal(server.http.post("/v1/predict", json=item), 503)["detail"]
        sales = {"sales": [item | {"price": 5}]}
        assert "goingrate import" in refusal(server.http.post("/v1/sales", json=sales), 503)["detail"]
        assert documented(server) == []
        assert metric(server, "goingrate_model_version") == 0


def test_it_takes_sales_before_a_model_and_serves_the_first_one_promoted(database, database_url, model):
    with serving(database_url) as server:
        save_spec(database, model.spec)
        sales = {"sales": watch_records(model.last_id, seed=0)}
        assert server.http.post("/v1/sales", json=sales).json()["added"] == model.last_id
        promote(database, add_model(database, model))
        until(lambda: server.http.get("/health/ready").is_success)
        described = server.http.get("/v1/model").json()
        assert (described["version"], described["card"]) == (1, asdict(model.card))
        assert described["fields"][3]["levels"] == ["Fair", "Good", "Very good", "New"]
        assert [f["name"] for f in server.http.get("/v1/features").json()["features"]] == list(model.spec.features)


def test_a_promotion_and_a_rollback_reach_it_and_either_versions_fields_are_accepted(busy, database, second, item):
    assert busy.http.post(f"/v1/models/{add_model(database, second)}/promote").json()["version"] == 2
    assert version(busy, item) == 2
    assert documented(busy) == ["brand", "dial", "query"]
    assert [entry["live"] for entry in busy.http.get("/v1/models").json()["models"]] == [False, True]
    rollback(database)
    until(lambda: version(busy, item | {"dial": "Blue"}) == 1)


def test_a_damaged_version_is_neither_promoted_nor_served(busy, database, second, item):
    damage(database, add_model(database, second))
    assert "does not load" in refusal(busy.http.post("/v1/models/2/promote"), 409)["detail"]
    refusal(busy.http.post(f"/v1/models/{10**30}/promote"), 404)
    with database.write() as connection:
        connection.execute(promotions.insert().values(id=99, version=2))
    until(lambda: "Version 2 does not load" in busy.log())
    assert version(busy, item) == 1
