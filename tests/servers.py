"""Real server processes on loopback, started with the `goingrate` command."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPResponse
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from features.values.readers import SaleReader
from store.registry import add_model, promote
from store.sales import add_sales
from tests.markets import watch_frame
from tests.store.shop import save_spec

COMMAND = str(Path(sys.executable).with_name("goingrate"))
READ_KEY, ADMIN_KEY = "read-" + "r" * 24, "admin-" + "a" * 24
KEYS = {"GOINGRATE_API_KEY": READ_KEY, "GOINGRATE_ADMIN_KEY": ADMIN_KEY}


@dataclass
class Server:
    url: str
    port: int
    http: httpx.Client
    process: subprocess.Popen
    folder: Path

    def log(self):
        return (self.folder / "server.log").read_text()

    def lines(self):
        return [json.loads(line) for line in self.log().splitlines(keepends=True) if line.endswith("\n")]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def until(condition, seconds=120):
    """Polls, and returns the first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def environment(database_url, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GOINGRATE_")}
    return inherited | {"GOINGRATE_DATABASE_URL": database_url} | settings


@contextmanager
def serving(database_url, workers=1, files=None, **settings):
    """Yields once every worker takes requests. `files` are put in its working folder, `settings` in its environment."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as name, httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        folder = Path(name)
        for file, text in (files or {}).items():
            (folder / file).write_text(text)
        with (folder / "server.log").open("w") as log:
            process = subprocess.Popen(
                [COMMAND, "serve", "--port", str(port), "--workers", str(workers)],
                cwd=folder,
                env=environment(database_url, **settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        server = Server(url, port, http, process, folder)
        try:
            until(lambda: _is_up(server, workers))
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            server.kill()


def _is_up(server, workers):
    assert server.process.poll() is None, server.log()
    with suppress(httpx.TransportError):
        return server.log().count("startup complete") >= workers and server.http.get("/health/live").is_success


def watch_records(rows, seed, without=()):
    return json.loads(watch_frame(rows, seed).drop(columns=list(without)).to_json(orient="records"))


def stock(database, model):
    """Stores the sales that the `model` fixture learned from, and makes that model version 1, live."""
    sales = map(SaleReader(model.spec).read, watch_records(model.last_id, seed=0))
    add_sales(database, sales, "history", model.spec)
    save_spec(database, model.spec)
    promote(database, add_model(database, model))


def quantiles(answer):
    return [answer["q10"], answer["q50"], answer["q90"]]


def refusal(reply, status):
    """The problem document of a reply that must have this status."""
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json"), reply.text
    problem = reply.json()
    assert (problem["status"], problem["request_id"]) == (status, reply.headers["X-Request-ID"])
    return problem


def metric(server, name, **labels):
    """The sum of the samples with this name and these labels; None if there are none."""
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return sum(values) if values else None


@contextmanager
def half_sent(server, path, body, headers=""):
    """A request whose head is sent and whose handler now waits for the body. Yields `finish() -> response`."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"{head}{headers}\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")

        def finish():
            connection.sendall(body)
            return read_response(connection)

        yield finish


def read_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())
