"""The audit: verdicts on features and columns, the ladder and the noise floor."""

from dataclasses import dataclass

import numpy as np

from audit.ablation import Refit, compare, held_out_ranges
from audit.association import column_variables
from audit.significance import in_time_order
from audit.study import study
from audit.variants import without_features
from audit.verdicts import Assessment, assess, has_high_gain, likely_leaks
from features.items import Array, Sales
from features.spec import Spec
from pricing.scores import LEVELS, Scores, losses, pinball, score
from training.parallel import Progress, no_progress, parallel_map, stage
from training.splits import hold_out

SHUFFLES = 3  # fits on shuffled prices; they only draw a band in the plots
CHALLENGED = 2  # features of the highest gain, which are also judged by a refit without them
FAMILIES = ("raw columns", "lookups", "ratios", "group statistics", "estimate")  # the rest follow, in the spec's order
STUDY_SHARE = 0.65  # of the progress bar
FEWEST_PAIRS = 30  # for the noise floor: three in each tail
FLOOR_BINS = 20  # two numbers are alike if they fall in the same twentieth of the sales


@dataclass(frozen=True)
class NoiseFloor:
    """The loss that is left when like items sell for different prices."""

    pairs: int
    pinball: float
    model: float  # its loss on the held-out sale of each pair


@dataclass(frozen=True)
class Rung(Scores):
    name: str
    features: list[str]  # that it adds


@dataclass(frozen=True)
class Audit:
    sales: int
    judged: int  # held-out sales behind the verdicts
    features: list[Assessment]
    columns: list[Assessment]
    shadows: dict[str, dict[str, float | None]]  # the best shadow's measures, among the features and the columns
    zero_gain: list[str]
    unread: list[str]  # columns that no feature reads
    ladder: list[Rung]
    noise_floor: NoiseFloor | None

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
    spec: Spec, sales: Sales, seed: int = 0, cluster: str | None = None, progress: Progress = no_progress
) -> Audit:
    found = study(spec, sales, seed, SHUFFLES, cluster, stage(progress, "Shuffling", 0, STUDY_SHARE))
    by_gain = sorted(found.features.by_name.values(), key=lambda feature: -feature.mean_gain)
    challenged = [e for e in by_gain if has_high_gain(e, found.features) and e.name != spec.estimate][:CHALLENGED]

    earlier, held_out = hold_out(spec, sales, seed)
    held_out, steps = in_time_order(spec, held_out), _steps(spec)
    specs = [*steps.values(), *(without_features(spec, [feature.name]) for feature in challenged)]
    refits = [Refit(variant, earlier, held_out, seed) for variant in specs]
    ranges = np.array(
        parallel_map(held_out_ranges, refits, cluster, stage(progress, "Climbing the ladder", STUDY_SHARE, 1))
    )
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
    for feature, without in zip(challenged, ranges[len(steps) :], strict=True):
        if (change := compare(prices, without[None], full[None], len(challenged))).verdict == "better":
            suspicions[feature.name] = (
                f"It takes {feature.mean_gain:.0%} of the gain, yet the held-out loss is "
                f"{-change.mean / loss:.1%} lower when the model is refitted without it."
            )
    advice = {
        name: f"A likely leak: it {why}. Use it only if it is known before the sale." for name, why in leaking.items()
    }
    columns = assess(found.columns, loss, advice)
    kept = [column.name for column in columns if column.verdict == "keep"]
    return Audit(
        sales=len(sales),
        judged=found.judged,
        features=assess(found.features, loss, suspicions),
        columns=columns,
        shadows={"features": found.features.shadows, "columns": found.columns.shadows},
        zero_gain=[feature.name for feature in by_gain if not feature.mean_gain],
        unread=[name for name in spec.fields if name not in (*spec.inputs, spec.date)],
        ladder=ladder,
        noise_floor=_noise_floor(spec, kept, earlier, held_out, losses(prices, full)),
    )


def families(spec: Spec) -> dict[str, list[str]]:
    """The features of each family, in the ladder's order."""
    members: dict[str, list[str]] = {family: [] for family in FAMILIES}
    for name, feature in spec.features.items():
        members.setdefault(feature.family, []).append(name)
    return {family: names for family, names in members.items() if names}


def _steps(spec: Spec) -> dict[str, Spec]:
    """From no feature to all, a family at a time."""
    steps, above = {"median only": spec.with_features({})}, set(spec.features)
    for family, names in families(spec).items():
        above -= set(names)
        steps[family] = without_features(spec, above)
    return steps


def _noise_floor(spec: Spec, columns: list[str], earlier: Sales, held_out: Sales, own: Array) -> NoiseFloor | None:
    """Pairs each held-out sale with the one before it that is alike in these columns. `own` are the model's losses."""
    sales = Sales.join([earlier, held_out])
    bins = [values.bins(FLOOR_BINS) for name, values in column_variables(spec, sales.items).items() if name in columns]
    if not bins:
        return None
    kinds = np.unique(bins, axis=1, return_inverse=True)[1].ravel()
    ties = np.random.default_rng(len(sales)).random(len(sales))
    order = np.lexsort((ties, sales.days if spec.date else ties, kinds))
    before, after = order[:-1], order[1:]
    is_pair = (kinds[before] == kinds[after]) & (after >= len(earlier))
    if is_pair.sum() < FEWEST_PAIRS:
        return None
    noise = np.log(sales.prices[after] / sales.prices[before])[is_pair] / np.sqrt(2)  # both prices have their own
    floor = pinball(noise, np.quantile(noise, LEVELS)).mean()
    return NoiseFloor(len(noise), float(floor), float(own[after[is_pair] - len(earlier)].mean()))
