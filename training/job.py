"""The batch job: learn from every stored sale, store the version, and promote it if it is sound."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from features.errors import BadInput
from features.items import Sales
from features.spec import Spec
from pricing.version import Card
from store import registry
from store.database import Database
from store.sales import imports_supplying, load_sales, restated, revision, undone_since_training
from store.specs import last_spec
from training.gate import Incumbent, score_objection, unit_objection
from training.learning import learn
from training.parallel import Progress, no_progress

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


def train(
    database: Database, spec: Spec, seed: int = 0, resume: bool = False, progress: Progress = no_progress
) -> Trained:
    progress("Reading the sales", 0)
    standing, now, edited = registry.standing(database), revision(database), spec != last_spec(database)
    sales = load_sales(database, spec, revision=now)
    if not len(sales):
        raise BadInput("There are no sales to learn from. Store some with: goingrate import FILE")

    learning = learn(spec, sales, seed, lambda step, share: progress(step, share * LEARNING_SHARE))

    progress("Comparing with the live model", LEARNING_SHARE)
    live = _incumbent(database, standing, spec, sales, now)
    if standing.held and not resume:
        objection: str | None = HELD
    elif live is None:
        objection = None
    else:
        objection = unit_objection(live, partial(imports_supplying, database))
        objection = objection or score_objection(live, learning, sales, seed)

    progress("Storing the model", 1)
    approval = f"It passed the checks against version {live.version}." if live else "It is the first model to serve."
    if live is None and standing.promoted:
        approval = f"Version {standing.promoted[0]} was no measure: it is damaged, or most of its sales were undone."
    # Unless the spec was edited, an import that ran meanwhile keeps the one that it saved.
    version = None if objection else registry.add_and_promote(database, learning.model, approval, standing, edited)
    if version is None:
        objection = objection or OVERTAKEN
        version = registry.add_model(database, learning.model, objection, standing)
    pruned, live_version = registry.prune(database), registry.status(database).live_version
    verdict = objection or approval
    return Trained(version, objection is None, verdict, live_version, pruned, learning.model.card)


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
    is_known = (sales.ids <= model.last_id) | np.isin(sales.ids, restated(database, model.last_id))
    return Incumbent(version, model, theirs, is_known)
