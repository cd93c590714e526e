"""A model as it is stored and served: with its card, its comparables and its snapshot. It never changes."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from features.items import Array
from pricing.comparables import ComparableSales
from pricing.model import Model
from pricing.scores import Scorecard

Check = Literal["missing", "unseen", "distribution"]


@dataclass(frozen=True)
class HeldOutScores(Scorecard):
    held_out: Literal["newest", "random"]


@dataclass(frozen=True)
class Card:
    """What a person would ask about a model, and what a form for it needs."""

    sales: int
    data_hash: str
    seed: int
    first_day: str | None
    last_day: str | None
    example: dict[str, Any]  # an item
    suggestions: dict[str, list[str]]  # the commonest labels of each column that may be shown
    parents: dict[str, list[str]]  # in the same order, the label that each nests in
    importance: dict[str, float]  # each feature's share of the centre's gain
    scores: HeldOutScores


@dataclass(frozen=True, slots=True)
class Tally:
    counts: list[int]  # in each bin, of the values that are neither missing nor unseen
    unseen: int
    missing: int


@dataclass(frozen=True, slots=True)
class Profile:
    """One column, feature or prediction, as it was in training."""

    bins: list[float]  # the edges between them or, for labels and codes, the values with a bin of their own
    labels: list[str]  # one for each bin
    tally: Tally
    median: float | None
    usual_shifts: dict[Check, float]  # the largest between healthy sets of rows


@dataclass(frozen=True)
class Snapshot:
    """What traffic should look like. `monitoring` takes it and reads it."""

    profiles: dict[str, Profile]
    seen_labels: dict[str, Array]  # for a category, under the name of its profile; sorted

    def without(self, hidden: Collection[str]) -> Self:
        """With the values of these columns no longer spelt out."""
        profiles = dict(self.profiles)
        for key in profiles.keys() & {f"column {name}" for name in hidden}:
            labels = [f"bin {position}" for position, _ in enumerate(profiles[key].labels, 1)]
            profiles[key] = replace(profiles[key], labels=labels)
        return replace(self, profiles=profiles)


@dataclass(frozen=True, slots=True)
class FullFit:
    """The sales from which a version's trees, and its scores, were last made."""

    sales: int
    last_id: int
    last_day: float


@dataclass(frozen=True, eq=False)
class ModelVersion(Model):
    card: Card
    comparables: ComparableSales
    snapshot: Snapshot
    last_id: int  # of the sales that it has learned from
    full_fit: FullFit | None  # model format 1 had none
