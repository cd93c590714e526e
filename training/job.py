"""The batch job: learn from every stored sale, store the version, and promote it if it is sound."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from features.errors import BadInput
from features.items import Sales
from features.spec import Spec
from ingest.inference.following import changes, following_history, keeping_lines
from pricing.version import Card, ModelVersion
from store import registry
from store.database import Database
from store.sales import has_learned_undone, imports_supplying, load_sales, restated, revision
from store.specs import last_spec
from training.copies import without_copies
from training.gate import Incumbent, is_sound_refresh, market_objection, score_objection, unit_objection
from training.learning import FEWEST_TO_SCORE, learn
from training.moves import Moves, price_moves
from training.parallel import Progress, no_progress
from training.refreshing import can_refresh, refresh
from training.splits import require_sales

LEARNING_SHARE = 0.9  # of the progress bar
HELD = "A rollback is holding the live version. To let training promote again, run: goingrate train --resume"
OVERTAKEN = "The live version changed while this one was being trained. Train again to compare with it."


@dataclass(frozen=True, slots=True)
class Trained:
    version: int
    promoted: bool
    verdict: str
    live_version: int | None
    pruned: list[int]
    card: Card
    copies: int  # stored rows that repeat another sale, and were learned from once
    spec_changes: list[str]  # since the live version
    refreshed: bool  # it keeps the trees, and so the scores, of the last full fit
    baseline_share: float
    moves: Moves | None


def train(
    database: Database,
    spec: Spec,
    seed: int = 0,
    resume: bool = False,
    progress: Progress = no_progress,
    keep_spec: Callable[[Spec], None] = lambda spec: None,
    full: bool = False,
) -> Trained:
    """`keep_spec` is given the spec of a promoted version, if that has followed the history."""
    progress("Reading the sales", 0)
    standing, now, stored = registry.standing(database), revision(database), last_spec(database)
    is_held, followed = standing.held and not resume, following_history(spec, database, without_copies)
    # If the spec that the history suggests does worse, the new sales are still learned.
    for tried in (followed, keeping_lines(spec, followed)):
        rows = load_sales(database, tried, revision=now)
        if not len(rows):
            raise BadInput("There are no sales to learn from. Store some with: goingrate import FILE")
        sales = without_copies(rows)
        require_sales(len(sales), FEWEST_TO_SCORE, copies=len(rows) - len(sales))
        live = _incumbent(database, standing, tried, sales, now)
        barred = HELD if is_held else live and unit_objection(live, partial(imports_supplying, database))
        if refreshed := None if full or barred else _refreshed(live, tried, sales, seed, progress):
            model, objection = refreshed, None
        else:
            model, objection = _fitted(None if barred else live, tried, sales, seed, progress)
        objection = barred or objection
        if barred or not objection or followed.features == spec.features:
            break

    progress("Storing the model", 1)
    moves = price_moves(live.version, live.market, live.sales, model, sales) if live else None
    approval = f"It passed the checks against version {live.version}." if live else "It is the first model to serve."
    if live is None and standing.promoted:
        approval = f"Version {standing.promoted[0]} was no measure: it is damaged, or it learned from an undone import."
    # Unless the spec has changed, an import that ran meanwhile keeps the one that it saved.
    version = None if objection else registry.add_and_promote(database, model, approval, standing, tried != stored)
    if version is None:
        objection = objection or OVERTAKEN
        version = registry.add_model(database, model, objection, standing)
    elif tried != spec:
        keep_spec(tried)
    return Trained(
        version=version,
        promoted=not objection,
        verdict=objection or approval,
        pruned=registry.prune(database),
        live_version=registry.status(database).live_version,
        card=model.card,
        copies=len(rows) - len(sales),
        spec_changes=changes(live.model.spec if live else spec, tried),
        refreshed=refreshed is not None,
        baseline_share=model.baseline_share,
        moves=moves,
    )


def _refreshed(live: Incumbent | None, spec: Spec, sales: Sales, seed: int, progress: Progress) -> ModelVersion | None:
    """None if it takes a full fit."""
    if live is None or not can_refresh(live.model, spec, sales, seed):
        return None
    progress("Refreshing the live model", 0.1)
    model = refresh(live.model, spec, sales)
    return model if is_sound_refresh(live, model, sales) else None


def _fitted(
    live: Incumbent | None, spec: Spec, sales: Sales, seed: int, progress: Progress
) -> tuple[ModelVersion, str | None]:
    """A full fit, and any objection to it."""
    learning = learn(spec, sales, seed, lambda step, share: progress(step, share * LEARNING_SHARE))
    progress("Checking the model", LEARNING_SHARE)
    objection = market_objection(learning.model, sales, live)
    return learning.model, objection or (score_objection(live, learning, sales, seed) if live else None)


def _incumbent(database: Database, standing: registry.Standing, spec: Spec, sales: Sales, now: int) -> Incumbent | None:
    if not standing.promoted:
        return None
    try:
        version, model = registry.load_live(database, standing.promoted)
    except registry.Damaged:  # nothing can be served, so any model is better
        return None
    if has_learned_undone(database, model.last_id, model.card.sales):
        return None
    theirs = sales if model.spec == spec else load_sales(database, model.spec, revision=now)
    theirs = theirs.take(np.isin(theirs.ids, sales.ids)) if len(theirs) > len(sales) else theirs
    is_known = (sales.ids <= model.last_id) | np.isin(sales.ids, restated(database, model.last_id))
    return Incumbent(version, model, theirs, is_known)
