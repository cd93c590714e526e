from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import event

from features.errors import GoingrateError
from monitoring.logged_report import market_at
from pricing.predictor import predict
from service.live import current
from store.sales import undo_imports, withdraw
from tests.markets import watch_frame, watch_sales
from tests.store.shop import add_live, damage, later_frame, record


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


def test_a_poll_with_nothing_new_is_one_query(database, model):
    add_live(database, model)
    live, statements = current(database), []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assert current(database, live) is live
    assert len(statements) == 1


def test_a_worker_that_caught_up_agrees_with_a_new_one_and_with_a_replay(database, model, monkeypatch):
    for module in ("service.live", "monitoring.logged_report"):
        monkeypatch.setattr(f"{module}.MOST_FOLLOWED", 50)
    record(database, watch_frame(30).assign(sale_id=[f"old{n}" for n in range(30)]))
    add_live(database, replace(model, last_id=30))
    dearer = later_frame(40).eval("price = price * 1.2").assign(sale_id=[f"new{n}" for n in range(40)])
    changes = [
        lambda: record(database, dearer),
        lambda: withdraw(database, "new3"),
        lambda: record(database, later_frame(30, seed=2)),
        lambda: withdraw(database, "old4"),
        lambda: record(database, dearer.tail(5).eval("price = price + 1")),
        lambda: record(database, watch_frame(30)[:2].assign(sale_id=["old0", "old1"], size_mm=30)),
        lambda: undo_imports(database, 3),
        lambda: undo_imports(database, 4),
    ]
    live, probe, quoted = current(database), watch_sales(5).items.replacing({"sold_at": np.full(5, 20_092.0)}), {}
    for change in changes:
        change()
        live, fresh = current(database, live), current(database)
        assert live.market.sales.ids.tolist() == fresh.market.sales.ids.tolist()
        assert live.market.ended_ids.tolist() == fresh.market.ended_ids.tolist()
        quoted[live.revision] = predict(live.model, probe, live.market).ranges
    assert (len(live.market.sales), live.market.ended_ids.tolist()) == (39, [1, 2, 5])
    assert live.market.restated.items["size_mm"].tolist() == [30, 30]  # comparables, but no new evidence
    assert len({prices.tobytes() for prices in quoted.values()}) > 3
    for revision, prices in quoted.items():
        assert np.array_equal(predict(live.model, probe, market_at(database, live.version, revision)).ranges, prices)
