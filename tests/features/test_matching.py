"""Items as people write them, against a small market of cars and watches whose labels are known."""

import random

import numpy as np
import pandas as pd
import pytest

from features.items import Items
from features.matching.learning import fit_matcher
from features.matching.spellings import label_key
from features.matching.words import encode, phrase_hashes
from features.spec import Spec
from features.values.readers import ItemReader
from ingest.inference.default_features import default_features
from tests.markets import sales_of

PRODUCTS = [
    ("A. Läng & Söhne", "Saxonet", "216.026"),
    ("Panarel", "Lumos Marina", "PAM 00111"),
    ("Panarel", "Lumos", "PAM 00005"),
    ("Roldex", "Seamariner", "116610"),
    ("Roldex", "Daytime", "116500"),
    ("Roldex", "Classic", "XLT"),
    ("Fern", "Classic", "F1"),
    ("Fern", "Voyager North", "F2"),
    ("Fern", "Voyager South", "F3"),
    ("精工舎", "潜水時計", "SK 7"),
]
COLUMNS = {
    "brand": {"type": "category", "show": True, "aliases": {"ALS": "A. Läng & Söhne"}},
    "model": {"type": "category", "within": "brand", "show": True},
    "reference": {"type": "category", "within": "model", "show": True},
    "condition": {"type": "grade", "levels": ["Fair", "Good", "Very good"], "show": True},
    "strap": {"type": "category", "show": True},
    "year": {"type": "number"},
    "size_mm": {"type": "number"},
    "mileage": {"type": "number"},
    "title": {"type": "text"},
    "price": {"type": "number"},
}


def history(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame([PRODUCTS[at] for at in rng.integers(len(PRODUCTS), size=rows)], columns=list(COLUMNS)[:3])
    frame = frame.assign(
        condition=rng.choice(COLUMNS["condition"]["levels"], rows),
        strap=rng.choice(["Gold", "Leather", "10.5"], rows),
        year=rng.integers(1990, 2025, rows),
        size_mm=rng.integers(34, 46, rows),
        mileage=rng.integers(0, 200_000, rows),
        price=rng.lognormal(8, 0.1, rows),
    )
    return frame.assign(title=frame.brand + " " + frame.model + " with gold hands and papers")


class Shop:
    def __init__(self, frame):
        spec = Spec.from_dict({"price": "price", "columns": COLUMNS})
        sales = sales_of(spec, frame)
        self.spec = spec.with_features(default_features(spec, sales.items))
        self.matcher = fit_matcher(self.spec, sales, ["brand", "model", "reference"])

    def match(self, *items):
        return self.matcher.match(Items.from_rows(self.spec.readable, list(map(ItemReader(self.spec).read, items))))

    def read(self, **item):
        items = self.match(item).items
        return {name: items[name][0] for name in self.spec.fields if not items.missing(name)[0]}


@pytest.fixture(scope="module")
def shop():
    return Shop(history())


@pytest.mark.parametrize(
    ("field", "written", "label"),
    [
        ("brand", "a lang sohne", "A. Läng & Söhne"),
        ("brand", "als", "A. Läng & Söhne"),
        ("brand", "Sohne", "A. Läng & Söhne"),
        ("brand", "Panaerl", "Panarel"),
        ("brand", "Fren", "Fern"),
        ("model", "lumosmarnia", "Lumos Marina"),
        ("model", "Seamarriner", "Seamariner"),
        ("reference", "pam111", "PAM 00111"),
        ("reference", "216-026", "216.026"),
        ("condition", "very-good.", "Very good"),
    ],
)
def test_another_spelling_or_a_slip_is_the_known_label(shop, field, written, label):
    assert shop.read(**{field: written})[field] == label


@pytest.mark.parametrize(
    ("field", "written"),
    [
        ("reference", "116600"),
        ("reference", "PAM 112"),
        ("reference", "XLS"),
        ("model", "Daytime S"),
        ("brand", "Bern"),
    ],
)
def test_another_digit_or_another_short_word_is_another_label(shop, field, written):
    assert shop.read(**{field: written}) == {field: written}


def test_a_slip_is_not_mended_into_another_brands_model(shop):
    assert shop.read(brand="Fern", model="Daytme")["model"] == "Daytme"


@pytest.mark.parametrize("brand", [None, "Xyzzy"])
def test_a_missing_or_unknown_parent_follows_from_its_children(shop, brand):
    assert shop.read(brand=brand, reference="116610") == {
        "brand": "Roldex",
        "model": "Seamariner",
        "reference": "116610",
    }
    assert shop.read(brand=brand, model="Classic").get("brand") == brand


def test_spellings_in_the_history_are_one_label_unless_their_prices_differ():
    frame = history()
    is_other = np.arange(len(frame)) % 3 == 0
    frame.loc[is_other, "reference"] = frame.reference.replace({"PAM 00111": "PAM111", "F1": "F-1"})
    frame.loc[frame.reference == "F-1", "price"] *= 3
    frame.loc[frame.index[frame.brand == "Roldex"][0], "brand"] = "Rolddex"
    shop = Shop(frame)
    assert [shop.read(reference=each)["reference"] for each in ("PAM111", "F-1", "F1")] == ["PAM 00111", "F-1", "F1"]
    assert "Rolddex" not in shop.matcher.texts


@pytest.mark.parametrize("column", ["query", "title"])
def test_text_gives_the_fields_that_it_holds_in_any_order(shop, column):
    rng = random.Random(0)
    for item in history(60).drop(columns=["title", "price", "strap"]).query("mileage > 3000").to_dict("records"):
        parts = [f"{value}mm" if name == "size_mm" else str(value) for name, value in item.items()]
        rng.shuffle(parts)
        assert shop.read(**{column: " ".join(parts).lower()}) == item


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("seamarnier 34k miles 40.5 mm", {"model": "Seamariner", "mileage": 34_000, "size_mm": 40.5}),
        ("roldex 45,000 mi for $2015", {"mileage": 45_000, "year": None}),
        ("roldex 116610/2001", {"reference": None, "year": None, "mileage": None}),
        ("精工舎の潜水時計", {"brand": "精工舎", "model": "潜水時計"}),
    ],
)
def test_a_query_may_have_slips_units_prices_and_codes(shop, query, wanted):
    read = shop.read(query=query)
    assert {name: read.get(name) for name in wanted} == wanted


def test_text_never_overrides_a_field(shop):
    read = shop.read(brand="Xyzzy", year=2001, condition="Fair", query="roldex daytime 2015 very good")
    assert (read["brand"], read["year"], read["condition"], read.get("model")) == ("Xyzzy", 2001, "Fair", None)


def test_a_title_that_only_repeats_the_fields_is_no_title(shop):
    fields = {"brand": "Roldex", "model": "Daytime", "reference": "NEW-9", "size_mm": 40}
    assert shop.read(**fields, title="ROLDEX Daytime, new 9 (40 mm)") == fields
    assert shop.read(**fields, title="Roldex Daytime with papers")["title"].split() == ["with", "papers"]


def test_a_word_that_misleads_in_the_historys_titles_fills_nothing_from_a_title(shop):
    assert "strap" not in shop.read(title="Roldex Daytime with gold hands")
    assert shop.read(query="Roldex Daytime with gold")["strap"] == "Gold"


@pytest.mark.parametrize(
    ("query", "field", "labels"),
    [("voyager", "model", {"Voyager North", "Voyager South"}), ("classic", "brand", {"Roldex", "Fern"})],
)
def test_text_that_fits_several_products_has_them_as_choices(shop, query, field, labels):
    matches = shop.match({"query": query})
    assert ({choice.labels[field] for choice in matches.choices}, matches.items[field][0]) == (labels, None)


def test_fields_contradict_each_other_unless_one_is_short_for_the_other(shop):
    matches = shop.match({"brand": "Fern", "model": "Daytime"}, {"model": "Lumos", "reference": "PAM 00111"})
    assert matches.contradictions == [[0, 1, 0]]


def test_no_items_result_depends_on_another_whatever_the_text(shop):
    rng, pieces = (
        random.Random(1),
        [
            *(label for each in PRODUCTS for label in each),
            "0",
            "2012",
            "3.",
            ",5",
            "k",
            "mm",
            "$",
            "-",
            "/",
            "é",
            "🦋",
            "ß",
        ],
    )
    items = [
        {
            rng.choice(["query", "title", "model"]): "x"
            + "".join(rng.choices([*pieces, *" " * 20], k=rng.randrange(90)))[:290]
        }
        for _ in range(300)
    ]
    together = shop.match(*items).items
    for row, item in enumerate(items):
        assert shop.read(**item) == {n: together[n][row] for n in shop.spec.fields if not together.missing(n)[row]}


def test_texts_with_one_key_are_one_phrase():
    texts = ["PAM 00111", "pam-111", "PAM1110", "A. Läng", "alang", "5711/1A-010", "57111a10", "5711/1A-100"]
    phrases, keys = phrase_hashes(encode(texts), len(texts)), np.array(list(map(label_key, texts)))
    np.testing.assert_array_equal(phrases[:, None] == phrases, keys[:, None] == keys)


def test_among_sizes_a_point_counts():
    assert label_key("10.5", is_size=True) != label_key("105", is_size=True)
