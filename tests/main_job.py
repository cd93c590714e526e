"""Import, train, price and serve in an empty folder, as a user would: python -m tests.main_job PATH/TO/goingrate"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd

from tests.markets import watch_frame
from tests.servers import free_port, until

QUANTILES = ["q10", "q50", "q90"]


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(("GOINGRATE_", "PYTHON"))}


@contextmanager
def listening(command, folder, **options):
    port = free_port()
    environment = options.pop("env", clean_environment()) | {"GOINGRATE_HTTP_PORT": str(port)}
    with (
        subprocess.Popen(command, cwd=folder, env=environment, **options) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):

        def is_ready():
            assert server.poll() is None, "the server stopped"
            with suppress(httpx.TransportError):
                return http.get("/health/ready").is_success

        try:
            until(is_ready, seconds=300)
            yield http
        finally:
            server.terminate()


def main_job(command, folder):
    frame = watch_frame(900)
    frame[:800].to_csv(folder / "sales.csv", index=False)
    items = frame[800:].drop(columns="price")
    items.to_csv(folder / "items.csv", index=False)
    for name in ("features", "store", "random", "signal", "pickle"):
        (folder / f"{name}.py").write_text("raise SystemExit('a file of the user was imported')\n")
    for words in ("migrate", "import sales.csv", "train", "predict items.csv -o priced.csv"):
        subprocess.run([command, *words.split()], cwd=folder, env=clean_environment(), check=True)
    priced = pd.read_csv(folder / "priced.csv")[QUANTILES]
    assert 0.6 < frame.price[800:].reset_index(drop=True).between(priced.q10, priced.q90).mean() < 0.97
    with listening([command, "serve", "--workers", "2"], folder) as http:
        answer = http.post("/v1/predict/batch", json={"items": items.to_dict("records")}).raise_for_status().json()
        pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"])[QUANTILES], priced.astype(float), rtol=1e-9)
        assert http.post("/v1/skew", json={"items": items.to_dict("records")}).raise_for_status().json()["features"]
        assert http.get("/openapi.json").is_success


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        main_job(sys.argv[1], Path(empty))
    print("The main job works.")
