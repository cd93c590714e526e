"""How far a new version moves the prices that the live one quotes."""

from dataclasses import dataclass

import numpy as np

from features.groups import groups_of
from features.items import Sales, today
from pricing.market import Market
from pricing.model import Model
from pricing.predictor import predict
from pricing.scores import Q50
from training.scoring import main_group

ITEMS = 2_000  # the newest that sold
FEWEST_OF_A_GROUP, MOST_GROUPS = 10, 5
NOTICEABLE = 0.02  # a group's move


@dataclass(frozen=True, slots=True)
class GroupMove:
    name: str
    items: int
    move: float  # the median, with its sign


@dataclass(frozen=True, slots=True)
class Moves:
    """Changes of q50, as shares of it."""

    since_version: int
    items: int
    median: float  # of their sizes
    one_in_twenty: float
    group_column: str | None
    groups: list[GroupMove]  # those that move noticeably, furthest first


def price_moves(version: int, live: Market, theirs: Sales, model: Model, ours: Sales) -> Moves:
    """Each prices the same sales, as its own spec reads them, for today."""
    rows = np.argsort(ours.days, kind="stable")[-ITEMS:]
    days = np.full(len(rows), today())
    before, after = (
        predict(live.model, theirs.items.take(rows), live, days),
        predict(model, ours.items.take(rows), None, days),
    )
    moves, column, groups = after.unrounded[:, Q50] / before.unrounded[:, Q50] - 1, main_group(model.spec), []
    if column is not None:
        hashes, group_of = groups_of(after.matches.items, (column,))
        for group in np.flatnonzero((np.bincount(group_of) >= FEWEST_OF_A_GROUP) & (hashes != 0)):
            own = np.flatnonzero(group_of == group)
            groups.append(GroupMove(str(after.matches.items[column][own[0]]), len(own), float(np.median(moves[own]))))
    groups = sorted((group for group in groups if abs(group.move) >= NOTICEABLE), key=lambda group: -abs(group.move))
    median, far = np.quantile(np.abs(moves), [0.5, 0.95]).tolist()
    return Moves(version, len(rows), median, far, column, groups[:MOST_GROUPS])
