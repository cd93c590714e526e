import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from sqlalchemy import update

from features.spec import Spec
from ingest.inference.default_features import default_features
from store.registry import add_model, promote, rollback
from store.specs import save_spec
from store.tables import models, promotions
from tests.markets import sales_of, watch_frame
from tests.servers import metric, refusal, serving, until, watch_records
from training.learning import learn


def model_of_brand_and_dial():
    columns = {name: {"type": "category", "show": True} for name in ("brand", "dial")} | {"price": {"type": "number"}}
    spec = Spec.from_dict({"price": "price", "columns": columns})
    sales = sales_of(spec, watch_frame(300).assign(dial=["Blue", "Black"] * 150))
    return learn(spec.with_features(default_features(spec, sales.items)), sales).model


def test_a_running_service_follows_the_database_from_empty_to_a_rollback(database, database_url, model, item):
    def version(body=item):
        return server.http.post("/v1/predict", json=body).json().get("model_version")

    def documented():
        return list(server.http.get("/openapi.json").json()["components"]["schemas"]["Item"].get("properties", ()))

    def keep_asking():
        statuses = set()
        while not done.is_set():
            statuses.add(server.http.post("/v1/predict", json=item).status_code)
        return statuses

    sales, done = {"sales": watch_records(model.last_id, seed=0)}, threading.Event()
    with serving(database_url) as server, ThreadPoolExecutor() as pool:
        refusal(server.http.get("/health/ready"), 503)
        assert "goingrate train" in refusal(server.http.post("/v1/predict", json=item), 503)["detail"]
        assert "goingrate import" in refusal(server.http.post("/v1/sales", json=sales), 503)["detail"]
        assert (documented(), metric(server, "goingrate_model_version")) == ([], 0)

        save_spec(database, model.spec)
        assert server.http.post("/v1/sales", json=sales).json()["added"] == model.last_id
        promote(database, add_model(database, model))
        until(lambda: server.http.get("/health/ready").is_success)
        described = server.http.get("/v1/model").json()
        assert (described["version"], described["card"]) == (1, asdict(model.card))
        assert described["fields"][3]["levels"] == ["Fair", "Good", "Very good", "New"]
        assert [f["name"] for f in server.http.get("/v1/features").json()["features"]] == list(model.spec.features)

        second = model_of_brand_and_dial()
        traffic = pool.submit(keep_asking)
        try:
            assert server.http.post(f"/v1/models/{add_model(database, second)}/promote").json()["version"] == 2
            assert (version(), documented()) == (2, ["brand", "dial"])
            assert [entry["live"] for entry in server.http.get("/v1/models").json()["models"]] == [False, True]
            rollback(database)
            until(lambda: version(item | {"dial": "Blue"}) == 1)

            with database.write() as connection:
                connection.execute(update(models).where(models.c.version == 2).values(saved=b"damaged"))
            assert "does not load" in refusal(server.http.post("/v1/models/2/promote"), 409)["detail"]
            refusal(server.http.post(f"/v1/models/{10**30}/promote"), 404)
            with database.write() as connection:
                connection.execute(promotions.insert().values(id=99, version=2))
            until(lambda: "Version 2 does not load" in server.log())
            assert version() == 1
        finally:
            done.set()
        assert traffic.result() == {200}
