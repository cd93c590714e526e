"""What each release stored still opens, whole. The folders here were written by `record.py`."""

import gzip
import json
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.databases import new_postgres_database
from tests.servers import COMMAND, environment, serving, watch_records

pytestmark = pytest.mark.slow
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))


class Upgraded:
    """A release's working folder and database, migrated by today's code."""

    def __init__(self, release, folder, url):
        self.release, self.folder, self.url = release, folder, url
        self.recorded = json.loads((release / "answers.json").read_text())
        shutil.copytree(release, folder, dirs_exist_ok=True)
        if url.startswith("sqlite"):
            (folder / "goingrate.db").write_bytes(gzip.decompress((release / "sqlite.gz").read_bytes()))
        else:
            subprocess.run(["pg_restore", "--no-owner", f"--dbname={url}", release / "postgresql.dump"], check=True)
        self.run("migrate")

    def run(self, *words):
        command = [COMMAND, *words, "--json"]
        done = subprocess.run(command, cwd=self.folder, env=environment(self.url), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def exported(self):
        self.run("export", "-o", "now.csv")
        return (self.folder / "now.csv").read_text()


@pytest.fixture(
    params=[(release, kind) for release in RELEASES for kind in ("sqlite", "postgresql")],
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def upgraded(request, tmp_path):
    release, kind = request.param
    with nullcontext(f"sqlite:///{tmp_path / 'goingrate.db'}") if kind == "sqlite" else new_postgres_database() as url:
        yield Upgraded(release, tmp_path, url)


def assert_holds(now, then, place="answer"):
    """All that the release said is still said. Later releases may add fields."""
    if isinstance(then, dict):
        for key in then.keys() - {"prediction_id", "created_at"}:
            assert key in now, f"{place} lacks {key}"
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{position}]")
    else:
        assert now == (pytest.approx(then, rel=1e-6) if isinstance(then, float) else then), place


def test_its_models_and_its_log_answer_as_they_did(upgraded):
    recorded = upgraded.recorded
    with serving(upgraded.url) as server:
        replay = server.http.get("/v1/skew").json()["replay"]
        assert (replay["checked"], replay["mismatched"]) == (len(recorded["items"]), 0)
        answers = server.http.post("/v1/predict/batch?comparables=20&explain=true", json={"items": recorded["items"]})
        for now, then in zip(answers.json()["predictions"], recorded["predictions"], strict=True):
            # The order of comparables and the wording of warnings are the release's, not the model's.
            listed = [{key: sale[key] for key in ("price", "sold_at", "item")} for sale in now["comparables"]]
            assert then.pop("comparables")[0] in listed
            assert all(each.split()[0] in " ".join(now["warnings"]) for each in then.pop("warnings"))
            assert_holds(now, then)
        assert_holds(server.http.get("/v1/models").json()["models"], recorded["models"], "models")
        traffic = {"items": watch_records(120, seed=6, without=["price"])}
        assert_holds(server.http.post("/v1/skew", json=traffic).json()["columns"], recorded["columns"], "skew")


def test_its_sales_are_all_there_and_its_files_add_nothing(upgraded):
    before = (upgraded.release / "export.csv").read_text()
    assert upgraded.exported() == before
    again = upgraded.run("import", "without-ids.csv", "with-ids.csv")
    assert (again["added"], again["corrected"], again["withdrawn"]) == (0, 0, 1)
    assert upgraded.exported() == before


def test_it_rolls_back_and_trains_on(upgraded):
    assert upgraded.run("rollback")["live_version"] == 1
    assert upgraded.run("train", "--resume")["live_version"] == 3
