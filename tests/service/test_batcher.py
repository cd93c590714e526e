import asyncio

import pytest

from features.errors import BadInput, Unavailable
from service import batcher as batching
from service import limits
from service.batcher import Batcher
from service.prediction_log import PredictionLog
from service.quotes import Details
from service.serving import Serving
from tests.servers import quantiles, stock, watch_records


@pytest.fixture
def serving(database, model):
    stock(database, model)
    serving = Serving(database)
    serving.refresh()
    return serving


@pytest.fixture
def counted():
    return []


@pytest.fixture
def batcher(database, serving, counted):
    batcher = Batcher(serving, PredictionLog(database), counted.append)
    yield batcher
    batcher.close()


@pytest.fixture
def calls(monkeypatch):
    """The size of each call to the predictor, which fails on the brand "Poison"."""
    sizes, real = [], batching.quote

    def quote(live, rows, *details):
        sizes.append(len(rows))
        if any("Poison" in row for row in rows):
            raise ZeroDivisionError
        return real(live, rows, *details)

    monkeypatch.setattr(batching, "quote", quote)
    return sizes


def together(batcher, items):
    async def ask():
        return await asyncio.gather(*map(batcher.one, items), return_exceptions=True)

    return asyncio.run(ask())


def test_items_that_arrive_together_are_priced_in_one_call_and_fail_alone(batcher, calls, counted):
    first, second = watch_records(2, seed=1, without=["price"])
    expected = [quantiles(answer) for answer in together(batcher, [first, second])]
    assert calls == [2]

    answers = together(batcher, [first, {"brnad": "Aster"}, {"brand": "Poison"}, second])
    assert [type(answer) for answer in answers] == [dict, BadInput, ZeroDivisionError, dict]
    assert [quantiles(answers[0]), quantiles(answers[3])] == expected
    assert sum(counted) == 4


def test_items_past_the_limit_are_turned_away_and_the_rest_are_priced(batcher, item):
    async def flood():
        waiting = [batcher.one(item) for _ in range(limits.WAITING_ITEMS)]
        with pytest.raises(Unavailable, match="too many requests"):
            batcher.one(item)
        return await asyncio.gather(*waiting, return_exceptions=True)

    assert {type(answer) for answer in asyncio.run(flood())} == {dict}


def test_a_long_request_lets_lone_items_and_short_requests_by(batcher, serving, item):
    served, finished = serving.require(), []

    async def explain(name, count):
        rows = [served.reader.read(item)] * count
        async for _ in batcher.many(served.live, [item] * count, rows, Details(explain=True)):
            pass
        finished.append(name)

    async def alone():
        await batcher.one(item)
        finished.append("alone")

    async def race():
        await asyncio.gather(explain("long", 5 * batching.DETAILED_SLICE_ITEMS), explain("short", 1), alone())

    asyncio.run(race())
    assert finished[-1] == "long"
