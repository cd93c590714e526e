"""Fits a spec on several folds, and pools what the held-out sales say of each feature and column.

Two yardsticks show what chance alone can score: shadows, which are shuffled copies of columns fitted beside the real
ones as in Boruta, and further fits on shuffled prices.
"""

from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from audit.association import Variable, column_variables, feature_variables, near_copies
from audit.importance import QUANTILES, NameSets
from audit.significance import CHANCE, difference, holm, in_time_order
from audit.trials import Measures, Trial, measure
from audit.variants import changed
from features.columns import Column
from features.errors import BadInput
from features.feature import Feature
from features.items import Array, Sales
from features.kinds.category import MOST_LEVELS, Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.number import Number
from features.pipeline import fit, transform
from features.spec import Spec
from training.parallel import Progress, no_progress, parallel_map
from training.splits import cross_validation, require_sales, successive_hold_outs

FOLDS = 4
FEWEST_TO_AUDIT = 200  # sales, so that the earliest fold has enough to fit on
MOST_JUDGED = 2500  # held-out sales of a fold
REPEATS = 2  # shuffles; the choice of sales adds more error than they do
COMPARED_ROWS = 3000  # to find near copies
SHADOW_COPIES = 5  # a copy of every column would double the work, and blunt the model under audit


@dataclass(frozen=True)
class Importance:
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


class Ranking(NamedTuple):
    by_name: dict[str, Importance]
    shadows: dict[str, float | None]  # the most that each measure reached for a shadow


class Study(NamedTuple):
    features: Ranking
    columns: Ranking
    judged: int


def study(
    spec: Spec,
    sales: Sales,
    seed: int = 0,
    shuffles: int = 0,
    cluster: str | None = None,
    progress: Progress = no_progress,
) -> Study:
    """`shuffles` is the number of further fits on shuffled prices. With dates, a fold is judged on later days."""
    require_sales(len(sales), FEWEST_TO_AUDIT, "audit a spec")
    if not spec.inputs:
        raise BadInput("No feature reads a column of the items, so there is nothing to audit. Add one to the spec.")
    shadowed, sales = with_shadows(spec, sales, seed)
    rng = np.random.default_rng([seed, len(sales), FOLDS])
    feature_sets, column_sets = _feature_sets(shadowed, sales, rng), _column_sets(shadowed, sales, rng)
    if spec.date:
        splits = successive_hold_outs(spec, sales, FOLDS, seed)
    else:
        splits = cross_validation(sales, FOLDS, np.random.default_rng([seed, len(sales)]))
    trials = [
        Trial(
            shadowed, earlier, in_time_order(spec, held_out, MOST_JUDGED), feature_sets, column_sets, REPEATS, own_seed
        )
        for own_seed, (earlier, held_out) in enumerate(splits, seed)
    ]
    for trial in islice(cycle(trials[:FOLDS]), shuffles):
        earlier, held_out = (
            replace(part, prices=rng.permutation(part.prices)) for part in (trial.earlier, trial.held_out)
        )
        trials.append(trial._replace(earlier=earlier, held_out=held_out, repeats=1))
    measured = parallel_map(measure, trials, cluster, progress)
    return Study(
        features=_pooled(list(shadowed.features), len(spec.features), feature_sets, [m.features for m in measured]),
        columns=_pooled(list(shadowed.inputs), len(spec.inputs), column_sets, [m.columns for m in measured]),
        judged=sum(len(trial.held_out) for trial in trials[:FOLDS]),
    )


def with_shadows(spec: Spec, sales: Sales, seed: int) -> tuple[Spec, Sales]:
    """Chance favours many values, so the shadows are a random id and copies of the columns with the most."""
    rng, items = np.random.default_rng([seed, len(sales), SHADOW_COPIES]), sales.items
    plain = [name for name in spec.inputs if spec.columns[name].type not in ("text", "vector")]
    distinct = {name: len(np.unique(items.hashes(name))) for name in plain}
    copied = islice(cycle(sorted(plain, key=lambda name: -distinct[name])), SHADOW_COPIES)
    shadows = [(rng.random(len(sales)), 0), *((rng.permutation(items[name]), distinct[name]) for name in copied)]

    prefix = "shadow " * (1 + max(name.casefold().count("shadow") for name in (*spec.columns, *spec.features)))
    names = [f"{prefix}{at}" for at in range(len(shadows))]
    columns, values = dict(spec.columns), {}
    features: dict[str, Feature] = {
        name: changed(feature, of=[*feature.of, *names]) if isinstance(feature, Estimate) else feature
        for name, feature in spec.features.items()
    }
    for name, (shuffled, labels) in zip(names, shadows, strict=True):
        values[name] = shuffled
        if shuffled.dtype == object:
            columns[name] = Column(type="category")
            features[name] = Group(by=(name,)) if labels > MOST_LEVELS else Category(column=name)
        else:
            columns[name], features[name] = Column(type="number"), Number(column=name)
    shadowed = Spec(price=spec.price, date=spec.date, sale_id=spec.sale_id, columns=columns, features=features)
    return shadowed, replace(sales, items=items.replacing(values))


def _feature_sets(spec: Spec, sales: Sales, rng: np.random.Generator) -> NameSets:
    """Price features all follow the estimate, so they are compared by how they depart from it."""
    is_hidden = rng.permutation(len(sales)) < min(COMPARED_ROWS, len(sales) // 3)
    state = fit(spec, sales.hiding(is_hidden))
    variables = feature_variables(state, transform(state, sales.items.take(is_hidden)))
    if spec.estimate:
        estimates = variables.pop(spec.estimate).values
        for name in [name for name in variables if spec.features[name].is_price]:
            variables[name] = Variable(variables[name].values / estimates, is_label=False)
    return near_copies(list(spec.features), variables)


def _column_sets(spec: Spec, sales: Sales, rng: np.random.Generator) -> NameSets:
    items = sales.items.take(rng.permutation(len(sales))[:COMPARED_ROWS])
    return near_copies(list(spec.inputs), column_variables(spec, items))


def _pooled(names: list[str], real: int, sets: NameSets, by_trial: list[Measures]) -> Ranking:
    """The names after the first `real` are shadows, and the trials after the folds are of shuffled prices."""
    folds, shuffled = by_trial[:FOLDS], [measures.summary for measures in by_trial[FOLDS:]]
    by_fold = {key: np.array([fold.summary[key] for fold in folds]) for key in folds[0].summary}  # (folds, names)
    means = {key: figures.mean(axis=0) for key, figures in by_fold.items()}
    rises = [difference(by_sale) for by_sale in np.concatenate([fold.rises for fold in folds], axis=1)]
    means["held_out"] = np.array([rise.mean for rise in rises])
    gains, splits = np.mean([fold.gains for fold in folds], axis=0), np.mean([fold.splits for fold in folds], axis=0)
    scores = np.prod([figures / np.maximum(figures[:real].max(axis=0), 1e-300) for figures in (gains, splits)], axis=0)
    beat_shadows = by_fold["held_out"] > by_fold["held_out"][:, real:].max(axis=1, keepdims=True, initial=0)

    sets = [own for members in sets if (own := tuple(name for name in members if name in names[:real]))]
    p_values = holm(np.array([rises[names.index(members[0])].p_value for members in sets]))
    by_name = {}
    for members, p_value in zip(sets, p_values.tolist(), strict=True):
        for name in members:
            at = names.index(name)
            by_name[name] = Importance(
                name=name,
                near_copies=[other for other in members if other != name],
                gain=_by_quantile(gains[at]),
                splits=_by_quantile(splits[at]),
                score=_by_quantile(scores[at]),
                training=float(means["training"][at]),
                training_spread=float(by_fold["training"][:, at].std(ddof=1)),
                held_out=rises[at].mean,
                held_out_spread=rises[at].error,
                p_value=p_value,
                shap=float(means["shap"][at]),
                univariate=_most(means["univariate"][[at]]),
                stability=float(beat_shadows[:, at].mean()),
                shuffled={key: _most(np.array([run[key][at] for run in shuffled])) for key in means},
                beats_shadows=bool(rises[at].mean > means["held_out"][real:].max(initial=0)),
            )
    return Ranking(by_name, {key: _most(figures[real:]) for key, figures in means.items()})


def _by_quantile(figures: Array) -> dict[str, float]:
    return dict(zip(QUANTILES, figures.tolist(), strict=True))


def _most(figures: Array) -> float | None:
    return max(figures[~np.isnan(figures)].tolist(), default=None)
