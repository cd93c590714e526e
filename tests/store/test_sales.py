import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from features.errors import BadInput, NotFound
from features.items import today
from features.spec import Spec
from features.values.sales import NewSale
from store import sales as stored
from store import tables
from store.merging import Batch
from store.origins import Origin
from store.specs import last_spec

COLUMNS = {"brand": {"type": "category"}, "price": {"type": "number"}}
UNDATED = Spec.from_dict({"price": "price", "columns": COLUMNS})
DATED = Spec.from_dict({"price": "price", "date": "sold_at", "columns": COLUMNS | {"sold_at": {"type": "date"}}})


def sale(price=100.0, sale_id=None, day=19_000.25, prediction_id=None, **values):
    return NewSale(float(price), day, sale_id, prediction_id, values or {"brand": "Aster"})


def batch(sales, source="test"):
    return Batch(sales, source, DATED, Origin("price", "sold_at", "sale_id", columns=("brand",)))


def counts(added):
    return added.added, added.unchanged, added.corrected, added.withdrawn


def add(database, *sales):
    return counts(stored.add_files(database, [batch(sales)])[0])


def report(database, *sales):
    return counts(stored.add_sales(database, sales, "HTTP", DATED))


def prices(database, **options):
    return stored.load_sales(database, DATED, **options).prices.tolist()


def test_identical_rows_in_one_file_are_separate_sales_and_an_overlap_adds_only_the_rest(database):
    twin = sale()
    assert add(database, twin, twin) == (2, 0, 0, 0)
    assert add(database, twin, twin) == (0, 2, 0, 0)
    assert add(database, twin, twin, twin, sale(5)) == (2, 2, 0, 0)


def test_a_reported_sale_without_an_id_is_known_by_its_values_and_its_time(database):
    assert report(database, sale(), sale()) == (2, 0, 0, 0)
    assert report(database, sale()) == (0, 1, 0, 0)
    assert report(database, sale(day=19_000.5), sale(brand="Aster", dial="blue")) == (2, 0, 0, 0)
    assert report(database, sale(sale_id="a"), sale(sale_id="b"), sale(sale_id="c")) == (1, 0, 2, 0)
    assert report(database, sale(day=19_001, prediction_id="p"), sale(day=19_001, prediction_id="q"))[0] == 2
    assert report(database, sale(day=19_001, prediction_id="r")) == (1, 0, 0, 0)


def test_a_correction_changes_only_what_it_names(database):
    report(database, sale(100, "a", prediction_id="p", brand="Aster", dial="blue", size=40))
    assert report(database, NewSale(math.nan, None, "a", None, {"size": 41, "dial": None})) == (0, 0, 1, 0)
    assert report(database, NewSale(120.0, None, "a", None, {})) == (0, 0, 1, 0)
    assert list(stored.stored_rows(database)) == [sale(120, "a", prediction_id="p", brand="Aster", size=41)]
    for lacking in (NewSale(math.nan, None, "b", None, {"size": 41}), NewSale(120.0, None, "b", None, {})):
        with pytest.raises(BadInput, match='No stored sale has the sale_id "b"'):
            report(database, lacking)


def test_a_retry_after_midnight_keeps_its_date(database, monkeypatch):
    report(database, sale(100, "a", day=None))
    day = today()
    monkeypatch.setattr("store.merging.today", lambda: day + 1)
    assert report(database, sale(100, "a", day=None)) == (0, 1, 0, 0)
    assert [row.day for row in stored.stored_rows(database)] == [day]


def test_a_sale_reported_without_a_date_is_the_one_that_the_export_dates_the_day_before(database):
    report(database, sale(day=None))
    assert add(database, sale(day=today() - 1)) == (0, 0, 1, 0)


def test_an_id_with_another_date_item_and_price_is_a_clash_until_its_import_is_undone(database):
    add(database, sale(1, "a"))
    other = sale(2, "a", day=19_400, brand="Borel")
    for route in (add, report):
        with pytest.raises(BadInput, match='"a" is taken by a sale for 1 on 2022-01-08'):
            route(database, sale(5, "b"), other)
    assert prices(database) == [1]
    stored.undo_imports(database, 1)
    assert add(database, other) == (1, 0, 0, 0)


def test_a_sale_under_the_ids_of_two_systems_is_one_and_either_id_finds_it(database):
    report(database, sale(1, "web-7"))
    assert add(database, sale(1, "1001")) == (0, 0, 1, 0)
    assert report(database, sale(1, "web-7")) == (0, 1, 0, 0)
    stored.withdraw(database, "web-7")
    assert add(database, sale(1, "1001")) == (0, 0, 0, 1)


def test_importing_the_same_sales_again_and_again_takes_no_space(database):
    def rows():
        with database.read() as connection:
            return [len(connection.execute(table.select()).all()) for table in tables.metadata.sorted_tables]

    many = [sale(n) for n in range(1, 100)]
    add(database, *many)
    add(database, *many)
    before = rows()
    for _ in range(3):
        add(database, *many)
    assert rows() == before
    assert stored.undo_imports(database, 1).kept == stored.undo_imports(database, 2).removed == 99


def test_a_retry_adds_nothing_and_other_values_correct_the_sale(database):
    add(database, sale(100, "a", prediction_id="p", brand="Aster", size=40.0))
    assert add(database, sale(100, "a", size=40, brand="Aster")) == (0, 1, 0, 0)
    assert stored.revision(database) == 1
    assert add(database, sale(120, "a")) == (0, 0, 1, 0)
    assert prices(database) == [120]
    assert stored.prediction_ids_of(database, np.array([2])) == {2: "p"}
    assert stored.restated(database, last_id=1) == [2]


def test_the_later_of_one_sale_id_in_a_batch_stands(database):
    assert add(database, sale(1, "a"), sale(2, "a"), sale(2, "a")) == (1, 1, 1, 0)
    assert prices(database) == [2]


def test_importing_a_file_again_brings_in_a_column_that_was_ignored(database):
    add(database, sale(brand="Aster"))
    assert add(database, sale(brand="Aster", dial="blue")) == (0, 0, 1, 0)
    assert [row.values for row in stored.stored_rows(database)] == [{"brand": "Aster", "dial": "blue"}]


def test_a_failure_in_any_file_stores_none_of_them(database):
    def cut_off():
        yield sale()
        raise BadInput("row 2")

    with pytest.raises(BadInput, match="row 2"):
        stored.add_files(database, [batch([sale()]), batch(cut_off())])
    assert (prices(database), stored.list_imports(database), last_spec(database)) == ([], [], None)


def test_a_withdrawn_sale_stays_withdrawn(database):
    add(database, sale(1, "a"), sale(2, "b"))
    add(database, sale(3, "a"))
    stored.withdraw(database, "a")
    stored.withdraw(database, "a")
    assert add(database, sale(1, "a")) == (0, 0, 0, 1)
    stored.undo_imports(database, 2)
    assert prices(database) == [2]
    with pytest.raises(NotFound):
        stored.withdraw(database, "never\0\ud800")


def test_undoing_restores_what_was_corrected_and_keeps_what_another_import_supplied(database):
    add(database, sale(1, "a"))
    add(database, sale(100, "a"), sale(2), sale(3))
    add(database, sale(2))
    assert stored.undo_imports(database, 2) == stored.Undone(removed=1, restored=1, kept=1)
    assert prices(database) == [2, 1]
    assert stored.imports_supplying(database, stored.load_sales(database, DATED).ids) == [1, 3]
    assert [entry.undone for entry in stored.list_imports(database, newest=2)] == [True, False]
    with pytest.raises(BadInput, match="already undone"):
        stored.undo_imports(database, 2)
    with pytest.raises(NotFound):
        stored.undo_imports(database, 10**30)


ROWS = st.builds(sale, st.integers(1, 3), st.sampled_from("abc")) | st.sampled_from([1, 2]).map(lambda n: sale(10 * n))
STEPS = st.lists(st.lists(ROWS, max_size=4) | st.integers(1, 4) | st.sampled_from("abc"), min_size=4, max_size=10)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(steps=STEPS)
def test_the_sales_are_always_those_of_the_imports_not_undone_and_the_past_can_be_read(database, steps):
    with database.write() as connection:
        for table in (tables.sales, tables.imports, tables.repeated, tables.withdrawals):
            connection.execute(table.delete())
    files, named, withdrawn, past = {}, set(), set(), {}
    for step in steps:
        if isinstance(step, list):
            files[stored.add_sales(database, step, "test", DATED).import_id] = step
            named |= {row.sale_id for row in step}
        elif step in files:
            stored.undo_imports(database, step)
            del files[step]
        elif step in named:
            stored.withdraw(database, step)
            withdrawn.add(step)
        latest = {row.sale_id: row.price for rows in files.values() for row in rows if row.sale_id}
        copies = Counter()
        for rows in files.values():
            copies |= Counter(row.price for row in rows if not row.sale_id)
        expected = [price for name, price in latest.items() if name not in withdrawn] + list(copies.elements())
        assert sorted(prices(database)) == sorted(expected)
        past[stored.revision(database)] = prices(database)
    assert {revision: prices(database, revision=revision) for revision in past} == past


def test_a_sale_dated_early_but_recorded_late_is_absent_from_the_past(database):
    add(database, sale(1, day=19_500.0))
    then = stored.revision(database)
    add(database, sale(2, day=19_000.0))
    assert prices(database, revision=then) == [1]
    assert stored.load_sales(database, DATED).days.tolist() == [19_500, 19_000]
    assert np.allclose(stored.load_sales(database, UNDATED).days, today(), atol=1.01)


def test_the_newest_come_in_the_order_of_recording(database):
    add(database, *(sale(price) for price in range(1, 8)))
    assert prices(database, after_id=2, newest=3) == [5, 6, 7]
    assert prices(database, after_id=5, newest=3) == [6, 7]


def test_numbers_times_and_text_come_back_exactly(database):
    odd = "a\0b\\N\t'); DROP TABLE sales; -- %s 日本\n"
    original = sale(0.1 + 0.2, odd.replace("\0", ""), day=19_000 + 1 / 86_400, **{odd: odd})
    stored.add_sales(database, [original], "caf\udce9\0.csv", DATED)
    assert list(stored.stored_rows(database)) == [original]
    assert stored.list_imports(database)[0].source == "caf??.csv"


@pytest.mark.parametrize("bad", [sale(sale_id="a\0"), sale(prediction_id="\ud800"), sale(brand="\ud800")])
def test_text_that_no_database_can_hold_is_bad_input(database, bad):
    with pytest.raises(BadInput):
        add(database, sale(), bad)
    assert prices(database) == []


def test_more_sales_than_fit_in_one_statement(database):
    many = [sale(n) for n in range(1, 21_002)]
    add(database, *many[:-1])
    assert add(database, *many) == (1, 21_000, 0, 0)
    assert prices(database) == list(range(1, 21_002))
