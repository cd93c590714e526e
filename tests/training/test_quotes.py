"""What a dealer checks of single quotes, under default settings, in markets of several shapes."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from features.groups import group_hashes
from pricing.market import follow
from pricing.model import Jumps
from pricing.predictor import predict
from pricing.scores import score
from store import registry
from store.sales import undo_imports
from tests.markets import sales_of, watch_frame
from tests.shapes import LAST_DAY, MAKES, SHAPES, vans
from tests.shops import Shop
from training import job
from training.fitting import fit_model
from training.moves import price_moves

pytestmark = pytest.mark.slow
ROWS, TODAY = 3000, str(LAST_DAY + 1)
every_shape = pytest.mark.parametrize("shape", SHAPES)


class Dealer(Shop):
    def train(self, **options):
        with self.database() as database:
            trained = job.train(database, self.spec, **options)
            self.model = registry.load_model(database, trained.version)
        return trained

    def learn(self, frame):
        self.take(frame)
        return self.train()

    def follow(self, frame):
        return follow(self.model, sales_of(self.model.spec, frame, first_id=10**6))

    def quote(self, frame, market=None):
        return np.log(predict(self.model, sales_of(self.model.spec, frame).items, market).unrounded)

    def score(self, frame, market=None):
        return score(frame.price.to_numpy(), np.exp(self.quote(frame, market)))


@pytest.fixture(scope="module")
def first_trained(tmp_path_factory):
    @cache
    def of(shape):
        dealer = Dealer(tmp_path_factory.mktemp(shape))
        assert dealer.learn(SHAPES[shape].sales(ROWS)).promoted
        return dealer

    return of


@pytest.fixture
def dealer(shape, first_trained, tmp_path):
    own = Dealer(shutil.copytree(first_trained(shape).folder, tmp_path / "shop"))
    own.model = first_trained(shape).model
    return own


def fresh(shape, rows, seed=1):
    """Sales of the day after the history."""
    frame = SHAPES[shape].sales(8 * rows, seed).tail(rows).reset_index(drop=True)
    return frame.assign(sold_at=TODAY) if "sold_at" in frame else frame


def moves(before, after):
    return np.quantile(np.abs(after - before)[:, 1] / np.ptp(before, axis=1), [0.5, 0.95])


@every_shape
@pytest.mark.parametrize(("added", "most"), [(1, (0.005, 0.02)), (ROWS // 100, (0.015, 0.07))])
def test_a_few_more_sales_barely_move_a_quote(dealer, shape, added, most):
    items = fresh(shape, 500)
    before = dealer.quote(items)
    trained = dealer.learn(SHAPES[shape].sales(added, seed=2))
    assert (trained.refreshed, trained.promoted, trained.card.sales) == (True, True, ROWS + added)
    assert (moves(before, dealer.quote(items)) < most).all()
    assert 0 < trained.moves.median < 0.01


@pytest.mark.parametrize("shape", ["vans"])
def test_a_refresh_learns_a_new_product(dealer):
    new = vans(40, 3).query("make == 'Epsom'").assign(model="Epsom Camper", sold_at=TODAY).eval("price = price * 1.3")
    before = dealer.score(new)
    assert dealer.learn(new).refreshed
    assert dealer.score(new).pinball < 0.7 * before.pinball


@pytest.mark.parametrize("shape", ["vans"])
def test_the_trees_are_fitted_anew_once_the_history_has_grown_or_aged_or_on_request(dealer):
    assert [dealer.learn(vans(120, seed)).refreshed for seed in (4, 5, 6)] == [True, True, False]
    assert not dealer.learn(vans(3, 7).assign(sold_at=str(LAST_DAY + 60))).refreshed
    assert [dealer.train(**options).refreshed for options in ({}, {"full": True}, {"seed": 1})] == [True, False, False]


@pytest.mark.parametrize("shape", ["vans"])
def test_training_names_the_groups_that_it_moves(dealer):
    sales, model = sales_of(dealer.spec, vans(1000, 8)), dealer.model
    corbys = np.unique(group_hashes(sales.items, model.seen.product_key)[sales.items["make"] == "Corby"])
    found = price_moves(1, follow(model), sales, replace(model, jumps=Jumps(corbys, np.log([1.25] * 3))), sales)
    assert (found.median, found.one_in_twenty) == pytest.approx((0, 0.25))
    assert [(group.name, round(group.move, 6)) for group in found.groups] == [("Corby", 0.25)]


@every_shape
def test_a_better_item_is_never_priced_lower_in_any_quantile_or_market(dealer, shape):
    _, group, column, worst_first = SHAPES[shape]
    items, noisy = fresh(shape, 150), fresh(shape, 600, 2)
    items.loc[::5, group], items.loc[1::5, group] = None, "Unheard of"
    noisy["price"] *= np.random.default_rng(0).lognormal(0, 0.5, len(noisy))
    for market in (None, dealer.follow(noisy)):
        steps = np.diff([dealer.quote(items.assign(**{column: value}), market) for value in worst_first], axis=0)
        assert steps.min() > -1e-9
        assert steps.sum(axis=0).mean() > 0.05


@pytest.mark.parametrize("shape", ["vans"])
def test_the_width_follows_a_column_that_keeps_its_order(dealer):
    items = fresh("vans", 4000)
    new, worn = dealer.score(items.query("mileage < 60e3")), dealer.score(items.query("mileage > 160e3"))
    assert worn.width > 1.8 * new.width
    assert (new.coverage, worn.coverage) == pytest.approx((0.8, 0.8), abs=0.06)


def test_the_order_gives_way_where_the_sales_clearly_break_it(tmp_path):
    """Scores of 1 to 5 among scores of 10 to 50, and a mileage of 1 for one that cannot be read."""
    frame, rng = vans(ROWS), np.random.default_rng(0)
    stars = rng.integers(1, 6, ROWS)
    frame = frame.assign(condition=stars * rng.choice([1, 10], ROWS), price=(frame.price * 1.15**stars).round())
    frame.loc[::60, "mileage"] = 1
    (dealer := Dealer(tmp_path)).learn(frame)

    def q50(**fields):
        return dealer.quote(frame.tail(50).assign(**fields))[:, 1].mean()

    assert q50(condition=4) < q50(condition=5) > q50(condition=10) < q50(condition=20)
    assert q50(mileage=1) + 0.2 < q50(mileage=5000) > q50(mileage=50_000)


@pytest.mark.parametrize(("shape", "column"), [("vans", "mileage"), ("flats", "floor_area"), ("watches", "size_mm")])
def test_prices_have_no_step_in_a_number(dealer, shape, column):
    items = fresh(shape, 20).assign(title=None)
    values = np.geomspace(*items[column].quantile([0, 1]), 1500)
    ladder = dealer.quote(items.loc[items.index.repeat(len(values))].assign(**{column: np.tile(values, len(items))}))
    ladder = ladder.reshape(len(items), len(values), 3)
    assert (np.abs(np.diff(ladder, axis=1)) / np.ptp(ladder, axis=2, keepdims=True)[:, 1:]).max() < 0.02


@pytest.mark.parametrize("shape", ["watches"])
def test_added_words_count_for_themselves_and_dilute_no_other(dealer):
    items = fresh("watches", 400)
    boxed = dealer.quote(items.assign(title=items.model + " with box and papers"))[:, 1]
    padded = dealer.quote(items.assign(title=items.model + " with box and papers, a lovely gift, ships in a day"))[:, 1]
    bare = dealer.quote(items.assign(title=items.model + " head only"))[:, 1]
    twice = dealer.quote(items.assign(title=items.model + " with box and papers" * 2))[:, 1]
    assert (boxed > bare).all()
    assert np.abs(twice - boxed).max() < 0.01
    assert np.quantile(np.abs(padded - boxed), 0.95) < 0.02


@pytest.mark.parametrize(("shape", "product"), [("vans", "model"), ("watches", "reference"), ("flats", "district")])
@pytest.mark.parametrize("factor", [2, 0.5])
def test_a_product_that_jumps_is_followed_and_moves_no_other_before_or_after_training(dealer, shape, product, factor):
    items, sold = fresh(shape, 2000), fresh(shape, 8000, 2)
    items = items.assign(sold_at=str(LAST_DAY + 2))
    is_own, before = (items[product] == items[product][0]).to_numpy(), dealer.quote(items)[:, 1]
    burst = sold[sold[product] == items[product][0]].head(60).eval(f"price = price * {factor}")

    def check(market=None):
        moved = dealer.quote(items, market)[:, 1] - before
        assert np.median(moved[is_own]) == pytest.approx(np.log(factor), abs=0.15)
        assert np.abs(np.median(moved[~is_own])) < 0.03
        assert dealer.score(items[~is_own], market).coverage > 0.72

    check(dealer.follow(burst))
    assert dealer.learn(burst).promoted
    check()
    assert dealer.train(full=True).promoted
    check()


@every_shape
def test_a_sale_sent_a_thousand_times_counts_once(dealer, shape):
    items = fresh(shape, 300)
    before, retried = dealer.quote(items), items.iloc[[0] * 1000].eval("price = price * 4")
    np.testing.assert_array_equal(
        dealer.quote(items, dealer.follow(retried)), dealer.quote(items, dealer.follow(retried[:1]))
    )
    trained = dealer.learn(retried)
    assert (trained.promoted, trained.copies) == (True, 999)
    assert moves(before, dealer.quote(items))[1] < 0.03


@pytest.mark.parametrize("shape", ["vans"])
def test_a_collapsed_model_is_not_promoted_whatever_its_trial_scored(dealer, monkeypatch):
    def collapsing(spec, sales, *more):
        learning = learn(spec, sales, *more)
        learning.model.quantiles.centre.splits["step"][0] -= 5
        return learning

    learn = job.learn
    monkeypatch.setattr(job, "learn", collapsing)
    refused = dealer.train(full=True)
    assert (refused.promoted, refused.live_version) == (False, 1)
    assert "misprices the market as a whole" in refused.verdict


def test_a_model_that_loses_to_the_baseline_leans_on_it(tmp_path):
    """In the newest sales, mileage has stopped mattering."""
    frame = vans(1500)
    frame.loc[1270:, "mileage"] = 223e3 - frame.mileage[1270:]
    trained = Dealer(tmp_path).learn(frame)
    scores = trained.card.scores
    assert trained.baseline_share > 0
    assert scores.model.pinball <= 1.001 * scores.baselines["group median"].pinball


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_the_history_is_promoted_once_a_bad_import_that_was_learned_is_undone(tmp_path, share):
    frame, dealer, wrong = vans(1000).sample(frac=1, random_state=0), Dealer(tmp_path), round(1000 * share)
    for part in [frame[:wrong].eval("price = price * 100"), frame[wrong:]][: 1 + (share < 1)]:
        dealer.take(part)
    with dealer.database() as database:
        registry.promote(database, dealer.train().version)
        undo_imports(database, 1)
    assert dealer.learn(frame[:wrong]).promoted
    assert dealer.score(fresh("vans", 500)).coverage > 0.7


def test_a_market_with_no_usable_column_is_refused(tmp_path):
    dealer = Dealer(tmp_path)
    dealer.take(vans(300))
    with dealer.database() as database, pytest.raises(BadInput, match="No column says what was sold"):
        job.train(database, dealer.spec.with_features({}))


@pytest.mark.parametrize("shape", ["vans"])
def test_among_few_makes_a_new_one_may_be_cheaper_or_dearer_than_all(dealer):
    history, items, held = vans(1500), fresh("vans", 1000), []
    for make in MAKES[::2]:
        dealer.model = fit_model(dealer.spec, sales_of(dealer.spec, history[history.make != make])).model
        new = items[items.make == make]
        held.append(dealer.score(new).coverage)
        assert (np.diff(dealer.quote(new)) > np.diff(dealer.quote(new.assign(make=None, model=None)))).all()
    assert min(held) > 0.35
    assert np.mean(held) > 0.6


def test_training_survives_the_newest_sales_all_falling_on_two_days(tmp_path, monkeypatch):
    monkeypatch.setattr("training.rows.MOST_ROWS", 500)
    recent = watch_frame(600, 1).assign(sold_at=["2025-01-02", "2025-01-03"] * 300)
    assert Dealer(tmp_path).learn(pd.concat([watch_frame(300), recent])).promoted
