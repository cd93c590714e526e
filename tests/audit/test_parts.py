import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.association import Variable, explained, near_copies
from audit.importance import Shuffler, shuffled_items
from audit.significance import difference, holm
from audit.study import with_shadows
from audit.suggestions import candidates
from audit.variants import without_columns, without_features
from features.kinds.group import Group
from features.kinds.number import Ratio
from features.spec import Spec
from tests.markets import watch_sales, watch_spec
from training.splits import successive_hold_outs

SPEC, SALES = watch_spec(), watch_sales(400)


def test_intervals_hold_their_level_when_seeds_and_neighbours_err_together():
    rng = np.random.default_rng(0)
    misses = 0
    for _ in range(400):
        paired = rng.normal(size=(4, 300)) + rng.normal(size=60).repeat(5) + rng.normal(0, 0.1, (4, 1))
        low, high = difference(paired).interval()
        misses += not low < 0 < high
    assert 0.02 < misses / 400 < 0.075


def test_holm_raises_each_p_value_by_the_number_not_yet_rejected():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_near_copies_are_grouped_but_nested_labels_and_ids_are_not():
    rng = np.random.default_rng(0)
    size, model = rng.normal(size=1000), rng.integers(60, size=1000)
    numbers = {"mm": size, "inches": np.where(model < 3, np.nan, -size), "same": size * 0, "empty": size * np.nan}
    labels = {"model": model, "code": rng.permutation(60)[model], "brand": model // 15}
    labels |= {"id": rng.permutation(1000), "url": rng.permutation(1000)}
    variables = {name: Variable(values, name in labels) for name, values in (numbers | labels).items()}
    groups = near_copies([*variables, "title"], variables)
    assert [group for group in groups if len(group) > 1] == [("mm", "inches"), ("model", "code")]
    assert ("title",) in groups


def test_the_univariate_screen_gives_an_id_no_credit():
    rng = np.random.default_rng(0)
    size, ids = rng.normal(size=2000), rng.integers(1500, size=2000)
    prices = size + rng.normal(size=2000)
    for values, is_label, wanted in ((size, False, 0.5), (ids, True, 0)):
        known, new = Variable(values[:1000], is_label), Variable(values[1000:], is_label)
        assert explained(known, prices[:1000], new, prices[1000:]) == pytest.approx(wanted, abs=0.06)


@pytest.mark.parametrize("column", ["brand", "model", "reference"])
def test_shuffling_a_nested_column_makes_no_new_kind_of_item(column):
    def kinds(items):
        return sorted(zip(items["brand"], items["model"], items["reference"], strict=True))

    shuffled = shuffled_items(SPEC, SALES.items, (column,), np.random.default_rng(0))
    assert kinds(shuffled) == kinds(SALES.items)
    assert (shuffled[column] != SALES.items[column]).mean() > 0.5
    assert (shuffled["title"] == SALES.items["title"]).all()


def test_a_price_feature_that_is_the_same_for_every_item_has_no_importance(model):
    sales, name = watch_sales(800, seed=1), "reference_median_sold"
    matrix, lookup, *_ = model.frozen(sales.items)
    matrix[:, model.state.slices[name]] = np.median(sales.prices)
    shuffler = Shuffler(model, 2, np.random.default_rng(0))
    constant, estimate = np.abs(shuffler.features([(name,), ("estimate",)], matrix, lookup, np.log(sales.prices)))
    assert constant.mean() < 0.01 * estimate.mean()


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.sets(st.sampled_from(SPEC.inputs)))
def test_a_dropped_column_is_read_by_nothing_and_the_others_still_are(gone):
    more = {"pair": Group(by=("brand", "condition")), "each": Ratio(of="pair", to="size_mm")}
    assert set(without_columns(SPEC.with_features(SPEC.features | more), gone).inputs) == set(SPEC.inputs) - gone


def test_a_dropped_feature_takes_its_readers_but_not_its_column():
    more = {"median": Group(by="brand"), "a": Ratio(of="median", to="size_mm"), "b": Ratio(of="size_mm", to="size_mm")}
    spec = SPEC.with_features(SPEC.features | more)
    assert spec.features.keys() - without_features(spec, ["median", "size_mm"]).features.keys() == {
        "median",
        "a",
        "size_mm",
    }


def test_dated_folds_are_judged_on_later_sales_and_none_twice():
    pairs = successive_hold_outs(SPEC, SALES, 4, 0)
    assert all(earlier.days.max() < later.days.min() for earlier, later in pairs)
    judged = np.concatenate([later.ids for _, later in pairs])
    assert len(set(judged)) == len(judged)


def test_shadows_come_after_the_real_features_and_replace_none():
    spec = SPEC.with_features(SPEC.features | {"shadow 0": Group(by="brand")})
    shadowed, _ = with_shadows(spec, SALES, 0)
    assert list(shadowed.features)[:-6] == list(spec.features)
    assert shadowed.inputs[:-6] == spec.inputs


def test_candidates_are_new_and_valid():
    offered = candidates(SPEC, SALES, list(SPEC.inputs))
    assert "market_30_days" in offered
    assert "brand_condition_mean_sold" not in offered  # it would cost the condition its order
    free = SPEC.to_dict()
    free["columns"]["condition"]["effect"] = "any"
    assert "brand_condition_mean_sold" in candidates(Spec.from_dict(free), SALES, list(SPEC.inputs))
    assert "brand_model_mean_sold" not in offered
    assert not candidates(SPEC.with_features(SPEC.features | offered), SALES, list(SPEC.inputs))
