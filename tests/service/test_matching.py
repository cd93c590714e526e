"""Free text, suggestions and evidence over HTTP."""

import pytest

from tests.markets import watch_frame
from tests.servers import quantiles, refusal, until

FRAME = watch_frame(1200)
FIELDS = {"brand": "Galt", "model": "Ga Diver", "reference": "R6000", "condition": "Good", "size_mm": 41}


def ask(server, **item):
    return server.http.post("/v1/predict", json=item).raise_for_status().json()


def suggested(server, **params):
    return server.http.get("/v1/suggest", params=params).raise_for_status().json()["values"]


def test_a_query_gets_the_range_of_its_fields_and_says_what_was_understood(server):
    answer, clean = ask(server, query="41mm good r-6000"), ask(server, **FIELDS)
    assert (quantiles(answer), answer["matched"], clean["matched"]) == (quantiles(clean), FIELDS, {})
    assert quantiles(ask(server, **FIELDS, title="Galt Ga Diver R6000")) == quantiles(clean)
    assert "longer than 300" in refusal(server.http.post("/v1/predict", json={"query": "x" * 301}), 422)["detail"]


def test_nonsense_gets_the_range_of_an_item_about_which_nothing_is_known(server):
    answers = [ask(server, query="banana"), ask(server, title="?!"), ask(server, brand="Xyzzy")]
    assert [answer["cautions"][0]["code"] for answer in answers] == ["not_recognised"] * 3
    assert quantiles(answers[0]) == quantiles(answers[1])
    assert answers[2]["q10"] < answers[0]["q10"] < answers[0]["q90"] < answers[2]["q90"]  # a brand beyond the few known
    assert 0.7 < FRAME.price.between(answers[0]["q10"], answers[0]["q90"]).mean() < 0.95


def test_text_that_fits_several_items_gets_a_range_over_them_all(server):
    day = FRAME.sold_at.max()  # later, every range widens in proportion to its own width
    answer = ask(server, query="diver", sold_at=day)
    items = answer["cautions"][0]["items"]
    ranges = [quantiles(ask(server, **item, sold_at=day)) for item in items]
    low, high = min(each[0] for each in ranges), max(each[2] for each in ranges)
    assert (len(items), 0.95 * low < answer["q10"] <= low, high <= answer["q90"] < 1.05 * high) == (6, True, True)


def test_an_unknown_label_comes_with_the_nearest_of_its_brand(server):
    caution = ask(server, brand="Galt", reference="R6009")["cautions"][0]
    assert (caution["code"], caution["field"], caution["nearest"][0][:4]) == ("unknown_label", "reference", "R600")


def test_a_field_is_completed_within_those_chosen(server):
    counts = FRAME[FRAME.brand == "Galt"].model.value_counts()
    values = suggested(server, field="model", brand="GALT.")
    assert {each["value"]: each["sales"] for each in values} == counts.to_dict()
    assert [each["value"] for each in suggested(server, field="model", q="pil", brand="Galt")] == ["Ga Pilot"]
    assert suggested(server, field="model", q="pil", brand="Nobody") == []
    assert "may be shown" in refusal(server.http.get("/v1/suggest?field=title"), 422)["detail"]


@pytest.mark.parametrize("typed", ["galt div 6001", "R6001 good", "dvier galt 6001"])
def test_whole_items_are_completed_from_text(server, typed):
    first = suggested(server, q=typed)[0]
    assert first["item"] == {"brand": "Galt", "model": "Ga Diver", "reference": "R6001"}
    assert (first["value"], first["sales"]) == ("Galt Ga Diver R6001", (FRAME.reference == "R6001").sum())


def test_a_reported_sale_is_matched_like_an_item_and_leaves_when_withdrawn(shop):
    before = ask(shop, reference="R7203")
    sales = [{"query": "hale r-7203", "sale_id": "q1"}, {"brand": "Hael", "reference": "ZZ 9", "sale_id": "q2"}]
    shop.http.post("/v1/sales", json={"sales": [sale | {"price": before["q50"]} for sale in sales]}).raise_for_status()
    until(lambda: ask(shop, reference="R7203")["evidence"]["sales"] == before["evidence"]["sales"] + 1)
    assert suggested(shop, field="reference", q="zz", brand="Hale") == [{"value": "ZZ 9", "sales": 1}]
    like = shop.http.post("/v1/predict?comparables=1", json={"brand": "Hale", "reference": "ZZ 9"}).json()
    assert like["comparables"][0]["sale_id"] == "q2"
    for sale in sales:
        shop.http.delete(f"/v1/sales/{sale['sale_id']}")
    until(lambda: suggested(shop, field="reference", q="zz") == [])


def test_mended_values_are_counted_and_are_no_drift_and_queries_replay(shop):
    items = FRAME.drop(columns=["price", "sold_at"]).sample(300, random_state=0).replace({"Calder": "Cadler"})
    report = shop.http.post("/v1/skew", json={"items": items.to_dict("records")}).json()
    brand = next(column for column in report["columns"] if column["name"] == "brand")
    assert (brand["status"], brand["mended"]) == ("ok", (items.brand == "Cadler").sum())
    shop.http.post("/v1/predict/batch", json={"items": [{"query": f"{each} good"} for each in items.reference]})
    until(lambda: shop.http.get("/v1/skew?last=300").json()["rows"] == 300)
    assert shop.http.get("/v1/skew?last=300").json()["replay"] | {"features": {}} == {
        "checked": 300,
        "mismatched": 0,
        "features": {},
        "ranges": 0,
    }
