import json

import pytest
from typer.testing import CliRunner

from goingrate.cli import app
from tests.markets import watch_frame


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GOINGRATE_DATABASE_URL", raising=False)
    monkeypatch.delenv("GOINGRATE_SPEC", raising=False)
    watch_frame(40).assign(link="https://shop.example/a").to_csv("sales.csv", index=False)
    return lambda words: CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout


def test_init_writes_the_spec_says_what_it_left_out_and_stores_nothing(run, tmp_path):
    assert "link: left out: links" in run("init sales.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["goingrate.toml", "sales.csv"]


def test_an_import_is_listed_exported_and_undone(run):
    report = json.loads(run("import sales.csv --json"))
    assert (report["added"], report["date_column"]) == (40, "sold_at")
    assert "0 sales added, 40 already stored" in run("import sales.csv")
    assert "40 kept" in run("imports undo 1")
    assert "undone" in run("imports")
    assert "Wrote 40 sales" in run("export -o out.csv")
    assert json.loads(run("imports undo 2 --json"))["removed"] == 40
    assert json.loads(run("export -o out.csv --json"))["sales"] == 0
