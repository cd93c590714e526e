"""Proposes a spec: tries many candidate features, keeps those that survive, and prunes the dead."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from audit.ablation import Ablation, ablate
from audit.study import study
from audit.variants import without_columns, without_features
from audit.verdicts import likely_leaks
from features.feature import Feature
from features.items import Sales
from features.kinds.group import Group
from features.kinds.number import Ratio
from features.kinds.recent import Window
from features.names import free_name
from features.spec import Spec
from training.parallel import Progress, no_progress, stage
from training.splits import hold_out

MOST_COMBINED = 6  # of the most useful labels, and of the most useful numbers: 15 pairs each
FEW_VALUES = 12  # a number with no more is grouped by, as a label is
WINDOWS, MOST_WINDOWED = (7, 30, 90), 3  # days, and the most useful labels that get them


@dataclass(frozen=True)
class Suggestion:
    candidates: int
    added: list[str]
    pruned_features: list[str]
    pruned_columns: list[str]
    judgement: Ablation  # on sales that took no part in the choice

    @property
    def sentence(self) -> str:
        change = self.judgement.variants[0].change
        assert change is not None
        return f"Against the current spec, on sales that took no part in choosing it: {change.verdict}."


def suggest(
    spec: Spec, sales: Sales, seed: int = 0, cluster: str | None = None, progress: Progress = no_progress
) -> tuple[Spec, Suggestion]:
    """To add takes proof, and so does to prune: only what does no better than a shadow goes."""
    choosing = hold_out(spec, sales, seed).earlier  # `ablate` holds out the rest
    columns = study(spec, choosing, seed, 0, cluster, stage(progress, "Ranking columns", 0, 0.25)).columns.by_name
    dead_columns = [name for name, column in columns.items() if not column.beats_shadows]
    lean = without_columns(spec, dead_columns)
    ranked = sorted(
        set(lean.inputs) - set(likely_leaks(spec, choosing)), key=lambda name: (-columns[name].held_out, name)
    )
    offered = candidates(lean, choosing, ranked)

    proposal = lean
    added: list[str] = []
    if lean.inputs:
        wide = lean.with_features(lean.features | offered)
        found = study(
            wide, choosing, seed, 0, cluster, stage(progress, "Trying candidates", 0.25, 0.55)
        ).features.by_name
        for name in sorted(offered, key=lambda name: -found[name].shap):
            if found[name].survives and set(found[name].near_copies).isdisjoint(added):
                added.append(name)
        kept = {*added, lean.estimate, *(name for name in lean.features if found[name].beats_shadows)}
        for name in reversed(wide.features):
            if name in kept:
                kept |= set(wide.features[name].sources) - set(wide.columns)
        proposal = without_features(wide, set(wide.features) - kept)
    judging = stage(progress, "Judging the proposal", 0.55, 1)
    judgement = ablate(spec, {"proposal": proposal}, lambda _: sales, seed, cluster=cluster, progress=judging)
    pruned = [name for name in spec.features if name not in proposal.features or name in added]
    return proposal, Suggestion(len(offered), added, pruned, dead_columns, judgement)


def candidates(spec: Spec, sales: Sales, ranked: list[str]) -> dict[str, Feature]:
    """Composite groups, ratios and windows of these columns, the most useful first, that the spec does not have."""
    labels: list[str] = []
    numbers: list[str] = []
    for name in ranked:
        column = spec.columns[name]
        if name not in spec.orders and column.type in ("category", "grade", "number"):
            is_measure = column.type == "number" and len(np.unique(sales.items.hashes(name))) > FEW_VALUES
            (numbers if is_measure else labels).append(name)
    premium = spec.estimate is not None
    offers: dict[str, Feature] = {}
    for first, second in combinations(labels[:MOST_COMBINED], 2):
        if spec.columns[first].within != second and spec.columns[second].within != first:
            offers[f"{first}_{second}_mean_sold"] = Group(stat="mean", by=(first, second), premium=premium)
    for first, second in combinations(numbers[:MOST_COMBINED], 2):
        offers[f"{first}_per_{second}"] = Ratio(of=first, to=second)
    if spec.date:
        for by in [(), *((name,) for name in labels[:MOST_WINDOWED])]:
            for days in WINDOWS:
                offers[f"{by[0] if by else 'market'}_{days}_days"] = Window(by=by, days=days, premium=premium)
    taken, own = {*spec.features, *spec.columns}, [feature.model_dump() for feature in spec.features.values()]
    return {free_name(name, taken): feature for name, feature in offers.items() if feature.model_dump() not in own}
