"""The audit: verdicts on features and columns, the ladder and the noise floor."""

from dataclasses import dataclass

import numpy as np

from audit.ablation import Refit, compare, quote
from audit.floor import Floor, noise_floor
from audit.significance import in_time_order
from audit.study import study
from audit.variants import without_features
from audit.verdicts import Finding, findings, has_high_gain, likely_leaks
from features.items import Sales
from features.pipeline import anchor
from features.spec import Spec
from training.fitting import Progress
from training.parallel import refit_all
from training.scoring import Scores, losses, score, split

SHUFFLES = 3
CHALLENGED = 2  # features of the highest gain, which are also judged by a refit without them
FAMILIES = ("raw columns", "lookups", "ratios", "group statistics", "estimate")  # the rest follow, in the spec's order
STUDY_SHARE = 0.65  # of the progress bar


@dataclass(frozen=True)
class Rung(Scores):
    name: str
    features: list[str]  # that it adds


@dataclass(frozen=True)
class Audit:
    sales: int
    judged: int  # held-out sales behind the verdicts
    features: list[Finding]
    columns: list[Finding]
    shadows: dict[str, dict[str, float | None]]  # the best shadow's measures, among the features and the columns
    zero_gain: list[str]
    unread: list[str]  # columns that no feature reads
    ladder: list[Rung]
    noise_floor: Floor | None

    @property
    def floor_sentence(self) -> str:
        if (floor := self.noise_floor) is None:
            return "Too few held-out sales have a like item among the others to estimate the noise floor."
        beaten = " It can do better by reading text, or finer differences than the pairs are matched on."
        return (
            f"Noise floor: {floor.pairs:,} pairs of like items suggest a loss of {floor.pinball:.4f} that the kept "
            f"columns cannot explain. On the same sales the model has {floor.model:.4f}."
        ) + beaten * (floor.model < floor.pinball)


def audit(
    spec: Spec, sales: Sales, seed: int = 0, cluster: str | None = None, progress: Progress | None = None
) -> Audit:
    found = study(spec, sales, seed, SHUFFLES, cluster, stretch(progress, "Shuffling", 0, STUDY_SHARE))
    by_gain = sorted(found.features.evidence.values(), key=lambda evidence: -evidence.mean_gain)
    challenged = [e for e in by_gain if has_high_gain(e, found.features) and e.name != anchor(spec)][:CHALLENGED]

    earlier, held_out = split(spec, sales, seed)
    held_out, steps = in_time_order(spec, held_out), _steps(spec)
    specs = [*steps.values(), *(without_features(spec, [evidence.name]) for evidence in challenged)]
    refits = [Refit(variant, earlier, held_out, seed) for variant in specs]
    ranges = np.array(refit_all(quote, refits, cluster, stretch(progress, "Climbing the ladder", STUDY_SHARE, 1)))
    prices, full = held_out.prices, ranges[len(steps) - 1]
    ladder, below = [], {}
    for (name, step), quoted in zip(steps.items(), ranges, strict=False):
        added, below = [feature for feature in step.features if feature not in below], step.features
        ladder.append(Rung(**vars(score(prices, quoted)), name=name, features=added))
    loss = ladder[-1].pinball or 1.0

    leaking = likely_leaks(spec, sales)
    suspicions = {
        name: f"It reads {column}, a likely leak."
        for name in spec.features
        for column in spec.columns_of(name)
        if column in leaking
    }
    for evidence, without in zip(challenged, ranges[len(steps) :], strict=True):
        if (change := compare(prices, without[None], full[None], len(challenged))).verdict == "better":
            suspicions[evidence.name] = (
                f"It takes {evidence.mean_gain:.0%} of the gain, yet the held-out loss is "
                f"{-change.mean / loss:.1%} lower when the model is refitted without it."
            )
    advice = {
        name: f"A likely leak: it {why}. Use it only if it is known before the sale." for name, why in leaking.items()
    }
    columns = findings(found.columns, loss, advice)
    kept = [column.name for column in columns if column.verdict == "keep"]
    return Audit(
        sales=len(sales),
        judged=found.judged,
        features=findings(found.features, loss, suspicions),
        columns=columns,
        shadows={"features": found.features.shadows, "columns": found.columns.shadows},
        zero_gain=[evidence.name for evidence in by_gain if not evidence.mean_gain],
        unread=[name for name in spec.fields if name not in (*spec.inputs, spec.date)],
        ladder=ladder,
        noise_floor=noise_floor(spec, kept, earlier, held_out, losses(prices, full)),
    )


def families(spec: Spec) -> dict[str, list[str]]:
    """The features of each family, in the ladder's order."""
    members: dict[str, list[str]] = {family: [] for family in FAMILIES}
    for name, feature in spec.features.items():
        members.setdefault(feature.family, []).append(name)
    return {family: names for family, names in members.items() if names}


def stretch(progress: Progress | None, stage: str, start: float, stop: float) -> Progress | None:
    """Reports a stage's progress as a part of the whole, which it has begun by now."""
    if progress is None:
        return None
    progress(stage, start)
    return lambda step, share: progress(f"{stage}: {step.lower()}", start + share * (stop - start))


def _steps(spec: Spec) -> dict[str, Spec]:
    """From no feature to all, a family at a time."""
    steps, above = {"median only": spec.with_features({})}, set(spec.features)
    for family, names in families(spec).items():
        above -= set(names)
        steps[family] = without_features(spec, above)
    return steps
