import json
import shlex

import pytest

from features.errors import BadInput
from goingrate.commands.demo import PRICED, SOLD, demo
from goingrate.demo_market import watch_market
from tests.main_job import clean_environment, listening
from tests.servers import COMMAND

pytestmark = pytest.mark.slow


def test_the_market_is_seeded():
    assert watch_market(50, 20_000).equals(watch_market(50, 20_000))
    assert not watch_market(50, 20_000).equals(watch_market(50, 20_000, seed=1))


def test_the_demo_serves_its_own_market_and_its_curl_line_works(tmp_path):
    command = [COMMAND, "demo"]
    real = clean_environment() | {"GOINGRATE_DATABASE_URL": "sqlite:///real.db", "GOINGRATE_SPEC": "real.toml"}
    with (tmp_path / "out").open("w") as out, listening(command, tmp_path, env=real, stdout=out) as http:
        printed = (tmp_path / "out").read_text()
        curl = shlex.split(next(line for line in printed.splitlines() if line.startswith("curl")))
        report = http.get("/v1/skew").json()
        assert http.post(curl[1], json=json.loads(curl[-1])).json()["q50"] > 0
    assert "synthetic" in printed
    assert (report["rows"], report["outcomes"]["sales"], report["replay"]["mismatched"]) == (PRICED, SOLD, 0)
    assert {path.name for path in tmp_path.iterdir()} == {"goingrate-demo", "out"}


def test_the_demo_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "sales.csv").write_text("mine")
    with pytest.raises(BadInput, match="holds other files"):
        demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
