import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import orjson
import pytest
from sqlalchemy import func, select

from service.live import current
from service.prediction_log import PredictionLog
from store import predictions as table
from store.predictions import predictions, quoted_ranges, read_window, trim
from tests.servers import stock, until
from tests.traffic import items_to_price, quote

ALL = 1_000_000


@pytest.fixture
def live(database, model):
    stock(database, model)
    return current(database)


@contextmanager
def outage(database):
    with database.write() as connection:
        connection.exec_driver_sql("ALTER TABLE predictions RENAME TO away")
    yield
    with database.write() as connection:
        connection.exec_driver_sql("ALTER TABLE away RENAME TO predictions")


def logged_bodies(database, last=ALL):
    parts = read_window(database, last, None).parts
    return [orjson.loads(body) for _, logged in reversed(parts) for body in logged.bodies]


def test_many_requests_make_one_row_and_each_id_finds_its_range(database, live):
    log, bodies = PredictionLog(database), items_to_price(50)
    bodies[7]["title"] = "two\nlines\r\u2028 and \\n"
    quotes = [quote(log, live, bodies[start : start + 5]) for start in range(0, 50, 5)]
    log.close()
    with database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(predictions)) == 1
    assert logged_bodies(database) == bodies
    assert logged_bodies(database, last=3) == bodies[-3:]
    ids = [each for found, _ in quotes for each in found]
    strays = [None, "order 7", "' OR 1=1 --", f"{'0' * 16}-1", ids[0].replace("-0", "-50")]
    found = quoted_ranges(database, dict(enumerate(ids + strays)))
    assert np.array_equal(list(found.values()), np.concatenate([priced.ranges for _, priced in quotes]))


def test_nothing_is_lost_or_doubled_while_the_writer_runs(database, live):
    log, bodies = PredictionLog(database), items_to_price(3)
    priced = quote(log, live, bodies)[1]
    log.start()
    until(lambda: read_window(database, ALL, None).rows == 3)
    with ThreadPoolExecutor(1) as writer:
        flushes = [writer.submit(log.flush) for _ in range(20)]
        ids = [each for _ in range(3000) for each in log.record(1, live.revision, bodies, priced)]
    log.close()
    assert [flush.exception() for flush in flushes] == [None] * 20
    assert (len(set(ids)), read_window(database, ALL, None).rows, log.dropped) == (9000, 9003, 0)


def test_a_chunk_that_breaks_a_constraint_is_dropped_and_holds_up_no_other(database, live):
    with database.write() as connection:
        connection.exec_driver_sql("CREATE UNIQUE INDEX one_of_each_size ON predictions (rows)")
    log = PredictionLog(database)
    for count in (2, 2, 3):
        quote(log, live, items_to_price(count))
        log.flush()
    assert (read_window(database, ALL, None).rows, log.dropped) == (5, 2)


def test_fields_that_the_model_ignores_are_not_stored(database, live):
    log, kept = PredictionLog(database), {"Brand": "Aster", "Sold At": "2025-01-05"}
    ignored = {"Buyer Email": "ann@example.com", "price": 5, "sale_id": "ann-1"}
    quote(log, replace(live, known_columns=frozenset(["buyer_email"])), [kept | ignored, kept])
    log.close()
    assert logged_bodies(database) == [kept, kept]


def test_an_outage_is_bridged_up_to_the_memory_limit_and_the_rest_is_counted(database, live):
    log, batch = PredictionLog(database, most_bytes=100_000), items_to_price(20)
    with outage(database):
        for _ in range(30):
            assert len(quote(log, live, batch)[0]) == 20
            log.flush()
    log.flush()
    window = read_window(database, ALL, None)
    assert 0 < window.rows < 600
    assert window.rows + window.dropped == window.rows + log.dropped == 600
    quote(log, live, batch)
    log.flush()
    assert read_window(database, ALL, None).rows == window.rows + 20


def test_the_memory_limit_is_in_bytes(database, live):
    log = PredictionLog(database, most_bytes=50_000)
    for _ in range(3):
        quote(log, live, [{"title": "long " * 6000}])
    assert log.dropped == 2


def test_what_cannot_be_written_is_counted_and_holds_up_nothing(database, live):
    log = PredictionLog(database)
    quote(log, replace(live, version=99), items_to_price(4))
    log.flush()
    quote(log, live, [{"brand": "Aster", "price": orjson.loads("[" * 300 + "]" * 300)}])
    quote(log, live, items_to_price(2))
    log.flush()
    assert (log.dropped, read_window(database, ALL, None).rows) == (5, 2)
    quote(log, live, items_to_price(3))
    with outage(database):
        log.close()
    assert log.dropped == 8


def test_the_table_keeps_the_newest_within_its_size_and_age(database, live):
    log = PredictionLog(database)
    for seed in range(6):
        quote(log, live, items_to_price(20, seed))
        log.flush()
    with database.read() as connection:
        sizes = connection.scalars(select(predictions.c.size).order_by(predictions.c.logged_at)).all()
    trim(database, kept_bytes=sum(sizes[-2:]))
    assert logged_bodies(database) == items_to_price(20, 4) + items_to_price(20, 5)
    with database.write() as connection:
        connection.execute(predictions.update().values(logged_at=time.time() - (table.KEPT_DAYS + 1) * 86_400))
    restarted = PredictionLog(database)
    quote(restarted, live, items_to_price(1))
    restarted.close()
    assert read_window(database, ALL, None).rows == 1


def test_a_huge_window_is_counted_whole_but_read_in_part(database, live, monkeypatch):
    monkeypatch.setattr(table, "READ_BYTES", 1)
    log = PredictionLog(database)
    for seed in range(3):
        quote(log, live, items_to_price(10, seed))
        log.flush()
    assert (read_window(database, ALL, None).rows, read_window(database, 25, None).rows) == (30, 25)
    assert logged_bodies(database) == items_to_price(10, 2)
