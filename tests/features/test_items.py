import pickle

import numpy as np
import pytest

from features.groups import groups_of, hashes_by_key
from tests.markets import watch_sales

ITEMS = watch_sales(20).items


@pytest.mark.parametrize(
    "array",
    [
        ITEMS["size_mm"],
        ITEMS.hashes("brand"),
        ITEMS.take(np.arange(5))["brand"],
        hashes_by_key(ITEMS, (("brand",), ("brand", "model"))),
        groups_of(ITEMS, ("brand",)).of_item,
        pickle.loads(pickle.dumps(ITEMS))["size_mm"],
    ],
)
def test_nothing_that_items_hand_out_can_be_written_to(array):
    with pytest.raises(ValueError, match="read-only"):
        array[0] = array[1]


def test_a_column_cannot_be_swapped_in_place():
    with pytest.raises(TypeError):
        ITEMS.columns["brand"] = ITEMS["model"]


def test_changed_items_share_nothing_stale_with_the_original():
    before = groups_of(ITEMS, ("brand", "model")).hashes
    blanked = ITEMS.leaving_out([("brand", np.ones(20, bool))])
    assert groups_of(blanked, ("brand", "model")).hashes.tolist() == [0]
    assert groups_of(ITEMS, ("brand", "model")).hashes is before
