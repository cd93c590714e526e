import numpy as np
import pandas as pd
import pytest

from features.items import Items
from features.values.readers import ItemReader
from pricing.cautions import told
from pricing.comparables import find_comparables
from pricing.evidence import evidence
from pricing.market import follow
from pricing.predictor import predict
from pricing.suggestions import suggest
from store.sales import load_sales
from tests.markets import watch_frame
from tests.shops import Shop
from training.learning import learn

ROWS = 1500


def learned(folder, frame):
    shop = Shop(folder)
    shop.take(frame)
    with shop.database() as database:
        return learn(shop.spec, load_sales(database, shop.spec)).model


def asked(model, /, **item):
    priced = predict(model, Items.from_rows(model.spec.fields, [[item.get(name) for name in model.spec.fields]]))
    return evidence(model, priced)[0], find_comparables(model.comparables, priced, 5)[0]


def test_evidence_is_the_product_within_its_parents_and_never_the_seller(tmp_path):
    rng = np.random.default_rng(0)
    model, trim = rng.integers(40, size=ROWS), rng.integers(3, size=ROWS)
    frame = pd.DataFrame({"make": [f"Make {m // 8}" for m in model], "model": [f"M{m}" for m in model]})
    frame["trim"] = ["Base" if t == 0 else f"T{t}-{m}" for m, t in zip(model, trim, strict=True)]
    frame["seller"] = [f"S{m}-{n}" for m, n in zip(model, rng.integers(4, size=ROWS), strict=True)]
    frame["price"] = np.exp(8 + model / 20 + trim / 10 + rng.normal(0, 0.1, ROWS)).round()
    fitted = learned(tmp_path, frame)
    grounds, like = asked(fitted, make="Make 0", model="M3", trim="Base", seller="S3-0")
    assert grounds["group"] == {"make": "Make 0", "model": "M3", "trim": "Base"}
    assert {(sale["item"]["model"], sale["item"]["trim"]) for sale in like} == {("M3", "Base")}
    assert asked(fitted, make="Ferrous", model="F9", trim="Base")[0]["group"] == {}


def test_a_title_that_many_sales_share_is_a_product_and_any_other_is_not_shown(tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.integers(300, size=ROWS)
    titles = [
        f"Maker electric guitar {k % 20}" if k < 200 else f"Maker guitar of Ana {row}" for row, k in enumerate(kind)
    ]
    fitted = learned(
        tmp_path, pd.DataFrame({"title": titles, "price": np.exp(6 + kind % 20 / 10 + rng.normal(0, 0.1, ROWS))})
    )
    grounds, like = asked(fitted, title="maker electric guitar 7")
    assert grounds["sales"] == titles.count("Maker electric guitar 7")
    assert {sale["item"]["title"] for sale in like} == {"Maker electric guitar 7"}
    assert b"Ana" not in fitted.comparables.shown_json.tobytes()


@pytest.mark.parametrize("columns", [["size_mm"], ["title"], ["condition"], ["brand", "query"]])
def test_a_market_with_one_kind_of_column_matches_and_suggests(tmp_path, columns):
    frame = watch_frame(200, dated=False).assign(query=lambda frame: frame.model)
    fitted = learned(tmp_path, frame[[*columns, "price"]])
    market = follow(fitted)
    rows = [ItemReader(fitted.spec).read({"query": text}) for text in ("Ga Diver good 41 mm", "?")]
    priced = predict(fitted, Items.from_rows(fitted.spec.readable, rows), market)
    assert told(fitted, priced).cautions[1][0]["code"] == "not_recognised"
    assert np.isfinite(priced.ranges).all()
    assert all(each["sales"] for each in suggest(fitted.comparables, market, None, "ga", {}, 3))
