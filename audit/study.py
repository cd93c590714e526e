"""Fits a spec on several folds, and pools what the held-out sales say of each feature and column."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from audit.association import Line, column_lines, feature_lines, near_copies
from audit.importance import Groups
from audit.shadows import with_shadows
from audit.significance import CHANCE, difference, holm, in_time_order
from audit.trees import QUANTILES
from audit.trials import Reading, Trial, examine
from features.errors import BadInput
from features.items import Array, Sales
from features.pipeline import fit, transform
from features.spec import Spec
from training.fitting import Progress
from training.parallel import refit_all
from training.scoring import split

FOLDS = 4
FEWEST_SALES = 200  # so that the earliest fold has enough to fit on
MOST_JUDGED = 2500  # held-out sales of a fold
REPEATS = 2  # shuffles; the choice of sales adds more error than they do
COMPARED_ROWS = 3000  # to find near copies


@dataclass(frozen=True)
class Evidence:
    """`training` and `held_out` are rises in pinball loss when it is shuffled, together with its near copies."""

    name: str
    near_copies: list[str]
    gain: dict[str, float]  # these three are by quantile
    splits: dict[str, float]
    score: dict[str, float]
    training: float
    training_spread: float  # between folds
    held_out: float
    held_out_spread: float  # its standard error
    p_value: float  # after Holm's adjustment
    shap: float
    univariate: float | None
    stability: float  # the share of folds in which it beat every shadow
    shuffled: dict[str, float | None]  # the most that each measure reached with the prices shuffled
    beats_shadows: bool

    @property
    def survives(self) -> bool:
        return self.beats_shadows and self.p_value < CHANCE

    @property
    def mean_gain(self) -> float:
        return sum(self.gain.values()) / len(self.gain)


class Side(NamedTuple):
    evidence: dict[str, Evidence]
    shadows: dict[str, float | None]  # the most that each measure reached for a shadow


class Study(NamedTuple):
    features: Side
    columns: Side
    judged: int


def study(
    spec: Spec,
    sales: Sales,
    seed: int = 0,
    shuffles: int = 0,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """`shuffles` is the number of further fits on shuffled prices."""
    if len(sales) < FEWEST_SALES:
        raise BadInput(
            f"There are {len(sales)} sales to audit on, and at least {FEWEST_SALES} are needed. Import more."
        )
    if not spec.inputs:
        raise BadInput("No feature reads a column of the items, so there is nothing to audit. Add one to the spec.")
    shadowed, sales = with_shadows(spec, sales, seed)
    rng = np.random.default_rng([seed, len(sales), FOLDS])
    groups = _groups(shadowed, sales, rng)
    trials = [
        Trial(shadowed, earlier, in_time_order(spec, held_out, MOST_JUDGED), *groups, REPEATS, seed + at)
        for at, (earlier, held_out) in enumerate(folds(spec, sales, seed))
    ]
    for at in range(shuffles):
        trial = trials[at % FOLDS]
        earlier, held_out = (replace(part, prices=rng.permutation(part.prices)) for part in trial[1:3])
        trials.append(trial._replace(earlier=earlier, held_out=held_out, repeats=1))
    features, columns = map(list, zip(*refit_all(examine, trials, cluster, progress), strict=True))
    return Study(
        _pooled(list(shadowed.features), len(spec.features), groups[0], features),
        _pooled(list(shadowed.inputs), len(spec.inputs), groups[1], columns),
        sum(len(trial.held_out) for trial in trials[:FOLDS]),
    )


def folds(spec: Spec, sales: Sales, seed: int) -> list[tuple[Sales, Sales]]:
    """Sales to fit on and sales to judge on. With dates, each fold is judged on the days that follow its own."""
    if spec.date is None:
        fold_of = np.random.default_rng([seed, len(sales)]).permutation(len(sales)) % FOLDS
        return [(sales.take(fold_of != fold), sales.take(fold_of == fold)) for fold in range(FOLDS)]
    pairs = [split(spec, sales, seed)]
    while len(pairs) < FOLDS:
        pairs.insert(0, split(spec, pairs[0][0], seed))
    return pairs


def _groups(spec: Spec, sales: Sales, rng: np.random.Generator) -> tuple[Groups, Groups]:
    """Price features all follow the estimate, so they are compared by how they depart from it."""
    hidden = rng.permutation(len(sales)) < min(COMPARED_ROWS, len(sales) // 3)
    state, items = fit(spec, sales.hiding(hidden)), sales.items.take(hidden)
    lines = feature_lines(state, transform(state, items))
    if state.estimate:
        estimates = lines.pop(state.estimate).values
        lines |= {n: Line(line.values / estimates, False) for n, line in lines.items() if spec.features[n].is_price}
    items = sales.items.take(rng.permutation(len(sales))[:COMPARED_ROWS])
    return near_copies(list(spec.features), lines), near_copies(list(spec.inputs), column_lines(spec, items))


def _pooled(names: list[str], real: int, groups: Groups, readings: list[Reading]) -> Side:
    """The names after the first `real` are shadows, and the readings after the folds' are of shuffled prices."""
    readings, shuffled = readings[:FOLDS], [reading.measures for reading in readings[FOLDS:]]
    by_fold = {key: np.array([reading.measures[key] for reading in readings]) for key in readings[0].measures}
    means = {key: figures.mean(axis=0) for key, figures in by_fold.items()}
    rises = [difference(line) for line in np.concatenate([reading.rises for reading in readings], axis=1)]
    means["held_out"] = np.array([rise.mean for rise in rises])
    gains = np.mean([reading.gains for reading in readings], axis=0)
    splits = np.mean([reading.splits for reading in readings], axis=0)
    scores = np.prod([figures / np.maximum(figures[:real].max(axis=0), 1e-300) for figures in (gains, splits)], axis=0)
    hits = by_fold["held_out"] > by_fold["held_out"][:, real:].max(axis=1, keepdims=True, initial=0)

    groups = [own for group in groups if (own := tuple(name for name in group if name in names[:real]))]
    p_values = holm(np.array([rises[names.index(group[0])].p_value for group in groups]))
    evidence = {}
    for group, p_value in zip(groups, p_values.tolist(), strict=True):
        for name in group:
            at = names.index(name)
            gain, count, score = (
                dict(zip(QUANTILES, each[at].tolist(), strict=True)) for each in (gains, splits, scores)
            )
            evidence[name] = Evidence(
                name=name,
                near_copies=[other for other in group if other != name],
                gain=gain,
                splits=count,
                score=score,
                training=float(means["training"][at]),
                training_spread=float(by_fold["training"][:, at].std(ddof=1)),
                held_out=rises[at].mean,
                held_out_spread=rises[at].error,
                p_value=p_value,
                shap=float(means["shap"][at]),
                univariate=_most(means["univariate"][[at]]),
                stability=float(hits[:, at].mean()),
                shuffled={key: _most(np.array([run[key][at] for run in shuffled])) for key in means},
                beats_shadows=bool(rises[at].mean > means["held_out"][real:].max(initial=0)),
            )
    return Side(evidence, {key: _most(figures[real:]) for key, figures in means.items()})


def _most(figures: Array) -> float | None:
    return max(figures[~np.isnan(figures)].tolist(), default=None)
