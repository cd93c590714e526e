import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from features.spec import Spec
from monitoring.histogram import shift
from monitoring.report import MOST_COMPARED, items_report
from pricing.version import Tally
from tests.markets import sales_of, watch_frame, watch_spec
from training.learning import learn

pytestmark = pytest.mark.slow

PART = np.arange(300) % 5 < 2


def traffic(rows, seed=1):
    return watch_frame(rows, seed).assign(sold_at="2025-03-01")


def check(model, frame):
    report = items_report(model, 1, sales_of(model.spec, frame).items)
    json.dumps(asdict(report), allow_nan=False)
    return report


def named(findings, name):
    return next(finding for finding in findings if finding.name == name)


def in_drift(findings):
    return [finding.name for finding in findings if finding.status == "drift"]


def with_odd_columns(frame, seed):
    rng, rows = np.random.default_rng(seed), len(frame)
    return frame.assign(
        constant=1.0,
        empty=np.nan,
        blank=None,
        boxed=(rng.random(rows) < 0.1) * 1.0,
        seller=rng.choice(["Ann Private", "Bob Private"], rows),
        serial=[f"S{number}" for number in rng.zipf(1.2, rows)],
        cost=rng.choice([7771.0, 7772.0, 7773.0], rows),
        photo=rng.normal(size=(rows, 3)).tolist(),
    )


@pytest.fixture(scope="module")
def odd():
    """Without dates, and with columns that are constant, empty, long-tailed or not to be shown."""
    settings = watch_spec(dated=False).to_dict()
    numbers, labels = ("constant", "empty", "boxed", "cost"), ("blank", "seller", "serial")
    settings["columns"] |= {name: {"type": "number", "show": name != "cost"} for name in numbers}
    settings["columns"] |= {name: {"type": "category"} for name in labels} | {"photo": {"type": "vector", "size": 3}}
    settings["features"] |= {name: {"kind": "number", "column": name} for name in numbers}
    settings["features"] |= {name: {"kind": "category", "column": name} for name in labels}
    settings["features"] |= {
        "photo": {"kind": "vector", "column": "photo"},
        "seller_flags": {"kind": "category", "column": "seller", "encoding": "one_hot"},
        "cost_again": {"kind": "ratio", "of": "cost", "to": "constant"},
    }
    spec = Spec.from_dict(settings)
    return learn(spec, sales_of(spec, with_odd_columns(watch_frame(1000, dated=False), 0))).model


@pytest.mark.parametrize("rows", [100, 300, 3000])
def test_healthy_traffic_raises_few_alarms(model, odd, rows):
    windows = [with_odd_columns(traffic(rows, seed), seed) for seed in range(1, 21)]
    for fitted in (model, odd):
        assert sum(check(fitted, window).status != "ok" for window in windows) <= 1


@pytest.mark.parametrize(
    ("column", "spoil", "told"),
    [
        ("size_mm", lambda values: values / 10, "size_mm: median 3.97, was "),
        ("size_mm", lambda values: values.mask(PART), "size_mm: 40% missing, was 0%"),
        ("brand", lambda values: values.mask(PART, "code " + values), "brand: 40% never seen in training, was 0%"),
        ("condition", lambda values: "New", 'condition: "New" in 100% of items'),
        ("title", lambda values: values.str[:8], "title: "),
        ("title", lambda values: None, "title: 100% missing"),
    ],
)
def test_a_fault_is_pinned_on_its_column_alone(model, column, spoil, told):
    frame = traffic(300)
    report = check(model, frame.assign(**{column: spoil(frame[column])}))
    assert (report.status, in_drift(report.columns)) == ("drift", [column])
    assert report.columns[0].reason.startswith(told)
    assert report.features[0].status == "drift"
    for feature in report.features:
        assert feature.columns == list(model.spec.columns_of(feature.name))
        assert feature.causes == ([column] if feature.status == "drift" else [])


@pytest.mark.parametrize(
    ("column", "value"),
    [("constant", 2.0), ("constant", np.nan), ("empty", 5.0), ("blank", "new"), ("seller", "Cy"), ("cost", 1e15)],
)
def test_constant_empty_and_new_values_get_a_finite_score_and_spare_the_rest(odd, column, value):
    report = check(odd, with_odd_columns(traffic(300), 1).assign(**{column: value}))
    assert in_drift(report.columns) == [column]
    assert [finding.status for finding in report.columns[1:]] == ["ok"] * (len(odd.spec.inputs) - 1)


def test_a_flag_or_a_vector_in_another_unit_is_found(odd):
    frame = with_odd_columns(traffic(1000), 1)
    report = check(odd, frame.assign(boxed=frame.boxed / 10, photo=(np.array(frame.photo.tolist()) * 5).tolist()))
    assert set(in_drift(report.columns)) == {"boxed", "photo"}
    assert named(report.columns, "boxed").histogram.labels == ["0", "0 to 1", "1"]


def test_a_long_tail_of_new_labels_is_expected(odd):
    serial = named(check(odd, with_odd_columns(traffic(2000), 1)).columns, "serial")
    assert serial.status == "ok"
    assert serial.unseen.live == pytest.approx(serial.unseen.training, abs=0.05)
    assert serial.unseen.live > 0.2


def test_a_small_shift_raises_no_alarm_however_certain(model):
    frame = traffic(2000)
    report = check(model, frame.assign(size_mm=frame.size_mm.mask(np.arange(2000) % 30 == 0)))
    assert named(report.columns, "size_mm").missing.live == pytest.approx(1 / 30, abs=0.001)
    assert report.status == "ok"


def test_features_that_follow_the_calendar_raise_no_alarm(model):
    report = check(model, traffic(1000).assign(sold_at="2026-07-01"))
    moved = [finding for finding in report.features if model.spec.features[finding.name].follows_calendar]
    assert report.status == "ok"
    assert any(finding.status == "moved" and "calendar" in finding.reason for finding in moved)


def test_a_dated_market_is_expected_to_go_on_changing_as_it_has():
    def trending(frame, first, last):
        return frame.assign(size_mm=frame.size_mm + 12 * np.linspace(first, last, len(frame)))

    spec = watch_spec()
    fitted = learn(spec, sales_of(spec, trending(watch_frame(3000), 0, 1))).model
    later = trending(traffic(1000), 1, 1.05)
    assert named(check(fitted, later).columns, "size_mm").psi > 0.1
    assert check(fitted, later).status == "ok"
    assert in_drift(check(fitted, later.assign(size_mm=later.size_mm / 2.54)).columns) == ["size_mm"]


def test_columns_that_no_longer_go_together_show_in_the_feature_that_joins_them():
    def paired(frame, sign):
        return frame.assign(
            lug_mm=40 + sign * (frame.size_mm - 40) + np.random.default_rng(0).normal(0, 0.1, len(frame))
        )

    settings = watch_spec(dated=False).to_dict()
    settings["columns"]["lug_mm"] = {"type": "number"}
    settings["features"]["shape"] = {"kind": "ratio", "of": "lug_mm", "to": "size_mm"}
    spec = Spec.from_dict(settings)
    report = check(learn(spec, sales_of(spec, paired(watch_frame(600), 1))).model, paired(traffic(500), -1))
    assert (report.status, in_drift(report.columns), in_drift(report.features)) == ("drift", [], ["shape"])


def test_values_of_columns_not_marked_show_stay_out_of_the_report(odd):
    frame = with_odd_columns(traffic(300), 1).assign(seller="Ann Private", cost=7773.0)
    report = check(odd, frame)
    assert {"seller", "cost"} <= set(in_drift(report.columns))
    findings = [*report.columns, *(named(report.features, name) for name in ("seller", "cost", "cost_again"))]
    words = " ".join(text for finding in findings for text in (finding.reason, *finding.histogram.labels))
    assert "Private" not in words
    assert "777" not in words
    assert "Aster" in named(report.columns, "brand").histogram.labels


def test_histograms_hold_every_row(model):
    frame = traffic(300)
    report = check(model, frame.assign(brand=frame.brand.mask(PART), model=frame.model.mask(PART, "new")))
    for finding in (*report.columns, *report.features, *report.predictions):
        histogram = finding.histogram
        assert len(set(histogram.labels)) == len(histogram.training) == len(histogram.live)
        assert (sum(histogram.training), sum(histogram.live)) == pytest.approx((1, 1))


def test_few_rows_get_no_verdict_and_many_are_sampled(model):
    few, many = check(model, traffic(99).assign(size_mm=1.0)), check(model, traffic(5000))
    assert {few.status, *(finding.status for finding in few.features)} == {"not_enough_data"}
    assert (many.rows, many.compared) == (5000, MOST_COMPARED)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 300)), min_size=1, max_size=16))
def test_a_shift_is_finite_with_empty_bins_and_agrees_with_scipy(bins):
    training, live = (Tally(list(counts), 0, 0) for counts in zip(*bins, strict=True))
    found, table = shift(training, live, "distribution"), np.array([pair for pair in bins if any(pair)])
    assert 0 <= found.least <= found.size < np.inf
    expected = 1.0
    if len(table) > 1 and table.any(axis=0).all():
        expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    assert found.p_value == pytest.approx(expected, abs=1e-6)
