import numpy as np
import pytest

from tests.markets import sales_of, watch_frame, watch_spec
from training.copies import without_copies

SPEC, FRAME = watch_spec(dated=False), watch_frame(400, dated=False)
ALIKE = FRAME.assign(size_mm=40.0, title="watch", reference="R", price=FRAME.price.round(-3) + 1000)


def kept(frame):
    return len(without_copies(sales_of(SPEC, frame)))


def copied(frame):
    return frame.loc[frame.index.repeat(np.random.default_rng(3).integers(1, 7, len(frame)))]


def test_copies_count_once_in_any_order():
    assert kept(copied(FRAME).sample(frac=1, random_state=0)) == len(FRAME)


def test_among_like_items_copies_show_by_following_each_other():
    assert kept(copied(ALIKE)) == pytest.approx(len(ALIKE), rel=0.02)


@pytest.mark.parametrize(
    "frame",
    [ALIKE, ALIKE.sort_values(["model", "condition", "price"]), ALIKE.assign(price=20), FRAME.iloc[[0, 1] * 200]],
)
def test_equal_sales_that_chance_or_a_fixed_price_explains_all_count(frame):
    assert kept(frame) == len(frame)
