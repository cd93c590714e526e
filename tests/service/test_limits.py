import json
import socket
from contextlib import ExitStack

import pytest

from service import limits
from tests.servers import half_sent, read_response, refusal, until

ROUTES = [("/v1/predict", 1), ("/v1/predict?explain=true", 1), ("/v1/sales", 16), ("/v1/predict/file?name=a.csv", 16)]


def unfinished(server, path, header, body=b""):
    """The answer to a request whose body never ends."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode() + body)
        return read_response(connection)


@pytest.mark.parametrize(("path", "mib"), ROUTES)
def test_a_huge_body_is_refused_without_being_read_to_its_end(server, path, mib):
    size = mib * limits.MIB + 1
    declared = unfinished(server, path, f"Content-Length: {size}")
    chunked = unfinished(server, path, "Transfer-Encoding: chunked", b"%x\r\n%b\r\n" % (size, b" " * size))
    assert f"{mib} MiB" in refusal(declared, 413)["detail"]
    assert f"{mib} MiB" in refusal(chunked, 413)["detail"]


def test_a_body_of_exactly_the_limit_is_priced_even_in_chunks(server, item):
    body = json.dumps(item).encode().ljust(limits.ITEM_BYTES)
    assert server.http.post("/v1/predict", content=iter([body[:10], body[10:]])).status_code == 200


@pytest.mark.parametrize(
    ("path", "name", "most"),
    [
        ("/v1/predict/batch", "items", 10_000),
        ("/v1/predict/batch?explain=true", "items", 1_000),
        ("/v1/skew", "items", 10_000),
        ("/v1/sales", "sales", 10_000),
    ],
)
def test_too_many_entries_are_refused(server, path, name, most):
    reply = server.http.post(path, json={name: [{"size_mm": 40}] * (most + 1)})
    assert f"limit of {most:,}" in refusal(reply, 422)["detail"]


def test_deep_nesting_is_refused(server):
    assert "depth" in refusal(server.http.post("/v1/predict", content="[" * 100_000 + "]" * 100_000), 422)["detail"]
    nested = '{"brand": ' + "[" * 1000 + "]" * 1000 + "}"
    assert refusal(server.http.post("/v1/predict", content=nested), 422)["field"] == "brand"


def test_a_full_worker_sheds_long_requests_and_still_prices_lone_items(server, item):
    batch = json.dumps({"items": [item]}).encode()
    with ExitStack() as stack:
        held = [stack.enter_context(half_sent(server, "/v1/predict/batch", batch)) for _ in range(limits.OPEN_REQUESTS)]
        reply = server.http.post("/v1/predict/batch", content=batch)
        refusal(reply, 503)
        assert reply.headers["Retry-After"] == "1"
        assert server.http.post("/v1/predict", json=item).status_code == 200
        assert server.http.get("/health/ready").status_code == server.http.get("/metrics").status_code == 200
        assert held[0]().status_code == 200
    # The others hung up, which frees their places and is no fault of the service's.
    until(lambda: sum(line.get("status") == 499 for line in server.lines()) == limits.OPEN_REQUESTS - 1)
    assert server.http.post("/v1/predict/batch", content=batch).status_code == 200
