"""Several workers, and several replicas of them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from store.database import open_database
from store.registry import add_model
from store.sales import stored_rows
from tests.servers import metric, quantiles, serving, stock, until, watch_records

pytestmark = pytest.mark.slow

TRAP = "raise SystemExit('a file in the working folder was imported')\n"


def each_worker(stack, server, count):
    """A client for each worker: a connection stays with the worker that accepted it, and ids start with its mark."""
    clients = {}

    def connect():
        http = httpx.Client(base_url=server.url, timeout=120, trust_env=False)
        mark = http.get("/health/live").headers["X-Request-ID"].partition("-")[0]
        if mark in clients:
            http.close()
        else:
            clients[mark] = http
            stack.callback(http.close)
        return len(clients) == count

    until(connect)
    return list(clients.values())


def test_workers_on_one_sqlite_file_all_write_and_count_together(tmp_path, model):
    url, sales = f"sqlite:///{tmp_path / 'goingrate.db'}", watch_records(60, seed=7)
    files = dict.fromkeys(["features.py", "service.py", "multiprocessing.py", "signal.py"], TRAP)
    with serving(url, workers=2, files=files) as server, open_database(url) as database, ExitStack() as stack:
        stock(database, model)
        workers = each_worker(stack, server, 2)

        def sell(n):
            return workers[n % 2].post("/v1/sales", json={"sales": [sales[n] | {"sale_id": str(n)}]}).status_code

        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(sell, range(60))) == {200}
        assert sum(sale.sale_id is not None for sale in stored_rows(database)) == 60

        counted, workers = [], each_worker(stack, server, 2)

        def all_counted():
            for http in workers:
                server.http = http
                counted.append(metric(server, "goingrate_requests_total", route="/v1/sales", status="200") or 0)
            return counted[-2:] == [60, 60]

        until(all_counted)
        assert counted == sorted(counted)
        assert metric(server, "goingrate_request_seconds_count", route="/v1/sales") == 60


def test_two_replicas_of_two_workers_give_equal_answers_and_one_skew_report(postgres_url, model, item):
    with ExitStack() as stack:
        database = stack.enter_context(open_database(postgres_url))
        stock(database, model)
        replicas = [stack.enter_context(serving(postgres_url, workers=2)) for _ in range(2)]
        workers = [http for server in replicas for http in each_worker(stack, server, 2)]
        asked = []

        def answers():
            found = [http.post("/v1/predict", json=item).json() for http in workers]
            asked.extend(found)
            return {(a["model_version"], a["evidence"]["market"]["sales"], *quantiles(a)) for a in found}

        [before] = answers()
        dearer = [sale | {"price": sale["price"] * 1.5} for sale in watch_records(200, seed=8, without=["sold_at"])]
        for n, http in enumerate(workers):
            http.post("/v1/sales", json={"sales": dearer[n::4]}).raise_for_status()
        workers[0].post(f"/v1/models/{add_model(database, model)}/promote").raise_for_status()
        until(lambda: {answer[:2] for answer in answers()} == {(2, 200)})
        [after] = answers()
        assert after[3] > before[3]

        for n, http in enumerate(workers):
            http.post("/v1/predict/batch", json={"items": watch_records(100, seed=n, without=["price", "sold_at"])})
        until(lambda: workers[0].get("/v1/skew?last=1000000").json()["rows"] == len(asked) + 400)
        first, *others = [http.get("/v1/skew").json() for http in workers]
        assert others == [first] * 3
        assert (first["replay"]["mismatched"], first["outcomes"]["sales"]) == (0, 200)
        assert first["replay"]["checked"] > 0

        until(lambda: metric(replicas[1], "goingrate_outcome_sales") == 200)
        assert metric(replicas[1], "goingrate_coverage") == first["outcomes"]["coverage"]
        assert metric(replicas[1], "goingrate_skew_status", status=first["status"]) == 1
        assert metric(replicas[1], "goingrate_feature_status") == len(first["features"])
        assert metric(replicas[1], "goingrate_log_dropped_total") == 0
