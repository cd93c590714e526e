import json
import subprocess
import sys
from pathlib import Path

import pytest

from goingrate import output
from goingrate.settings import Settings
from service.live import current
from store.database import open_database
from store.sales import add_sales, stored_rows
from store.specs import last_spec
from tests.databases import new_postgres_database
from tests.markets import watch_frame, watch_spec
from tests.store.shop import add_live, record, save_spec
from tests.store.test_sales import sale


def test_train_promote_and_roll_back_with_only_the_database(run):
    with Settings().database() as database:
        record(database, watch_frame(400))
        save_spec(database, watch_spec())
    code, printed, _ = run("train")
    assert code == 0
    for shown in ("Pinball", "Coverage", "Width", "MAE", "MAPE", "Median error", "Within 10%", "Group median"):
        assert shown in printed
    first, second = json.loads(run("models", "--json")[1])["models"][0], json.loads(run("train", "--json")[1])
    assert second["promoted"]
    assert second["card"] == first["card"]
    assert json.loads(run("rollback", "--json")[1]) == {"live_version": 1, "held": True}
    code, printed, _ = run("train", "--seed", "1")
    assert code == 3
    assert "goingrate promote 3" in printed
    assert run("promote", "3")[:2] == (0, "Version 3 is live.\n")
    assert "live 3" in run("models")[1]


@pytest.mark.parametrize("words", [["train"], ["promote", "7"], ["rollback"], ["backup", "no/such/folder.db"]])
def test_bad_input_exits_2_with_a_message(run, words):
    code, printed, errors = run(*words)
    assert (code, printed, errors[:7]) == (2, "", "Error: ")


def test_a_database_that_cannot_be_opened_exits_1(run, monkeypatch):
    monkeypatch.setenv("GOINGRATE_DATABASE_URL", "sqlite:///no/such/folder.db")
    code, _, errors = run("migrate")
    assert code == 1
    assert "no/such/folder.db" in errors


def test_help_imports_nothing_heavy():
    script = "import sys, goingrate.cli; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "pydantic", "sqlalchemy", "fastapi"} & set(imported.split())


def test_settings_do_not_show_secrets():
    assert "hunter2" not in repr(Settings(database_url="postgresql://u:hunter2@h/d", admin_key="hunter2"))


def test_the_users_text_is_neither_markup_nor_a_terminal_command(capsys):
    output.table(["[red]a"], [["[/bold] :smile: \x1b[2J\udce9"]])
    output.say("\x1b]0;title\x07")
    printed = capsys.readouterr().out
    assert "[red]a" in printed
    assert r"[/bold] :smile: \x1b[2J\udce9" in printed
    assert "\x1b" not in printed


def stock(database, model):
    record(database, watch_frame(20))
    save_spec(database, model.spec)
    add_live(database, model)


def assert_restored(original, url):
    with open_database(url) as copy:
        assert list(stored_rows(copy)) == list(stored_rows(original))
        assert (last_spec(copy), current(copy).model.card) == (last_spec(original), current(original).model.card)
        assert add_sales(copy, [sale()], "after", watch_spec()).import_id == 2


def test_sqlite_is_restored_from_a_backup_made_while_it_is_in_use(run, model):
    with Settings().database() as database:
        stock(database, model)
        with database.write():
            assert run("backup", "monday.db")[0] == 0
        assert run("backup", "monday.db")[0] == 2
        assert_restored(database, "sqlite:///monday.db")


def test_postgresql_is_restored_from_a_dump(postgres_url, model, tmp_path):
    with open_database(postgres_url) as database, new_postgres_database() as empty:
        stock(database, model)
        subprocess.run(["pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", postgres_url], check=True)
        restore = ["pg_restore", "--no-owner", "--single-transaction", f"--dbname={empty}", tmp_path / "dump"]
        subprocess.run(restore, check=True)
        assert_restored(database, empty)


@pytest.mark.slow
def test_training_says_how_the_spec_has_followed_the_history_and_writes_it(run):
    frame = watch_frame(600)
    frame.drop_duplicates("reference").head(60).to_csv("first.csv", index=False)
    frame.to_csv("all.csv", index=False)
    assert [run("import", name)[0] for name in ("first.csv", "all.csv")] == [0, 0]
    assert "reference is now read, as a category" in run("train")[1]
    assert "reference_median_sold" in Path("goingrate.toml").read_text()
    assert "The spec has changed" not in run("train")[1]
