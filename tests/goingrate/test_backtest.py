import json

import pytest
from typer.testing import CliRunner

from goingrate.cli import app
from tests.markets import watch_frame


@pytest.fixture
def backtest_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GOINGRATE_DATABASE_URL", raising=False)

    def printed(frame, *options):
        frame.to_csv("sales.csv", index=False)
        for words in ["import", "sales.csv"], ["backtest", "--refits", "2", *options]:
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0
        return result.stdout

    return printed


def test_the_tables_show_live_beside_frozen_and_keep_labels_as_text(backtest_of):
    printed = backtest_of(watch_frame(400).replace({"brand": {"Aster": "[red]Aster[/red]"}}))
    for shown in ("Live", "Frozen", "Group median", "Period", "Quoted q50", "[red]Aster[/red]"):
        assert shown in printed


def test_json_starts_on_the_day_asked_for(backtest_of):
    frame = watch_frame(400)
    since = frame.sold_at[300]
    report = json.loads(backtest_of(frame, "--since", since, "--json"))
    assert report["by_round"][0]["name"].startswith(since)
    assert report["by_round"][0]["learned_from"] == (frame.sold_at < since).sum()
    assert report["model"]["sales"] == (frame.sold_at >= since).sum()


def test_without_dates_it_says_that_it_cross_validates(backtest_of):
    printed = backtest_of(watch_frame(300, dated=False))
    assert "cross-validation" in printed
    assert "Fold 2" in printed
    assert "Frozen" not in printed
