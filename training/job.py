"""The batch job: learn from every stored sale, store the version, and promote it if it is sound."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from features.errors import BadInput
from features.items import Sales
from features.spec import Spec
from ingest.inference.following import changes, following_history, keeping_lines
from pricing.version import Card
from store import registry
from store.database import Database
from store.sales import imports_supplying, load_sales, restated, revision, undone_since_training
from store.specs import last_spec
from training.copies import without_copies
from training.gate import Incumbent, score_objection, unit_objection
from training.learning import FEWEST_TO_SCORE, learn
from training.parallel import Progress, no_progress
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


def train(
    database: Database,
    spec: Spec,
    seed: int = 0,
    resume: bool = False,
    progress: Progress = no_progress,
    keep_spec: Callable[[Spec], None] = lambda spec: None,
) -> Trained:
    """`keep_spec` is given the spec of a promoted version, if that has followed the history."""
    progress("Reading the sales", 0)
    standing, now, stored = registry.standing(database), revision(database), last_spec(database)
    is_held, followed = standing.held and not resume, following_history(spec, database)
    # If the spec that the history suggests does worse, the new sales are still learned.
    for tried in (followed, keeping_lines(spec, followed)):
        rows = load_sales(database, tried, revision=now)
        if not len(rows):
            raise BadInput("There are no sales to learn from. Store some with: goingrate import FILE")
        sales = without_copies(rows)
        require_sales(len(sales), FEWEST_TO_SCORE, copies=len(rows) - len(sales))
        learning = learn(tried, sales, seed, lambda step, share: progress(step, share * LEARNING_SHARE))

        progress("Comparing with the live model", LEARNING_SHARE)
        live = _incumbent(database, standing, tried, sales, now)
        objection = HELD if is_held else live and unit_objection(live, partial(imports_supplying, database))
        if objection or live is None:
            break
        objection = score_objection(live, learning, sales, seed)
        if not objection or followed.features == spec.features:
            break

    progress("Storing the model", 1)
    approval = f"It passed the checks against version {live.version}." if live else "It is the first model to serve."
    if live is None and standing.promoted:
        approval = f"Version {standing.promoted[0]} was no measure: it is damaged, or most of its sales were undone."
    # Unless the spec has changed, an import that ran meanwhile keeps the one that it saved.
    model = learning.model
    version = None if objection else registry.add_and_promote(database, model, approval, standing, tried != stored)
    if version is None:
        objection = objection or OVERTAKEN
        version = registry.add_model(database, model, objection, standing)
    elif tried != spec:
        keep_spec(tried)
    pruned, live_version = registry.prune(database), registry.status(database).live_version
    changed = changes(live.model.spec if live else spec, tried)
    copies = len(rows) - len(sales)
    return Trained(version, not objection, objection or approval, live_version, pruned, model.card, copies, changed)


def _incumbent(database: Database, standing: registry.Standing, spec: Spec, sales: Sales, now: int) -> Incumbent | None:
    if not standing.promoted:
        return None
    try:
        version, model = registry.load_live(database, standing.promoted)
    except registry.Damaged:  # nothing can be served, so any model is better
        return None
    if undone_since_training(database, model.last_id, model.card.sales) > model.card.sales / 2:
        return None
    theirs = sales if model.spec == spec else load_sales(database, model.spec, revision=now)
    theirs = theirs.take(np.isin(theirs.ids, sales.ids)) if len(theirs) > len(sales) else theirs
    is_known = (sales.ids <= model.last_id) | np.isin(sales.ids, restated(database, model.last_id))
    return Incumbent(version, model, theirs, is_known)
