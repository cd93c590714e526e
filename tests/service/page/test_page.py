import csv
import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from features.spec import Spec
from store.database import open_database
from store.registry import add_model, promote
from tests.markets import sales_of, watch_frame, watch_spec
from tests.servers import KEYS, READ_KEY, serving, until
from training.learning import learn

pytestmark = pytest.mark.slow

MARKUP = ["<script>", "<a href='/x'>y</a>", "<b>B</b> &lt; %{x}"]
NAMES = dict(zip(["Aster", "Borel", "Calder"], MARKUP, strict=True))
ITEM = {"brand": "<script>", "model": "As Diver", "reference": "R0001", "size_mm": 40.5}
DRAWN = "() => [...document.querySelectorAll('.chart')].every((chart) => chart.querySelector('.trace'))"


def market(rows, seed=0, dated=True):
    return watch_frame(rows, seed, dated).replace({"brand": NAMES})


def records(frame):
    return json.loads(frame.to_json(orient="records"))


@contextmanager
def trained_server(folder, spec, **settings):
    url = f"sqlite:///{folder / 'goingrate.db'}"
    sales = sales_of(spec, market(500, dated=bool(spec.date)), first_id=-500)  # so that every stored sale is news
    with open_database(url) as database:
        promote(database, add_model(database, learn(spec, sales).model, "<i>First</i>"))
    with serving(url, **settings) as server:
        yield server


@pytest.fixture(scope="module")
def busy(browser, tmp_path_factory):
    """In euros with decimal commas. It has priced items, nearly all of one brand, and heard of sales since."""
    spec = watch_spec().to_dict() | {"currency": "EUR"}
    spec["columns"]["size_mm"]["decimal"] = ","
    with trained_server(tmp_path_factory.mktemp("busy"), Spec.from_dict(spec)) as server:
        items = market(1200, seed=1).query("brand == '<script>'").drop(columns=["price", "sold_at"])
        server.http.post("/v1/predict/batch", json={"items": records(items)}).raise_for_status()
        sales = market(120, seed=2).assign(sold_at=["2025-01-02", "2025-01-03"] * 60)
        server.http.post("/v1/sales", json={"sales": records(sales)}).raise_for_status()
        until(lambda: (report := server.http.get("/v1/skew").json())["rows"] and report["outcomes"]["sales"])
        yield server


@pytest.fixture(scope="module")
def locked(browser, tmp_path_factory):
    """With keys, without dates, and with nothing reported since training."""
    with trained_server(tmp_path_factory.mktemp("locked"), watch_spec(dated=False), **KEYS) as server:
        yield server


def field(page, label):
    return page.locator("form").get_by_label(re.compile(f"^{label}"))


def section(page, title):
    found = page.locator("section", has=page.get_by_role("heading", name=title))
    found.wait_for()
    page.wait_for_function(DRAWN)
    return found


def labels(chart):
    return chart.locator(".ytick text").all_text_contents()


def price(page, item):
    for name, value in item.items():
        field(page, name.replace("_", " ").capitalize()).fill(str(value))
    page.get_by_role("button", name="Get the range").click()


def upload(page, name, text):
    page.get_by_label("Spreadsheet").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def unlock(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_an_item_gets_the_services_range_with_its_sales_effects_and_warnings(page, busy):
    page.goto(busy.url)
    price(page, ITEM)
    answer = busy.http.post("/v1/predict?comparables=6&explain=true", json=ITEM).json()
    expect(page.locator(".range dd")).to_have_text([f"€{answer[q]:,.0f}" for q in ("q10", "q50", "q90")])
    expect(page.locator(".caution li")).to_have_text(answer["warnings"])
    sold = section(page, "Similar sales").locator("td b")
    expect(sold).to_have_text([f"€{sale['price']:,.0f}" for sale in answer["comparables"]])
    expect(page.locator(".scatterlayer .point")).to_have_count(6)
    effects = section(page, "What moves the price")
    assert {"Brand: <script>", "Size mm: 40.5", "Recent market"} < set(labels(effects))
    factors = [effect["factor"] for effect in answer["explanation"]["effects"]] + [answer["explanation"]["market"]]
    shown = [float(text.rstrip("%")) for text in effects.locator(".annotation-text").all_text_contents()]
    assert shown == pytest.approx([100 * (factor - 1) for factor in factors], abs=0.051)


def test_markup_in_a_brand_stays_text_in_labels_and_hover_text(page, busy):
    page.goto(f"{busy.url}/#model")
    groups = section(page, "In range, by brand")
    assert set(MARKUP) < set(labels(groups))
    for brand in MARKUP:
        groups.locator(".bars .point").nth(labels(groups).index(brand)).hover(force=True)
        expect(groups.locator(".hovertext")).to_contain_text(f"{brand}: ")
    expect(section(page, "Versions")).to_contain_text("<i>First</i>")
    page.get_by_role("link", name="Health").click()
    comparison = section(page, "Then and now")
    comparison.get_by_role("combobox").select_option(label="Brand (changed)")
    page.wait_for_function(DRAWN)
    assert set(MARKUP) < set(labels(comparison))
    page.get_by_role("link", name="Price an item").click()
    price(page, ITEM | {"reference": "<img src=x>"})
    expect(page.locator(".caution")).to_contain_text('"<img src=x>" was never seen')
    expect(section(page, "Similar sales")).to_contain_text("<script> As Diver")
    expect(page.locator("main :is(script, a, img, i)")).to_have_count(0)


def test_brands_and_models_are_suggested(page, busy):
    def suggested(label):
        field(page, label).focus()
        return set(field(page, label).evaluate("input => [...input.list.options].map((option) => option.value)"))

    page.goto(busy.url)
    assert set(MARKUP) < suggested("Brand")
    assert len(suggested("Model")) == 24
    field(page, "Brand").fill("dunmore ")
    assert suggested("Model") == {"Du Diver", "Du Pilot", "Du Field"}


def test_the_keyboard_alone_prices_an_item_and_changes_view(page, busy):
    page.goto(busy.url)
    field(page, "Brand").wait_for()
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.type("Dunmore\n")
    expect(page.locator(".answer")).to_contain_text("with brand Dunmore")
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("How good are the ranges?")
    page.go_back()
    expect(field(page, "Brand")).to_have_value("Dunmore")


def test_a_refused_item_says_why_and_marks_its_field(page, busy):
    page.goto(busy.url)
    price(page, {})
    expect(page.get_by_role("alert")).to_contain_text("at least one detail")
    item = {"title": "long " * 10_000}
    price(page, item)
    expect(page.get_by_role("alert")).to_have_text(busy.http.post("/v1/predict", json=item).json()["detail"])
    expect(field(page, "Title")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "Title")).to_be_focused()
    page.context.set_offline(True)
    price(page, {"title": "short"})
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_spreadsheet_comes_back_priced_with_what_was_wrong_in_it(page, busy):
    page.goto(busy.url)
    with page.expect_download() as download:
        upload(page, "stock é.csv", "brand,size_mm\n<script>,40\n,<b>wide</b>\n<i>Zenith,40\n")
    assert download.value.suggested_filename == "stock é-priced.csv"
    good, bad, _ = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    alone = busy.http.post("/v1/predict", json={"brand": "<script>", "size_mm": 40}).json()
    assert (float(good["q50"]), bad["q50"]) == (pytest.approx(alone["q50"]), "")
    for words in ("Priced 2 of 3 rows", "<b>wide</b>", "brand never seen (1)", 'no column "model"'):
        expect(page.get_by_role("status")).to_contain_text(words)
    upload(page, "other.csv", "colour,weight\nred,3\n")
    expect(page.get_by_role("alert")).to_contain_text("none of the model's columns")


def test_the_model_view_shows_the_scores_beside_the_baselines(page, busy):
    page.goto(f"{busy.url}/#model")
    scores = busy.http.get("/v1/model").json()["card"]["scores"]
    shown = section(page, "Beside simple rules").locator("td:nth-child(4)").all_text_contents()
    methods = [scores["model"], scores["baselines"]["group median"], scores["baselines"]["overall median"]]
    assert [float(text[:-1]) for text in shown] == pytest.approx([100 * m["median_error"] for m in methods], abs=0.051)
    assert labels(section(page, "In range, by price")) == [band["name"] for band in scores["by_band"]]
    top = max(busy.http.get("/v1/features").json()["features"], key=lambda feature: feature["importance"])
    expect(section(page, "relies on most").locator("td").first).to_have_text(top["about"])


def test_the_health_view_names_what_changed_and_draws_it(page, busy):
    page.goto(f"{busy.url}/#health")
    expect(section(page, "Something has changed").locator(".caution")).to_contain_text('brand: "<script>" in')
    expect(section(page, "Then and now").locator(".trace.bars")).to_have_count(2)
    expect(section(page, "Market adjustment").locator(".point")).to_have_count(2)
    expect(section(page, "Sold in range, over time").locator(".point")).to_have_count(2)


def test_no_view_is_wider_than_a_phone(page, busy):
    page.set_viewport_size({"width": 340, "height": 640})
    page.goto(busy.url)
    price(page, ITEM | {"reference": "W" * 100})
    expect(page.locator(".range")).to_be_in_viewport()
    for view, title in (("Price an item", "Similar sales"), ("Model", "Versions"), ("Health", "Then and now")):
        page.get_by_role("link", name=view).click()
        section(page, title)
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_key_is_asked_for_kept_for_the_tab_and_forgotten(page, locked):
    page.goto(locked.url)
    unlock(page, "not-the-right-key")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Try again").click()
    unlock(page, READ_KEY)
    field(page, "Brand").wait_for()
    page.reload()
    page.get_by_role("button", name="Try an example").click()
    expect(section(page, "Similar sales").locator("tbody tr")).to_have_count(6)
    assert READ_KEY not in page.url + locked.log() + json.dumps(page.context.storage_state())
    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_role("dialog")).to_be_visible()


def test_a_new_market_without_dates_says_what_is_still_to_come(page, locked):
    page.goto(f"{locked.url}/#health")
    unlock(page, READ_KEY)
    expect(section(page, "Too early to tell").locator(".pill.not_enough_data").first).to_be_visible()
    expect(section(page, "Market adjustment")).to_contain_text("No sales have been reported")
    page.get_by_role("link", name="Model").click()
    expect(section(page, "How good are the ranges?")).to_contain_text(
        "500 sales. The scores come from a trial in which a"
    )


def test_without_a_model_the_page_says_how_to_get_one(page, tmp_path):
    with serving(f"sqlite:///{tmp_path / 'goingrate.db'}") as server:
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_contain_text("goingrate train")


def test_the_files_need_no_key_and_come_under_a_strict_policy(locked):
    policy = locked.http.get("/").raise_for_status().headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in policy
    tag = locked.http.get("/page/plotly.min.js").raise_for_status().headers["ETag"]
    assert locked.http.get("/page/plotly.min.js", headers={"If-None-Match": tag}).status_code == 304
    assert {locked.http.get(f"/page/{name}").status_code for name in ("__init__.py", "..%2Fapp.py")} == {404}
