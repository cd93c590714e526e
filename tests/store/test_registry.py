import pytest

from features.columns import Column
from features.errors import BadInput, GoingrateError, NotFound
from pricing.predictor import predict
from service.prediction_log import PredictionLog
from store import registry
from tests.markets import watch_sales
from tests.store.shop import add_live, damage


def test_rollbacks_retrace_the_promotions_and_hold(database, model):
    add_live(database, model)
    assert registry.add_model(database, model) == 2
    add_live(database, model)
    registry.promote(database, 3)
    assert registry.standing(database) == registry.Standing((3, 1), held=False, rewritten=0)
    registry.promote(database, 2)
    assert registry.standing(database).held
    assert [registry.rollback(database), registry.rollback(database)] == [3, 1]
    with pytest.raises(BadInput, match="No version was live before"):
        registry.rollback(database)
    assert [entry.live for entry in registry.list_models(database)] == [True, False, False]
    assert registry.standing(database).held
    registry.promote(database, 1)
    assert not registry.standing(database).held


def test_a_missing_or_damaged_version_cannot_be_made_live(database, model):
    add_live(database, model, 2)
    damage(database, 1)
    with pytest.raises(NotFound):
        registry.promote(database, 10**30)
    for attempt in (lambda: registry.promote(database, 1), lambda: registry.rollback(database)):
        with pytest.raises(GoingrateError, match="Version 1 does not load"):
            attempt()
    assert registry.standing(database) == registry.Standing((2, 1), held=False, rewritten=0)


def test_pruning_spares_what_a_rollback_or_a_replay_needs(database, model, monkeypatch):
    monkeypatch.setattr(registry, "KEPT", 2)
    wider = model.spec.model_copy(update={"columns": model.spec.columns | {"strap": Column(type="ignore")}})
    monkeypatch.setattr(registry.saved, "save", lambda _, content=registry.saved.save(model): content)  # noqa: B008
    add_live(database, type("Wider", (), {"spec": wider, "card": model.card}))
    add_live(database, model, 4)
    for _ in range(3):
        registry.add_model(database, model)
    log = PredictionLog(database)
    log.record(2, 0, [{"brand": "Aster"}], predict(model, watch_sales(1).items))
    log.close()
    assert registry.prune(database) == [1, 3, 6]
    assert registry.rollback(database) == 4
    assert registry.add_model(database, model) == 9
    assert "strap" in registry.status(database).known_columns
