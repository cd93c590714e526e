import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from features.errors import BadInput
from store import registry
from store.database import open_database
from store.sales import undo_imports
from store.specs import last_spec
from tests.markets import watch_frame, watch_spec
from tests.shops import Shop
from tests.store.shop import damage, later_frame, record
from training import job
from training.job import HELD, OVERTAKEN, train

pytestmark = pytest.mark.slow

SPEC = watch_spec()
HISTORY = watch_frame(800).assign(sale_id=range(800))


@pytest.fixture(scope="module")
def first_version(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "goingrate.db"
    with open_database(f"sqlite:///{path}") as database:
        record(database, HISTORY)
        train(database, SPEC)
    return path


@pytest.fixture
def trained(first_version, tmp_path):
    with open_database(f"sqlite:///{shutil.copy(first_version, tmp_path)}") as database:
        yield database


def in_cents(frame):
    return frame.assign(price=frame.price * 100)


def shuffled(frame):
    return frame.assign(price=np.random.default_rng(0).permutation(frame.price))


def test_the_first_model_and_an_ordinary_retraining_are_promoted(database):
    with pytest.raises(BadInput, match="goingrate import"):
        train(database, SPEC)
    record(database, HISTORY)
    assert train(database, SPEC).promoted
    record(database, later_frame(150))
    second = train(database, SPEC)
    assert second.promoted
    assert second.live_version == 2
    assert second.card.sales == 950
    assert last_spec(database) == SPEC


def test_a_real_rise_of_the_market_is_promoted(trained):
    record(trained, later_frame(200).eval("price = price * 1.1"))
    assert train(trained, SPEC).promoted


@pytest.mark.parametrize(("rows", "factor"), [(30, 100), (1200, 100), (300, 0.01)])
def test_a_wrong_unit_names_its_import_whether_few_or_most_of_the_sales(trained, rows, factor):
    honest = later_frame(700)
    honest.loc[0, "price"] *= 100
    record(trained, honest)
    wrong = record(trained, later_frame(rows, 2, "2025-01-03").eval(f"price = price * {factor}"))
    refused = train(trained, SPEC)
    assert not refused.promoted
    assert refused.version == 2
    assert refused.live_version == 1
    assert refused.verdict.endswith(f"goingrate imports undo {wrong}")


def test_corrections_into_a_wrong_unit_are_caught_and_undone(trained):
    twice = [record(trained, in_cents(HISTORY)) for _ in range(2)]
    assert train(trained, SPEC).verdict.endswith("undo 2 3")
    for import_id in twice:
        undo_imports(trained, import_id)
    assert train(trained, SPEC).promoted


def test_a_lone_typo_passes_but_many_one_sale_batches_in_cents_do_not(trained):
    sales = later_frame(60)
    record(trained, in_cents(later_frame(1, seed=9)))
    assert train(trained, SPEC).promoted
    batches = [record(trained, (in_cents(sales) if n % 5 == 0 else sales)[n : n + 1], SPEC) for n in range(60)]
    assert train(trained, SPEC).verdict.endswith(f"undo {' '.join(map(str, batches[::5]))}")


def test_a_worse_spec_is_not_promoted(trained):
    blind = SPEC.with_features({name: f for name, f in SPEC.features.items() if SPEC.columns_of(name) == ("size_mm",)})
    refused = train(trained, blind)
    assert not refused.promoted
    assert "pinball loss" in refused.verdict


@pytest.mark.parametrize("junk", [later_frame(300), watch_frame(1500, 3).query("sold_at < '2024-09'")])
def test_prices_on_the_wrong_rows_are_not_promoted_whether_new_or_old(trained, junk):
    record(trained, shuffled(junk))
    assert not train(trained, SPEC).promoted


def test_a_rollback_holds_until_it_is_lifted(trained):
    assert train(trained, SPEC).promoted
    registry.rollback(trained)
    held = train(trained, SPEC)
    assert (held.verdict, held.live_version) == (HELD, 1)
    assert train(trained, SPEC, resume=True).live_version == 4
    assert not registry.standing(trained).held


def test_of_two_trainings_at_once_the_later_is_not_promoted_unseen(trained):
    def other_finishes(step, share):
        if share == 1:
            assert train(trained, SPEC, seed=1).promoted

    late = train(trained, SPEC, progress=other_finishes)
    assert (late.version, late.verdict, late.live_version) == (3, OVERTAKEN, 2)


def test_a_training_cut_off_while_it_writes_leaves_the_registry_as_it_was(trained, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = registry.list_models(trained)
    monkeypatch.setattr(registry, "_push", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(trained, SPEC)
    assert registry.list_models(trained) == before


KILLED_WHILE_WRITING = """
import os, sys
from store import registry
from store.database import open_database
from tests.markets import watch_spec
from training.job import train
registry._push = lambda *_, **__: os.kill(os.getpid(), 9)
train(open_database(sys.argv[1]), watch_spec())
"""


def test_a_training_killed_while_it_writes_leaves_the_registry_sound(database, database_url):
    record(database, HISTORY[:200])
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, database_url], cwd=Path(__file__).parents[2])
    assert (killed.returncode, registry.list_models(database)) == (-9, [])
    assert train(database, SPEC).live_version == 1


def test_training_replaces_a_live_model_that_does_not_load(trained):
    damage(trained, 1)
    assert train(trained, SPEC).live_version == 2


def test_if_the_spec_that_follows_the_history_does_worse_the_old_one_is_trained(tmp_path, monkeypatch):
    shop, frame = Shop(tmp_path), watch_frame(900)
    shop.take(frame.head(400))
    poor = shop.spec.with_features({"size_mm": shop.spec.features["size_mm"]})
    with shop.database() as database:
        job.train(database, shop.spec)
        shop.take(frame)
        monkeypatch.setattr(job, "following_history", lambda *_: poor)
        trained = job.train(database, shop.spec)
    assert (trained.promoted, trained.card.sales, trained.spec_changes) == (True, 900, [])
