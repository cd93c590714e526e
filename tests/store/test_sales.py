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
from store.specs import last_spec

COLUMNS = {"brand": {"type": "category"}, "price": {"type": "number"}}
UNDATED = Spec.from_dict({"price": "price", "columns": COLUMNS})
DATED = Spec.from_dict({"price": "price", "date": "sold_at", "columns": COLUMNS | {"sold_at": {"type": "date"}}})


def sale(price=100.0, sale_id=None, fingerprint=None, day=19_000.25, prediction_id=None, **values):
    return NewSale(float(price), day, sale_id, prediction_id, values or {"brand": "Aster"}, fingerprint)


def add(database, *sales, **options):
    added = stored.add_sales(database, sales, "test", **options)
    return added.added, added.unchanged, added.corrected, added.withdrawn


def prices(database, **options):
    return stored.load_sales(database, DATED, **options).prices.tolist()


def test_identical_rows_in_one_file_are_separate_sales_and_an_overlap_adds_only_the_rest(database):
    twin = sale(fingerprint=7)
    assert add(database, twin, twin) == (2, 0, 0, 0)
    assert add(database, twin, twin) == (0, 2, 0, 0)
    assert add(database, twin, twin, twin, sale(5, fingerprint=8)) == (2, 2, 0, 0)


def test_two_sales_over_http_with_the_same_values_and_time_both_count(database):
    add(database, sale())
    add(database, sale(), sale())
    assert prices(database) == [100] * 3


def test_a_retry_adds_nothing_and_other_values_correct_the_sale(database):
    add(database, sale(100, "a", prediction_id="p", brand="Aster", size=40.0))
    assert add(database, sale(100, "a", size=40, brand="Aster")) == (0, 1, 0, 0)
    assert stored.revision(database) == 1
    assert add(database, sale(120, "a")) == (0, 0, 1, 0)
    assert prices(database) == [120]
    assert stored.prediction_ids_of(database, 0, 10) == {2: "p"}
    assert stored.restated(database, last_id=1) == [2]


def test_the_later_of_one_sale_id_in_a_batch_stands(database):
    assert add(database, sale(1, "a"), sale(2, "a"), sale(2, "a")) == (1, 1, 1, 0)
    assert prices(database) == [2]


def test_importing_a_file_again_brings_in_a_column_that_was_ignored(database):
    add(database, sale(fingerprint=1, brand="Aster"))
    assert add(database, sale(fingerprint=1, brand="Aster", dial="blue")) == (0, 0, 1, 0)
    assert [row.values for row in stored.stored_rows(database)] == [{"brand": "Aster", "dial": "blue"}]


def test_an_export_matches_the_stored_sales_one_for_one(database):
    add(database, sale(fingerprint=1), sale(fingerprint=2), sale(7), sale(8, day=None))
    export = [row._replace(fingerprint=50 + int(row.price)) for row in stored.stored_rows(database)]
    assert add(database, *export, complete=True) == (0, 4, 0, 0)
    assert add(database, *export, export[0], sale(fingerprint=9, brand="Borel"), complete=True) == (2, 4, 0, 0)
    assert add(database, sale(fingerprint=3)) == (1, 0, 0, 0)  # it differs in a column that is not stored


def test_a_failure_in_any_file_stores_none_of_them(database):
    def cut_off():
        yield sale()
        raise BadInput("row 2")

    with pytest.raises(BadInput, match="row 2"):
        stored.add_files(database, [stored.Batch([sale()], "a"), stored.Batch(cut_off(), "b")], DATED)
    assert (prices(database), stored.list_imports(database), last_spec(database)) == ([], [], None)


def test_a_withdrawn_sale_stays_withdrawn(database):
    add(database, sale(1, "a"), sale(2, "b"))
    add(database, sale(3, "a"))
    stored.withdraw(database, "a")
    stored.withdraw(database, "a")
    assert add(database, sale(1, "a")) == (0, 0, 0, 1)
    stored.undo_import(database, 2)
    assert prices(database) == [2]
    with pytest.raises(NotFound):
        stored.withdraw(database, "never\0\ud800")


def test_undoing_restores_what_was_corrected_and_keeps_what_another_import_supplied(database):
    add(database, sale(1, "a"))
    add(database, sale(100, "a"), sale(2, fingerprint=2), sale(3, fingerprint=3))
    add(database, sale(2, fingerprint=2))
    assert stored.undo_import(database, 2) == stored.Undone(removed=1, restored=1, kept=1)
    assert prices(database) == [2, 1]
    assert stored.imports_supplying(database, stored.load_sales(database, DATED).ids) == [1, 3]
    assert [entry.undone for entry in stored.list_imports(database, newest=2)] == [True, False]
    with pytest.raises(BadInput, match="already undone"):
        stored.undo_import(database, 2)
    with pytest.raises(NotFound):
        stored.undo_import(database, 10**30)


ROWS = st.builds(sale, st.integers(1, 3), st.sampled_from("abc")) | st.sampled_from([1, 2]).map(
    lambda n: sale(10 * n, fingerprint=n)
)
STEPS = st.lists(st.lists(ROWS, max_size=4) | st.integers(1, 4) | st.sampled_from("abc"), min_size=4, max_size=10)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(steps=STEPS)
def test_the_sales_are_always_those_of_the_imports_not_undone_and_the_past_can_be_read(database, steps):
    with database.write() as connection:
        for table in (tables.sales, tables.imports, tables.repeats, tables.withdrawals):
            connection.execute(table.delete())
    files, named, withdrawn, past = {}, set(), set(), {}
    for step in steps:
        if isinstance(step, list):
            files[stored.add_sales(database, step, "test").import_id] = step
            named |= {row.sale_id for row in step}
        elif step in files:
            stored.undo_import(database, step)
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
    stored.add_sales(database, [original], "caf\udce9\0.csv")
    assert list(stored.stored_rows(database)) == [original]
    assert stored.list_imports(database)[0].source == "caf??.csv"


@pytest.mark.parametrize("bad", [sale(sale_id="a\0"), sale(prediction_id="\ud800"), sale(brand="\ud800")])
def test_text_that_no_database_can_hold_is_bad_input(database, bad):
    with pytest.raises(BadInput):
        add(database, sale(), bad)
    assert prices(database) == []


def test_more_sales_than_fit_in_one_statement(database):
    many = [sale(n, fingerprint=n) for n in range(1, 21_002)]
    add(database, *many[:-1])
    assert add(database, *many) == (1, 21_000, 0, 0)
    assert prices(database) == list(range(1, 21_002))
