import json
import subprocess

import pandas as pd
import pytest

from store.database import open_database
from tests.servers import COMMAND, environment, serving, stock, until
from tests.traffic import items_to_price

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(model, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('skew') / 'goingrate.db'}"
    with open_database(url) as database:
        stock(database, model)
    return url


@pytest.fixture(scope="module")
def http(url):
    with serving(url) as server:
        yield server.http


def skew(url, *words):
    return subprocess.run([COMMAND, "skew", *map(str, words)], env=environment(url), capture_output=True, text=True)


def in_centimetres(rows):
    return [item | {"size_mm": item["size_mm"] / 10} for item in items_to_price(rows)]


def test_the_route_and_the_command_give_one_report_on_logged_traffic(http, url):
    assert http.post("/v1/skew", json={"items": items_to_price(200)}).json()["status"] == "ok"
    http.post("/v1/predict/batch", json={"items": in_centimetres(199)}).raise_for_status()
    http.post("/v1/predict", json=in_centimetres(1)[0]).raise_for_status()
    until(lambda: http.get("/v1/skew").json()["rows"] >= 200)
    report, done = http.get("/v1/skew", params={"since": "2020-01-01"}).json(), skew(url, "--json")
    assert (report["status"], report["rows"], report["columns"][0]["name"]) == ("drift", 200, "size_mm")
    assert (report["replay"]["checked"], report["replay"]["mismatched"]) == (200, 0)
    assert (done.returncode, json.loads(done.stdout)) == (3, report)


def test_a_file_is_checked_in_words(url, tmp_path):
    pd.DataFrame(items_to_price(200)).to_csv(tmp_path / "sound.csv", index=False)
    pd.DataFrame(in_centimetres(200)).to_csv(tmp_path / "wrong.csv", index=False)
    sound, wrong = skew(url, tmp_path / "sound.csv"), skew(url, tmp_path / "wrong.csv")
    assert (sound.returncode, sound.stdout.splitlines()[0]) == (0, "Status: ok (items: 200, version 1)")
    assert wrong.returncode == 3
    assert "size_mm: median " in wrong.stdout


def test_the_command_refuses_what_it_cannot_check(url, tmp_path):
    untrained, both = skew(f"sqlite:///{tmp_path / 'empty.db'}"), skew(url, "items.csv", "--last", 5)
    assert untrained.returncode == 2
    assert "goingrate train" in untrained.stderr
    assert both.returncode == 2
    assert "not both" in both.stderr


@pytest.mark.parametrize("query", [{"last": 0}, {"last": 10**30}, {"since": "yesterday"}])
def test_a_bad_window_is_refused_by_name(http, query):
    reply = http.get("/v1/skew", params=query)
    assert reply.status_code == 422
    assert next(iter(query)) in reply.text


def test_a_bad_item_is_refused_by_place(http):
    reply = http.post("/v1/skew", json={"items": [{"brand": "Aster"}, {"size_mm": "big"}]})
    assert reply.status_code == 422
    assert "items[1].size_mm" in reply.text
