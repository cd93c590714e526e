import numpy as np
import pandas as pd
import pytest

from features.errors import BadInput
from ingest.importing import Choices, init_spec
from ingest.spec_file import read_spec, write_spec
from tests.markets import CONDITIONS, watch_frame, watch_spec
from tests.shops import Shop

ROWS = 400
FRAME = watch_frame(ROWS)
PRICE, COUNT = FRAME.price, np.arange(ROWS)


def draw(top, seed=0):
    return np.random.default_rng(seed).integers(1, top, ROWS)


@pytest.fixture
def infer(tmp_path):
    def spec_of(frame, **options):
        shop = Shop(tmp_path)
        init_spec(shop.spec_path, shop.save(frame), Choices(**options), print)
        return shop.spec

    return spec_of


def test_a_watch_market_gets_its_roles_types_and_nesting(infer):
    spec = infer(FRAME)
    assert (spec.price, spec.date) == ("price", "sold_at")
    for name, wanted in watch_spec().columns.items():
        found = spec.columns[name]
        assert (found.type, found.within, found.show, found.effect) == (wanted.type, wanted.within, wanted.show, None)
    assert spec.columns["condition"].levels == tuple(CONDITIONS)
    assert "brand_median_sold" in spec.features


def test_columns_get_the_type_that_their_names_and_values_suggest(infer):
    columns = {
        "brand_id": (draw(50), "category"),
        "postcode": (draw(90) + 1000, "category"),
        "area": ([f"0{n}" for n in draw(30)], "category"),
        "address": ([f"{n} Long Mill Road" for n in draw(3000)], "category"),
        "shoe": (np.array(["38", "40", "XL", "42"])[draw(5) - 1], "category"),
        "state": (np.array(["Good", "New", "Fair", "Odd"])[draw(5) - 1], "category"),
        "rating": (draw(6), "number"),
        "number of doors": (draw(6, 1), "number"),
        "trait": (draw(3000, 2), "number"),
        "mileage_at_sale": (draw(9000) + 40_000, "number"),
        "model_year": (draw(20) + 2000, "number"),
        "release_date": ("2019-01-0" + pd.Series(draw(9)).astype(str), "date"),
        "photo": ([f"[{n}, 0.5]" for n in COUNT], "vector"),
        "retail_price": ((PRICE * (1 + draw(30) / 100)).round(), "number"),
    }
    spec = infer(FRAME.assign(**{name: values for name, (values, _) in columns.items()}))
    assert {name: spec.columns[name].type for name in columns} == {name: kind for name, (_, kind) in columns.items()}
    assert spec.date == "sold_at"


def test_ids_links_and_whatever_gives_the_price_away_are_left_out_with_a_note(infer):
    useless = {
        "seq": COUNT,
        "order_id": COUNT * 7 + 100,
        "token": [f"x{n:x}q" for n in COUNT],
        "page": [f"https://shop.example/{n % 9}" for n in COUNT],
        "contact": [f"p{n % 9}@example.com" for n in COUNT],
        "shop": "Main",
        "blank": "",
        "copy": PRICE,
        "cut": (PRICE * 0.129).round(2),
        "logged": np.log(PRICE),
        "total": PRICE + draw(20),
        "price_per_mm": (PRICE / FRAME.size_mm).round(2),
        "price band": pd.qcut(PRICE, 4, labels=["low", "mid", "high", "top"]),
        "listing": [f"A fine watch for just ${price:,.0f} today" for price in PRICE],
    }
    spec = infer(FRAME.assign(**useless))
    assert {name for name, column in spec.columns.items() if column.type == "ignore" and column.note} == set(useless)


def test_what_may_be_known_only_after_the_sale_is_kept_and_pointed_out(infer):
    spec = infer(FRAME.assign(buyer_region=[f"R{n}" for n in draw(9)], days_listed=draw(60)))
    assert {name for name, column in spec.fields.items() if column.note} == {"buyer_region", "days_listed"}


def test_people_and_places_are_never_shown(infer):
    private = {
        "seller": [f"Shop {n}" for n in draw(20)],
        "CustomerName": [f"Ann {n}" for n in draw(20)],
        "where": [f"{n} High Street" for n in draw(20)],
        "x": draw(9000) / 10_000 + 51,
        "remark": ["ring +44 20 7946 0000" if n == 5 else "none" for n in COUNT],
    }
    spec = infer(FRAME.assign(**private))
    assert [name for name in private if spec.columns[name].show] == []


def test_two_possible_sale_dates_need_the_option(infer):
    frame = FRAME.rename(columns={"sold_at": "first date"}).assign(**{"second date": FRAME.sold_at[::-1].tolist()})
    with pytest.raises(BadInput, match="--date"):
        infer(frame)
    assert infer(frame, date="Second Date").date == "second date"
    with pytest.raises(BadInput, match="already exists"):
        infer(FRAME)


def test_of_two_dates_that_are_nearly_always_one_day_the_first_serves(infer):
    assert infer(FRAME.rename(columns={"sold_at": "ordered"}).assign(paid=FRAME.sold_at)).date == "ordered"


def test_a_spec_with_any_header_reads_back_equal(infer, tmp_path):
    spec = infer(FRAME.rename(columns={"brand": 'Ma"rk\\e [x], é.', "model": "型号"}))
    write_spec(spec, tmp_path / "again.toml")
    assert read_spec(tmp_path / "again.toml") == spec


def test_a_lookup_is_filled_from_its_file(infer, tmp_path):
    infer(FRAME)
    (tmp_path / "list.csv").write_text("Reference;Retail\n007;1.200,50\nR1;\n")
    with (tmp_path / "goingrate.toml").open("a") as file:
        file.write('retail = { kind = "lookup", file = "list.csv", on = "reference", value = "retail" }\n')
    assert read_spec(tmp_path / "goingrate.toml").features["retail"].rows == (("007", 1200.5), ("R1", None))
