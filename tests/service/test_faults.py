"""Each fault is done to a real server process."""

import json
import os
import resource
import socket
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from service.server import DRAIN_SECONDS
from store.database import open_database
from store.predictions import read_window
from store.sales import stored_rows
from tests.servers import half_sent, metric, refusal, serving, stock, until

pytestmark = pytest.mark.slow


def sale_ids(database):
    return [sale.sale_id for sale in stored_rows(database) if sale.sale_id]


def sell(server, item, sale_id):
    return server.http.post("/v1/sales", json={"sales": [item | {"price": 900, "sale_id": sale_id}]})


def test_kill_9_loses_no_confirmed_sale(database, database_url, model, item):
    stock(database, model)
    sent = [f"s{n}" for n in range(10)]
    with serving(database_url) as server:
        for sale_id in sent:
            sell(server, item, sale_id).raise_for_status()
        server.kill()
    assert sale_ids(database) == sent


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_open_requests_and_flushes_the_prediction_log(database, database_url, model, item, workers):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    stock(database, model)
    sale = json.dumps({"sales": [item | {"price": 900, "sale_id": "last"}]}).encode()
    with (
        serving(database_url, workers) as server,
        half_sent(server, "/v1/predict", json.dumps(item).encode()) as finish_pricing,
        half_sent(server, "/v1/sales", sale) as finish_selling,
    ):
        server.process.terminate()
        until(lambda: server.log().count("Shutting down") == workers)
        until(refuses_connections, DRAIN_SECONDS - 5)
        assert finish_selling().status_code == finish_pricing().status_code == 200
        assert server.process.wait(120) == 0
    assert (sale_ids(database), read_window(database, 10, None).rows) == (["last"], 1)


@contextmanager
def database_down(url):
    name = make_url(url).database
    with psycopg.connect(os.environ["GOINGRATE_TEST_POSTGRES_URL"], autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        yield
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@contextmanager
def disk_full(server):
    """From now on the kernel fails every write by this process to a file, its own log included."""
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


def check_outage(server, database, item, outage):
    expected = server.http.post("/v1/predict", json=item).json()["q50"]
    with outage:
        reply = sell(server, item, "refused")
        refusal(reply, 503)
        assert reply.headers["Retry-After"]
        assert server.http.post("/v1/predict", json=item).json()["q50"] == expected
        assert server.http.post("/v1/predict/batch?comparables=2", json={"items": [item]}).status_code == 200
        assert server.http.get("/health/ready").status_code == server.http.get("/v1/model").status_code == 200
        assert metric(server, "goingrate_items_priced_total") == 3
    assert sell(server, item, "taken").status_code == 200
    until(lambda: read_window(database, 10, None).rows == 3)
    until(lambda: server.http.get("/v1/model").json()["market"]["sales"] == 1)
    assert sale_ids(database) == ["taken"]


def test_with_the_database_down_predictions_go_on_and_it_recovers_alone(postgres_url, model, item):
    @contextmanager
    def noticed():
        with database_down(postgres_url):
            until(lambda: metric(server, "goingrate_refresh_failing") == 1)
            yield

    with open_database(postgres_url) as database:
        stock(database, model)
        with serving(postgres_url) as server:
            check_outage(server, database, item, noticed())
            until(lambda: metric(server, "goingrate_refresh_failing") == 0)
            [refused] = [line for line in server.lines() if line.get("status") == 503]
            assert "database" in refused["cause"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")
def test_on_a_full_disk_predictions_go_on_and_it_recovers_alone(tmp_path, model, item):
    url = f"sqlite:///{tmp_path / 'goingrate.db'}"
    with open_database(url) as database:
        stock(database, model)
        with serving(url) as server:
            check_outage(server, database, item, disk_full(server))
            with disk_full(server):
                refusal(server.http.post("/v1/predict/file?name=a.csv", content="brand\nAster\n"), 503)
