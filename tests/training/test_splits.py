import numpy as np

from features.values.dates import iso_day
from tests.markets import sales_of, watch_frame, watch_sales, watch_spec
from training.splits import cross_validation, periods


def test_each_period_is_priced_once_by_a_model_of_all_earlier_days():
    sales = watch_sales(600).take(np.random.default_rng(0).permutation(600))
    splits = periods(sales, 4, np.median(sales.days))
    for earlier, held_out in splits:
        assert set(earlier.ids) == set(sales.ids[sales.days < held_out.days.min()])
        assert 65 <= len(held_out) <= 85
    assert len(splits) == 4
    assert sorted(np.concatenate([splits[0].earlier.ids, *(each.held_out.ids for each in splits)])) == sorted(sales.ids)


def test_periods_start_on_the_first_day_and_never_split_a_day():
    sales, first = watch_sales(600), float(np.datetime64("2024-12-01").astype(int))
    wanted = [{day} for day in np.unique(sales.days) if day >= first]
    assert [set(each.held_out.days) for each in periods(sales, 100, first)] == wanted


def test_one_busy_day_does_not_swallow_the_periods_after_it():
    frame = watch_frame(600)
    frame.loc[200:560, "sold_at"] = "2024-06-01"
    sales = sales_of(watch_spec(), frame)
    splits = periods(sales, 3, np.median(sales.days))
    assert len(splits) == 3
    assert set(map(iso_day, splits[0].held_out.days)) == {"2024-06-01"}


def test_folds_price_each_sale_once_without_learning_from_it():
    sales = watch_sales(103)
    splits = cross_validation(sales, 5, np.random.default_rng(0))
    assert sorted(np.concatenate([each.held_out.ids for each in splits])) == sorted(sales.ids)
    assert all(sorted([*each.earlier.ids, *each.held_out.ids]) == sorted(sales.ids) for each in splits)
