import copy
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from features import feature
from features.spec import Spec
from features.values.readers import SaleReader
from monitoring.logged_report import logged_report
from pricing.market import follow
from service.live import current
from service.prediction_log import PredictionLog
from store.registry import Loaded, add_model, promote
from store.sales import add_sales
from store.tables import models
from tests.markets import sales_of, watch_frame, watch_spec
from tests.servers import stock, watch_records
from tests.traffic import items_to_price, quote
from training.learning import learn


@pytest.fixture
def live(database, model):
    stock(database, model)
    return current(database)


@pytest.fixture(scope="module")
def narrow():
    """A version that has no dates and does not read the size."""
    settings = watch_spec(dated=False).to_dict()
    settings["columns"] |= {"size_mm": {"type": "ignore"}, "sold_at": {"type": "ignore"}}
    settings["features"] = {"estimate": {"kind": "estimate", "of": ["brand", "model", "reference", "title"]}}
    spec = Spec.from_dict(settings)
    return learn(spec, sales_of(spec, watch_frame(1200))).model


def serve(database, live, bodies):
    log = PredictionLog(database)
    answers = quote(log, live, bodies)
    log.close()
    return answers


def report_on(database, live, **window):
    return logged_report(database, Loaded(live.version, live.model), live.market, **window)


def report_sales(database, live, sales):
    add_sales(database, map(SaleReader(live.model.spec).read, sales), "test", live.model.spec)
    return current(database)


def later_sales(rows, factor=1.0):
    return [
        sale | {"price": sale["price"] * factor, "sold_at": f"2025-01-{1 + n % 10:02}"}
        for n, sale in enumerate(watch_records(rows, seed=2))
    ]


def test_an_empty_log_gives_no_verdict_but_lists_the_features(database, live):
    report = report_on(database, live)
    assert (report.status, report.rows, report.outcomes.coverage) == ("not_enough_data", 0, None)
    assert {finding.name for finding in report.features} == set(live.model.spec.features)


def test_last_and_since_choose_the_window(database, live):
    serve(database, live, [item | {"size_mm": "4.1"} for item in items_to_price(200)])
    between = datetime.now(UTC)
    serve(database, live, items_to_price(150, seed=2))
    windows = [{}, {"last": 150}, {"since": between}, {"since": between.replace(tzinfo=None), "last": 5}]
    reports = [report_on(database, live, **window) for window in windows]
    assert [(report.status, report.rows) for report in reports] == [
        ("drift", 350),
        ("ok", 150),
        ("ok", 150),
        ("not_enough_data", 5),
    ]
    assert (reports[0].replay.checked, reports[0].replay.mismatched) == (300, 0)


def test_a_worker_with_altered_feature_state_is_caught_by_its_own_report(database, live):
    learned = copy.deepcopy(live.model.state.learned)
    learned["brand_median_sold"]["values"] = learned["brand_median_sold"]["values"] * 1.001
    faulty = replace(live, model=replace(live.model, state=replace(live.model.state, learned=learned)))
    serve(database, live, items_to_price(150))
    serve(database, faulty, items_to_price(50, seed=2))
    report = report_on(database, faulty)
    assert (report.status, report.replay.mismatched, report.replay.features) == ("skew", 50, {"brand_median_sold": 50})
    assert (report.features[0].name, report.features[0].status) == ("brand_median_sold", "skew")


def test_a_past_answer_is_reproduced_from_the_sales_recorded_by_then(database, live):
    moved = report_sales(database, live, later_sales(200, 1.3))
    serve(database, moved, items_to_price(50))
    backdated = report_sales(database, live, later_sales(300, 0.7))
    assert backdated.revision > moved.revision
    assert report_on(database, backdated).replay.mismatched == 0
    serve(database, replace(backdated, market=follow(live.model)), items_to_price(20))
    replay = report_on(database, backdated).replay
    assert (replay.mismatched, replay.ranges, replay.features) == (20, 20, {})


def test_a_request_is_replayed_as_of_its_own_day(database, live, narrow, monkeypatch):
    serve(database, live, items_to_price(20))
    promote(database, add_model(database, narrow))
    undated = report_sales(database, current(database), later_sales(200, 1.3))
    serve(database, undated, items_to_price(20))
    next_year = feature.today() + 400
    monkeypatch.setattr(feature, "today", lambda: next_year)
    replay = report_on(database, undated).replay
    assert (replay.checked, replay.mismatched) == (40, 0)


def test_a_window_may_span_versions(database, live, narrow):
    serve(database, live, items_to_price(120))
    promote(database, add_model(database, narrow))
    second = current(database)
    serve(database, second, items_to_price(130, seed=2))
    report = report_on(database, second)
    assert (report.status, report.model_version, report.compared, report.replay.checked) == ("ok", 2, 250, 250)
    # The second version logged no sizes, which the first must not take for missing ones.
    back = report_on(database, live)
    assert (back.status, back.rows, back.compared, back.replay.checked) == ("ok", 250, 120, 250)


def test_a_damaged_earlier_version_leaves_the_rest_of_the_report(database, live):
    serve(database, live, items_to_price(10))
    promote(database, add_model(database, live.model))
    serve(database, current(database), items_to_price(120))
    with database.write() as connection:
        connection.execute(models.update().where(models.c.version == 1).values(saved=b"damaged"))
    report = report_on(database, current(database))
    assert (report.status, report.rows, report.replay.checked) == ("ok", 130, 120)


def test_a_sale_is_judged_by_the_range_that_its_id_was_quoted(database, live):
    sales = later_sales(200)
    ids, priced = serve(database, live, items_to_price(200, seed=5))  # quotes for other items, so they mostly miss
    inside = [low <= sale["price"] <= high for sale, (low, _, high) in zip(sales, priced.ranges, strict=True)]
    live = report_sales(database, live, [sale | {"prediction_id": id} for sale, id in zip(sales, ids, strict=True)])
    report = report_on(database, live)
    assert (report.status, report.outcomes.status, report.outcomes.quoted) == ("drift", "drift", 200)
    assert report.outcomes.coverage == pytest.approx(sum(inside) / 200)


def test_a_sale_without_a_known_id_is_judged_by_a_range_that_never_saw_it(database, live):
    sales = [sale | {"prediction_id": "expired"} for sale in later_sales(300)]
    outcomes = report_on(database, report_sales(database, live, sales)).outcomes
    assert (outcomes.status, outcomes.sales, outcomes.quoted, len(outcomes.over_time)) == ("ok", 300, 0, 10)
    jump = [sale | {"sold_at": "2025-02-01"} for sale in later_sales(300, 2.0)]
    outcomes = report_on(database, report_sales(database, live, jump), since=datetime(2025, 2, 1)).outcomes
    assert (outcomes.status, outcomes.sales) == ("drift", 300)
    assert outcomes.above > 0.9
