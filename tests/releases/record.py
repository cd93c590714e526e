"""Records what a release stores: python -m tests.releases.record PATH/TO/goingrate RELEASE

The command is that release's own, installed from its commit. It needs GOINGRATE_TEST_POSTGRES_URL and pg_dump.
"""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.databases import new_postgres_database
from tests.main_job import clean_environment, listening
from tests.markets import watch_frame
from tests.servers import until, watch_records

ITEMS = [
    *watch_records(4, seed=5, without=["price"]),
    {"brand": "Quill", "size_mm": 41, "sold_at": "2025-03-01"},
    {"reference": "R0001", "sold_at": "2025-01-04"},
]
DETAILS = "/v1/predict/batch?comparables=2&explain=true"


def use(command, folder, url):
    """Imports, two trainings, reported sales, a correction, a withdrawal and logged requests. Gives the answers."""
    environment = clean_environment() | {"GOINGRATE_DATABASE_URL": url}

    def run(*words):
        subprocess.run([command, *words], cwd=folder, env=environment, check=True)

    history = watch_frame(170).assign(link=[f"https://shop.example/{n}" for n in range(170)])
    history[:140].to_csv(folder / "without-ids.csv", index=False)
    history[140:].assign(sale_id=[f"s{n}" for n in range(30)]).to_csv(folder / "with-ids.csv", index=False)
    for words in (["import", "without-ids.csv"], ["train"], ["import", "with-ids.csv"], ["train"]):
        run(*words)
    later = watch_frame(12, seed=3).assign(sold_at="2025-01-02", sale_id=[f"later{n}" for n in range(12)])
    reported = later.to_dict("records")
    with listening([command, "serve"], folder, env=environment) as http:
        for sales in (reported, [reported[0] | {"price": reported[0]["price"] + 10}]):
            http.post("/v1/sales", json={"sales": sales}).raise_for_status()
        http.delete("/v1/sales/s3").raise_for_status()
    with listening([command, "serve"], folder, env=environment) as http:
        answers = http.post(DETAILS, json={"items": ITEMS}).raise_for_status().json()["predictions"]
        until(lambda: http.get("/v1/skew").json()["rows"] == len(ITEMS))
        traffic = {"items": watch_records(120, seed=6, without=["price"])}
        recorded = {
            "items": ITEMS,
            "predictions": answers,
            "models": http.get("/v1/models").json()["models"],
            "columns": http.post("/v1/skew", json=traffic).json()["columns"],
        }
    run("export", "-o", "export.csv")
    return recorded


def record(command, target):
    target.mkdir()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (target / "answers.json").write_text(json.dumps(use(command, folder, "sqlite:///goingrate.db")) + "\n")
        subprocess.run([command, "backup", "whole.db"], cwd=folder, env=clean_environment(), check=True)
        (target / "sqlite.gz").write_bytes(gzip.compress((folder / "whole.db").read_bytes(), mtime=0))
        for file in ("goingrate.toml", "without-ids.csv", "with-ids.csv", "export.csv"):
            shutil.copy(folder / file, target)
    with tempfile.TemporaryDirectory() as name, new_postgres_database() as url:
        use(command, Path(name), url)
        subprocess.run(["pg_dump", "--format=custom", f"--file={target / 'postgresql.dump'}", url], check=True)


if __name__ == "__main__":
    record(sys.argv[1], Path(__file__).with_name(sys.argv[2]))
