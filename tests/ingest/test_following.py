"""What the user has not edited in the spec follows the history, and their edits stand."""

import re

import numpy as np
import pytest

from ingest.inference.following import changes, following_history
from ingest.spec_file import amend_spec
from tests.markets import watch_frame
from tests.orders import FAMILY, GIVEN
from tests.shops import Shop

FRAME = watch_frame(1500).drop(columns="title")
FEW = FRAME.drop_duplicates("reference").head(60)
REST = FRAME.drop(FEW.index)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def follow(shop):
    """As a training does."""
    before = shop.spec
    with shop.database() as database:
        after = following_history(before, database)
    amend_spec(shop.spec_path, before, after)
    assert (shop.spec, list(shop.spec.features)) == (after, list(after.features))
    return changes(before, after)


def test_a_small_first_file_ends_with_the_spec_that_the_whole_history_would_give(shop, tmp_path):
    shop.take(FEW)
    assert "reference" not in shop.spec.fields
    shop.take(REST)
    assert "reference is now read, as a category" in follow(shop)
    whole = Shop(tmp_path / "whole")
    whole.take(FRAME)
    assert (shop.spec.columns, shop.spec.features) == (whole.spec.columns, whole.spec.features)
    assert all("reference" in sale.values for sale in shop.sales)
    assert follow(shop) == []


def test_files_of_one_import_share_what_any_of_them_shows(shop):
    few, rest = (part.rename(columns={"reference": "qx"}) for part in (FEW, REST))
    shop.take_files(shop.save(few, "a.csv"), shop.save(rest, "b.csv"))
    assert all("qx" in sale.values for sale in shop.sales)


def test_a_column_that_was_empty_or_absent_is_stored_once_a_file_has_it(shop):
    shop.take(FEW.assign(size_mm=None).drop(columns="condition"))
    assert {"size_mm is now read, as a number", "condition is now read, as a grade"} <= {*shop.take(REST).spec_changes}
    assert {"size_mm", "condition"} <= {*shop.spec.inputs}


def test_edits_deletions_and_comments_stand(shop):
    shop.take(FEW.assign(shelf=np.arange(60) % 7))
    shop.edit_spec('size_mm = { type = "number"', 'size_mm = { effect = "increasing", type = "number"')
    shop.edit_spec('model = { type = "category"', '# mine\nmodel = { note = "ours", type = "category"')
    text = re.sub(r"(?m)^(shelf|brand_spread|estimate) = \{ kind.*\n", "", shop.spec_path.read_text())
    text = re.sub(r"(?m)^.*premium = true.*\n", "", text)
    shop.spec_path.write_text(text + 'own = { kind = "group", by = "condition" }  # keep\n')
    edited = shop.spec
    shop.take(REST.assign(shelf=1))
    follow(shop)
    assert [shop.spec.columns[name] for name in ("size_mm", "model")] == [
        edited.columns[n] for n in ("size_mm", "model")
    ]
    assert {"own", "reference_median_sold"} <= shop.spec.features.keys()
    assert not {"shelf", "brand_spread", "estimate"} & shop.spec.features.keys()
    assert ("# mine" in shop.spec_path.read_text(), "# keep" in shop.spec_path.read_text()) == (True, True)


def test_a_spec_without_checksums_stays_but_stops_showing_customers(shop):
    rng = np.random.default_rng(5)
    frame = FRAME.assign(qb=[f"{rng.choice(GIVEN)} {rng.choice(FAMILY)}" for _ in range(len(FRAME))])
    columns = 'brand = { type = "category", show = true }\nqb = { type = "category", show = true }\n'
    shop.spec_path.write_text(f'price = "price"\n[columns]\nprice = {{ type = "number" }}\n{columns}')
    shop.take(frame)
    assert follow(shop) == ["qb is no longer shown in comparables"]
    shop.edit_spec('qb = { type = "category"', 'qb = { show = true, type = "category"')
    assert follow(shop) == []
