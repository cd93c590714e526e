import zipfile

import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from features.items import Items
from features.spec import Spec
from features.values.readers import ItemReader
from ingest import item_file
from ingest.files.source import Source
from ingest.item_file import read_items
from ingest.predicting import predict_file
from pricing.predictor import predict
from service.live import current
from store.registry import add_model, promote
from tests.markets import watch_frame
from tests.shops import Shop

QUANTILES = ["q10", "q50", "q90"]
FRAME = watch_frame(50, seed=3).drop(columns="price")


@pytest.fixture(scope="module")
def live(model, tmp_path_factory):
    with Shop(tmp_path_factory.mktemp("live")).database() as database:
        promote(database, add_model(database, model))
        return current(database)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def as_served(live, frame):
    spec = live.model.spec
    rows = map(ItemReader(spec).read, frame.to_dict("records"))
    return predict(live.model, Items.from_rows(spec.readable, list(rows)), live.market).ranges


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_read_in_parts_gets_exactly_the_ranges_that_its_items_get_as_json(live, shop, monkeypatch, suffix):
    monkeypatch.setattr(item_file, "PART", 7)
    days = pd.to_datetime(FRAME.sold_at).dt.strftime("%d/%m/%Y")  # the first part alone would be ambiguous
    source = shop.save(FRAME.assign(sold_at=days, stock="007").to_csv(index=False, sep=";", decimal=","))
    target = shop.folder / f"out{suffix}"
    predict_file(live.market, Source(source), target)
    priced = pd.read_csv(target, dtype=str, sep=";") if suffix == ".csv" else pd.read_parquet(target)
    assert list(priced) == [*FRAME, "stock", *QUANTILES, "not_priced", "cautions", "matched"]
    assert (priced.stock == "007").all()
    np.testing.assert_array_equal(
        priced[QUANTILES].map(lambda cell: float(str(cell).replace(",", "."))), as_served(live, FRAME)
    )


def test_a_row_that_cannot_be_priced_stays_in_place_with_its_reason(live, shop):
    source, warnings = shop.save("brand,size_mm,q50\nHale,40,1\nHale,large,2\n,small,5\n,,3\nGalt,,4\n"), []
    count = predict_file(live.market, Source(source, warn=warnings.append), shop.folder / "out.csv")
    priced = pd.read_csv(shop.folder / "out.csv")
    assert (count.priced, count.not_priced) == (3, 2)
    assert priced.q50.isna().tolist() == [False, False, True, True, False]
    assert priced["q50 2"].tolist() == [1, 2, 5, 3, 4]
    assert priced.cautions[1].startswith('size_mm "large" is not a number. It was left out.')
    assert priced.not_priced[2] == 'size_mm "small" is not a number.'
    assert any('no column "model" or "reference" or "condition"' in warning for warning in warnings)
    assert read_items(source, live.model.spec)["brand"].tolist() == ["Hale", "Galt"]


def test_text_does_not_become_a_formula(live, shop):
    source = shop.save("brand,=head,change\n=1+1,@SUM(A1),-5.5\n{=1},+cmd|x,-2+3\n")
    predict_file(live.market, Source(source), shop.folder / "out.csv")
    cells = pd.read_csv(shop.folder / "out.csv", header=None).iloc[:, :3].to_numpy().tolist()
    assert cells == [["brand", "'=head", "change"], ["'=1+1", "'@SUM(A1)", "-5.5"], ["{=1}", "'+cmd|x", "'-2+3"]]
    predict_file(live.market, Source(source), shop.folder / "out.xlsx")
    with zipfile.ZipFile(shop.folder / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f" not in sheet


def test_neither_the_input_nor_an_earlier_output_is_harmed_by_a_failure(live, shop):
    source, target = shop.save(FRAME.assign(stock="x" * 40_000).head(2)), shop.save("earlier", "out.xlsx")
    with pytest.raises(BadInput, match="replace the input"):
        predict_file(live.market, Source(source), source)
    with pytest.raises(BadInput, match="32,767"):
        predict_file(live.market, Source(source), target)
    assert target.read_text() == "earlier"
    assert sorted(shop.folder.iterdir()) == [target, source]


def test_a_file_with_none_of_the_models_columns_is_refused(live, shop):
    with pytest.raises(BadInput, match="none of the model's columns"):
        predict_file(live.market, Source(shop.save("a,b\n1,2\n")), shop.folder / "out.csv")


def test_the_edited_spec_settles_dates_that_the_model_leaves_ambiguous(live, shop):
    columns = live.model.spec.columns | {"sold_at": {"type": "date"}}
    spec, source = (
        Spec.from_dict(live.model.spec.to_dict() | {"columns": columns}),
        shop.save("brand,sold_at\nHale,02/01/1970\n"),
    )
    with pytest.raises(BadInput, match="ambiguous"):
        item_file.ItemFile(Source(source), spec)
    edited = Spec.from_dict(spec.to_dict() | {"columns": columns | {"sold_at": {"type": "date", "order": "mdy"}}})
    [rows] = item_file.ItemFile(Source(source), spec, edited=lambda: edited)
    assert rows.items["sold_at"].tolist() == [31]
