"""Every command that a message advises is run here as it is printed."""

import ast
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from goingrate.settings import Settings
from store.sales import stored_rows
from store.specs import last_spec
from tests.markets import watch_frame

ROOT = Path(__file__).parents[2]
PACKAGES = ("audit", "features", "goingrate", "ingest", "monitoring", "pricing", "service", "store", "training")
ADVICE = re.compile(r'(?:: |`)goingrate ([a-z]+(?: undo)?(?: (?:--[a-z]+|[A-Z]+\b|\d+|"[^"]*"))*)')


def advice_in_the_source():
    found = set()
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found |= set(ADVICE.findall(node.value))
    return found


def advised(printed):
    return [shlex.split(command) for command in ADVICE.findall("\n".join(printed[1:]))]


def count():
    with Settings().database() as database:
        return len(list(stored_rows(database)))


@pytest.fixture
def trained(run):
    watch_frame(300).to_csv("sales.csv", index=False)
    assert (run("import", "sales.csv")[0], run("train")[0]) == (0, 0)


@pytest.mark.slow
def test_every_advised_command_works(run, trained):
    with closing(sqlite3.connect("shop.db")) as theirs:
        watch_frame(300).to_sql("sales", theirs, index=False)
    filled = {"FILE": "sales.csv", "URL": "sqlite:///shop.db"}
    # These are printed with values, or are only mentioned.
    endings = {"imports undo": "1", "promote": "1", "predict": "sales.csv -o out.csv"}
    commands = sorted(
        advice_in_the_source(), key=lambda command: (command == "imports undo", command == "promote", command)
    )
    assert {"migrate", "train --resume", "import FILE", "imports undo"} <= {*commands}
    for command in commands:
        words = [filled.get(word, word) for word in shlex.split(f"{command} {endings.get(command, '')}")]
        code, out, errors = run(*words)
        assert code == 0, f"{command}: {out}{errors}"


@pytest.mark.slow
def test_the_advice_on_wrong_units_removes_them_all(run, trained):
    for seed in (1, 2):
        watch_frame(40, seed).eval("price = price * 100").to_csv("cents.csv", index=False)
        assert advised(run("import", "cents.csv")) == [["imports", "undo", str(seed + 1)]]
    undo, promote = advised(run("train"))
    assert (undo, run(*undo)[0], count()) == (["imports", "undo", "2", "3"], 0, 300)
    assert run(*promote)[0] == 0


@pytest.mark.slow
def test_a_repaired_history_is_promoted_and_a_spec_only_with_its_model(run):
    watch_frame(300).eval("price = price * 100").to_csv("cents.csv", index=False)
    watch_frame(300).to_csv("sales.csv", index=False)
    for words in ("import cents.csv", "train", "imports undo 1", "import sales.csv", "train", "rollback"):
        assert run(*words.split())[0] == 0, words
    spec = Path("goingrate.toml")
    spec.write_text(spec.read_text().replace('price = "price"', 'price = "price"\ncurrency = "CHF"'))
    held = run("train")
    with Settings().database() as database:
        assert (held[0], last_spec(database).currency) == (3, None)
        assert run(*advised(held)[0])[0] == 0
        assert last_spec(database).currency == "CHF"
