import subprocess
import sys

from tests.servers import COMMAND, environment, metric, until


def test_a_request_id_finds_the_request_in_the_log(server):
    server.http.post("/v1/predict", json={}, headers={"X-Request-ID": "order-17"})
    [line] = until(lambda: [line for line in server.lines() if line.get("request_id") == "order-17"])
    assert (line["method"], line["path"], line["status"], line["level"]) == ("POST", "/v1/predict", 422, "warning")


def test_a_callers_text_stays_text_in_headers_and_the_log(server):
    reply = server.http.get('/v1/a%0A{"level":"error"}%1B[2J', headers={"X-Request-ID": '"<script>'})
    assert "script" not in reply.headers["X-Request-ID"]
    [line] = until(lambda: [line for line in server.lines() if line.get("request_id") == reply.headers["X-Request-ID"]])
    assert line["path"] == '/v1/a\n{"level":"error"}\x1b[2J'
    assert "\x1b" not in server.log()


def test_a_successful_prediction_is_counted_and_not_written_to_the_log(server, item):
    def counts():
        requests = metric(server, "goingrate_requests_total", route="/v1/predict")
        timed = metric(server, "goingrate_request_seconds_count", route="/v1/predict")
        return [count or 0 for count in (requests, timed, metric(server, "goingrate_items_priced_total"))]

    before = counts()
    reply = server.http.post("/v1/predict", json=item)
    assert counts() == [count + 1 for count in before]
    assert reply.headers["X-Request-ID"] not in [line.get("request_id") for line in server.lines()]


def test_a_port_in_use_is_a_failure_that_says_so(server, tmp_path):
    words, settings = [COMMAND, "serve", "--port", str(server.port)], environment("sqlite:///goingrate.db")
    done = subprocess.run(words, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Choose another --host or --port" in done.stderr


def test_the_service_loads_neither_lightgbm_nor_pandas():
    check = "import sys, service.app; print(*{'lightgbm', 'pandas'} & set(sys.modules), end='')"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, check=True).stdout == b""
