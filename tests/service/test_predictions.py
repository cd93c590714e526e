import csv
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_calamine import CalamineWorkbook

from pricing.predictor import predict
from tests.markets import watch_frame, watch_sales
from tests.servers import quantiles, refusal, until, watch_records


def test_an_item_gets_the_predictors_numbers_alone_in_a_crowd_in_a_batch_and_from_a_file(server, model):
    expected = predict(model, watch_sales(1100, seed=2).items).ranges.tolist()
    items = watch_records(1100, seed=2, without=["price"])
    batch = server.http.post("/v1/predict/batch", json={"items": items}).json()["predictions"]
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(lambda item: server.http.post("/v1/predict", json=item).json(), items[:60]))
    upload = watch_frame(1100, seed=2).to_csv(index=False)
    priced = server.http.post("/v1/predict/file", params={"name": "stock.csv"}, content=upload)

    assert [quantiles(answer) for answer in batch] == expected
    assert [quantiles(answer) for answer in alone] == expected[:60]
    assert [list(map(float, quantiles(row))) for row in csv.DictReader(priced.text.splitlines())] == expected
    assert len({answer["prediction_id"] for answer in batch + alone}) == 1160


def test_details_are_added_to_the_same_answer(server, item):
    plain = server.http.post("/v1/predict", json=item).json()
    full = server.http.post("/v1/predict?comparables=3&explain=true", json=item).json()
    [in_batch] = server.http.post("/v1/predict/batch?comparables=3&explain=true", json={"items": [item]}).json()[
        "predictions"
    ]
    assert list(plain) == [
        "q10",
        "q50",
        "q90",
        "prediction_id",
        "model_version",
        "matched",
        "evidence",
        "cautions",
        "warnings",
    ]
    assert in_batch | {"prediction_id": ""} == full | {"prediction_id": ""}
    assert (quantiles(full), len(full["comparables"])) == (quantiles(plain), 3)
    why = full["explanation"]
    assert why["base"] * math.prod(e["factor"] for e in why["effects"]) * why["market"] == pytest.approx(full["q50"])


def test_priced_items_reach_the_skew_report(server):
    server.http.post("/v1/predict/batch", json={"items": watch_records(150, seed=3, without=["price"])})
    report = until(lambda: (found := server.http.get("/v1/skew?last=150").json())["rows"] == 150 and found)
    assert report["replay"]["checked"] == 150
    assert report["replay"]["mismatched"] == 0


@pytest.mark.parametrize(
    ("body", "field", "says"),
    [
        ({"brnad": "Aster"}, "brnad", 'Did you mean "brand"?'),
        ({"size_mm": "large"}, "size_mm", "large"),
        ({"brand": {"name": "Aster"}}, "brand", "brand"),
        ({"title": "x" * 32_001}, "title", "32,000"),
        ({"brand": None}, None, "no usable field"),
    ],
)
@pytest.mark.parametrize("query", ["", "?explain=true"])
def test_a_bad_item_is_refused_by_field(server, body, field, says, query):
    problem = refusal(server.http.post(f"/v1/predict{query}", json=body), 422)
    assert problem.get("field") == field
    assert says in problem["detail"]


def test_a_bad_item_in_a_batch_is_named_by_its_place(server, item):
    problem = refusal(server.http.post("/v1/predict/batch", json={"items": [item, {"size_mm": "large"}]}), 422)
    assert problem["field"] == "items[1].size_mm"


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
@pytest.mark.parametrize(
    ("path", "shape"),
    [("predict", "%s"), ("predict/batch", '{"items":[%s]}'), ("skew", '{"items":[%s]}'), ("sales", '{"sales":[%s]}')],
)
def test_a_number_that_is_not_finite_is_a_422(server, path, shape, number):
    reply = server.http.post(f"/v1/{path}", content=shape % f'{{"size_mm": {number}, "price": 1}}')
    assert "not valid JSON" in refusal(reply, 422)["detail"]


@pytest.mark.parametrize("content", [b"", b'{"brand": "As', b"\xff\xfe", b'{"brand": "\\ud800"}', b"[]", b"7"])
def test_a_body_that_is_no_json_object_is_refused(server, content):
    for path in ("/v1/predict", "/v1/predict/batch"):
        assert "JSON" in refusal(server.http.post(path, content=content), 422)["detail"]


@pytest.mark.parametrize("body", [{}, {"items": []}, {"items": {}}, {"items": [7]}, {"items": [{}], "explain": True}])
def test_a_batch_of_another_shape_is_refused(server, body):
    assert refusal(server.http.post("/v1/predict/batch", json=body), 422)["field"].startswith("items")


@pytest.mark.parametrize("query", ["comparables=21", "comparables=nan", "comparable=5", "explain=perhaps"])
def test_a_bad_query_is_refused_by_name(server, item, query):
    assert refusal(server.http.post(f"/v1/predict?{query}", json=item), 422)["field"] == query.partition("=")[0]


def test_wrong_routes_and_methods_get_problem_documents(server):
    refusal(server.http.get("/v1/prices"), 404)
    reply = server.http.get("/v1/predict")
    refusal(reply, 405)
    assert reply.headers["Allow"] == "POST"
    assert {"GET", "POST"} <= set(server.http.put("/v1/skew").headers["Allow"].split(", "))


def test_an_uploads_name_chooses_its_format_and_nothing_else(server):
    sheet = io.BytesIO()
    watch_frame(5, seed=4).to_excel(sheet, index=False, engine="xlsxwriter")
    reply = server.http.post("/v1/predict/file", params={"name": '../"a\r\nb.XLSX'}, content=sheet.getvalue())
    assert reply.headers["Content-Disposition"] == 'attachment; filename="priced.xlsx"'
    header, *rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(reply.content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[header.index("q50")] > 0 for row in rows] == [True] * 5

    assert refusal(server.http.post("/v1/predict/file?name=stock.exe", content=b"x"), 422)["field"] == "name"
    damaged = refusal(server.http.post("/v1/predict/file?name=a.xlsx", content=sheet.getvalue()[:500]), 422)
    assert "goingrate-" not in json.dumps(damaged)


def test_an_upload_says_what_was_not_priced(server):
    reply = server.http.post("/v1/predict/file?name=a.csv", content="brand,size_mm\nAster,40\nBorel,weit\n,größer\n")
    summary = json.loads(reply.headers["X-Priced"])
    assert (summary["rows"], summary["priced"], summary["not_priced"]) == (3, 2, 1)
    assert summary["cautions"]["size_mm cannot be read"] == 1
    assert "größer" in summary["first_problem"]
    assert any("condition" in warning for warning in summary["warnings"])
