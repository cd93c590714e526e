from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import event, update

from features.columns import Column
from features.errors import BadInput, GoingrateError, NotFound
from pricing.predictor import predict
from service import live as following
from service.live import current, market_at
from service.prediction_log import PredictionLog
from store import registry, tables
from store.sales import undo_import, withdraw
from store.specs import known_columns
from tests.markets import watch_frame, watch_sales
from tests.store.shop import later_frame, record


def add_live(database, model, count=1):
    for _ in range(count):
        registry.add_and_promote(database, model, "", registry.standing(database))


def damage(database, version):
    with database.write() as connection:
        connection.execute(update(tables.models).where(tables.models.c.version == version).values(saved=b"cut off"))


def test_rollbacks_retrace_the_promotions_and_hold(database, model):
    add_live(database, model)
    assert registry.add_model(database, model) == 2
    add_live(database, model)
    registry.promote(database, 3)
    assert registry.standing(database) == registry.Standing((3, 1), held=False)
    registry.promote(database, 2)
    assert registry.standing(database).held
    assert [registry.rollback(database), registry.rollback(database)] == [3, 1]
    with pytest.raises(BadInput, match="No version was live before"):
        registry.rollback(database)
    assert [entry["live"] for entry in registry.list_models(database)] == [True, False, False]
    assert registry.standing(database).held
    registry.promote(database, 1)
    assert not registry.standing(database).held


def test_a_missing_or_damaged_version_cannot_be_made_live(database, model):
    add_live(database, model, 2)
    damage(database, 1)
    with pytest.raises(NotFound):
        registry.promote(database, 10**30)
    for attempt in (lambda: registry.promote(database, 1), lambda: registry.rollback(database)):
        with pytest.raises(GoingrateError, match="Version 1 does not load"):
            attempt()
    assert registry.standing(database) == registry.Standing((2, 1), held=False)


def test_a_version_that_does_not_load_leaves_the_old_one_serving_and_is_tried_once(database, model, caplog):
    assert current(database) is None
    add_live(database, model)
    before = current(database)
    add_live(database, model)
    damage(database, 2)
    after = current(database, before)
    assert current(database, after) is after
    assert (after.version, caplog.text.count("Version 2 does not load")) == (1, 1)
    assert current(database).version == 1
    damage(database, 1)
    with pytest.raises(GoingrateError, match="Version 2 does not load"):
        current(database)


def test_pruning_spares_what_a_rollback_or_a_replay_needs(database, model, monkeypatch):
    monkeypatch.setattr(registry, "KEPT", 2)
    wider = model.spec.model_copy(update={"columns": model.spec.columns | {"strap": Column(type="ignore")}})
    monkeypatch.setattr(registry.saved, "save", lambda _, content=registry.saved.save(model): content)  # noqa: B008
    add_live(database, type("Wider", (), {"spec": wider, "card": {}}))
    add_live(database, model, 4)
    for _ in range(3):
        registry.add_model(database, model)
    log = PredictionLog(database)
    log.record(2, 0, [{"brand": "Aster"}], predict(model, watch_sales(1).items))
    log.close()
    assert registry.prune(database) == [1, 3, 6]
    assert registry.rollback(database) == 4
    assert registry.add_model(database, model) == 9
    assert "strap" in known_columns(database)


def test_a_poll_with_nothing_new_is_one_query(database, model):
    add_live(database, model)
    live, statements = current(database), []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert current(database, live) is live
    assert len(statements) == 1


def test_a_worker_that_caught_up_agrees_with_a_new_one_and_with_a_replay(database, model, monkeypatch):
    monkeypatch.setattr(following, "MOST_SALES", 50)
    record(database, watch_frame(30).assign(sale_id=[f"old{n}" for n in range(30)]))
    add_live(database, replace(model, last_id=30))
    dearer = later_frame(40).eval("price = price * 1.2").assign(sale_id=[f"new{n}" for n in range(40)])
    changes = [
        lambda: record(database, dearer),
        lambda: withdraw(database, "new3"),
        lambda: record(database, later_frame(30, seed=2)),
        lambda: withdraw(database, "old4"),
        lambda: record(database, dearer.tail(5).eval("price = price + 1")),
        lambda: undo_import(database, 3),
        lambda: undo_import(database, 4),
    ]
    live, probe, quoted = current(database), watch_sales(5).items.replacing({"sold_at": np.full(5, 20_092.0)}), {}
    for change in changes:
        change()
        live, fresh = current(database, live), current(database)
        assert (live.recent.ids.tolist(), live.gone) == (fresh.recent.ids.tolist(), fresh.gone)
        quoted[live.revision] = predict(live.model, probe, live.market).prices
    assert (len(live.recent), live.gone) == (39, (5,))
    assert len({prices.tobytes() for prices in quoted.values()}) > 3
    for revision, prices in quoted.items():
        assert np.array_equal(predict(live.model, probe, market_at(database, live.model, revision)).prices, prices)
