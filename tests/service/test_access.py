import subprocess

import pytest

from features.errors import BadInput
from service.access import Access
from service.problems import Refusal
from tests.servers import ADMIN_KEY, COMMAND, READ_KEY, environment, refusal

READS = ["POST /v1/predict", "POST /v1/predict?explain=true", "POST /v1/predict/batch", "POST /v1/predict/file"]
READS += ["POST /v1/skew", "GET /v1/skew", "GET /v1/features", "GET /v1/model", "GET /v1/models"]
READS += ["GET /metrics", "GET /openapi.json", "GET /v1/suggest"]
WRITES = ["POST /v1/sales", "DELETE /v1/sales/s", "POST /v1/models/1/promote"]


def call(server, route, **headers):
    request = server.http.build_request(*route.split())
    request.headers.pop("Authorization", None)
    request.headers.update(headers)
    return server.http.send(request)


def test_the_routes_listed_here_are_all_of_them(shop):
    paths = shop.http.get("/openapi.json").json()["paths"]
    guarded = {
        f"{method.upper()} {path}" for path in paths for method in paths[path] if "security" in paths[path][method]
    }
    listed = {route.partition("?")[0] for route in READS + WRITES} - {"GET /openapi.json"}
    assert {route.format(sale_id="s", version=1) for route in guarded} == listed


@pytest.mark.parametrize("route", READS + WRITES)
def test_each_key_opens_what_it_should(shop, route):
    for wrong in ("", "Bearer", f"Bearer {READ_KEY[:-1]}", f"Bearer {ADMIN_KEY}x", f"Basic {ADMIN_KEY}"):
        reply = call(shop, route, Authorization=wrong)
        refusal(reply, 401)
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert call(shop, route, Authorization=f"bearer {ADMIN_KEY}").status_code in (200, 404, 422)
    as_reader = call(shop, route, Authorization=f"Bearer {READ_KEY}").status_code
    assert as_reader == 403 if route in WRITES else as_reader in (200, 422)


def test_health_needs_no_key_and_no_key_is_logged(shop):
    assert call(shop, "GET /health/ready").status_code == call(shop, "GET /health/live").status_code == 200
    refusal(call(shop, f"GET /v1/model?key={READ_KEY}", Authorization=f"Token {ADMIN_KEY}"), 401)
    assert READ_KEY not in shop.log()
    assert ADMIN_KEY not in shop.log()


@pytest.mark.parametrize(
    "header",
    [
        "Origin: https://shop.example",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
        "Host: shop.example",
        "Host: 127.0.0.1.shop.example",
        "Host: localhost.shop.example:8000",
        "Forwarded: for=192.0.2.1",
        "X-Forwarded-For: 192.0.2.1",
        "X-Forwarded-Proto: https",
        "Via: 1.1 proxy",
        "X-Real-IP: 192.0.2.1",
    ],
)
def test_without_keys_other_sites_and_proxies_can_neither_read_nor_write(server, header):
    name, value = header.split(": ")
    for route in ("POST /v1/predict", "GET /v1/model", "GET /openapi.json", "POST /v1/sales"):
        assert "no key set" in refusal(call(server, route, **{name: value}), 403)["detail"]


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1:8000", "[::1]:8000", "localhost"])
def test_without_keys_the_services_own_page_is_answered(server, host):
    own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert call(server, "GET /v1/model", **own).status_code == 200


def test_with_keys_a_proxy_is_answered(shop):
    assert shop.http.get("/v1/model", headers={"Host": "prices.example", "Via": "1.1 proxy"}).status_code == 200


def test_a_read_key_alone_turns_writes_off():
    access, headers = Access(api_key=READ_KEY), {b"authorization": f"Bearer {READ_KEY}".encode()}
    access.check("POST", "/v1/predict", headers)
    with pytest.raises(Refusal, match="Writes are off"):
        access.check("POST", "/v1/sales", headers)
    with pytest.raises(Refusal, match="401"):
        access.check("POST", "/v1/sales", {b"host": b"localhost", b"authorization": b"Bearer "})


def test_an_admin_key_alone_guards_reads_too():
    access = Access(admin_key=ADMIN_KEY)
    access.check("GET", "/v1/model", {b"authorization": f"Bearer {ADMIN_KEY}".encode()})
    with pytest.raises(Refusal, match="401"):
        access.check("GET", "/v1/model", {b"host": b"localhost"})


@pytest.mark.parametrize("keys", [("short", None), (None, "with spaces in it and long"), (READ_KEY, READ_KEY)])
def test_weak_keys_are_refused_without_being_shown(keys):
    with pytest.raises(BadInput, match="GOINGRATE_") as caught:
        Access(*keys)
    assert (keys[0] or keys[1]) not in str(caught.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "prices.example"])
def test_only_a_key_allows_listening_beyond_loopback(host):
    Access(READ_KEY).check_listening(host)
    with pytest.raises(BadInput, match="Without a key"):
        Access().check_listening(host)


def test_serve_checks_the_address_before_anything_else(tmp_path):
    # The database is unusable, so this could not get as far as listening even if the check were gone.
    words = [COMMAND, "serve", "--host", "0.0.0.0"]
    done = subprocess.run(words, cwd=tmp_path, env=environment("nonsense"), capture_output=True, text=True)
    assert done.returncode == 2
    assert "Without a key" in done.stderr
