"""One fit, and every measure of its features and columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from audit.association import Variable, column_variables, explained, feature_variables
from audit.importance import NameSets, Shuffler, shap_sizes, tree_use
from features.items import Array, Sales
from features.spec import Spec
from pricing.explanation import explain
from pricing.market import follow
from training.fitting import fit_model

TRAINING_ROWS = 1000  # shuffled, of the sales that the model has learned from
SHAP_ROWS = 40  # a row costs as much as several hundred predictions


class Trial(NamedTuple):
    spec: Spec
    earlier: Sales
    held_out: Sales
    feature_sets: NameSets
    column_sets: NameSets
    repeats: int
    seed: int


class Measures(NamedTuple):
    """Of each feature, or of each input column, in the spec's order."""

    gains: Array  # (names, quantiles)
    splits: Array  # (names, quantiles)
    training: Array  # (names,) the rise in loss on sales that were learned from
    rises: Array  # (names, held-out sales)
    shap: Array  # (names,)
    univariate: Array  # (names,)

    @property
    def summary(self) -> dict[str, Array]:
        """(names,) for each measure, under its name in the report."""
        return {
            "gain": self.gains.mean(axis=1),
            "training": self.training,
            "held_out": self.rises.mean(axis=1),
            "shap": self.shap,
            "univariate": self.univariate,
        }


class Measured(NamedTuple):
    features: Measures
    columns: Measures


def measure(trial: Trial) -> Measured:
    spec, earlier, held_out = trial.spec, trial.earlier, trial.held_out
    fit = fit_model(spec, earlier, trial.seed)
    model, rows, rng = fit.model, fit.rows, np.random.default_rng([trial.seed, len(earlier), 1])
    earlier, held_out = fit.sales, replace(held_out, items=model.match(held_out.items).items)
    once, repeatedly = Shuffler(model, 1, rng), Shuffler(model, trial.repeats, rng)
    prices, new_prices, frozen = np.log(earlier.prices), np.log(held_out.prices), model.frozen(held_out.items)
    real = rng.permutation(np.flatnonzero(rows.is_real))
    some, few = real[:TRAINING_ROWS], held_out.items.take(rng.permutation(len(held_out))[:SHAP_ROWS])
    sold = rows.sales[some]

    def alone(names: list[str], known: dict[str, Variable], known_prices: Array, new: dict[str, Variable]) -> Array:
        return np.array([explained(known[n], known_prices, new[n], new_prices) if n in new else np.nan for n in names])

    names, sets, (gains, splits) = list(spec.features), trial.feature_sets, tree_use(fit)
    trained = once.features(sets, rows.matrix[some], rows.lookup.take(some), prices[sold])
    known, new = feature_variables(model.state, rows.matrix[real]), feature_variables(model.state, frozen.matrix)
    features = Measures(
        gains=gains,
        splits=splits,
        training=_by_member(names, sets, trained.mean(axis=1)),
        rises=_by_member(names, sets, repeatedly.features(sets, frozen.matrix, frozen.lookup, new_prices)),
        shap=shap_sizes(fit, few),
        univariate=alone(names, known, prices[rows.sales[real]], new),
    )

    names, sets, shares = list(spec.inputs), trial.column_sets, _column_shares(spec)
    factors = [
        {each["column"]: each["factor"] for each in why["effects"]} for why in explain(model, follow(model), few)
    ]
    columns = Measures(
        gains=shares @ gains,
        splits=(shares > 0) @ splits,
        training=_by_member(names, sets, once.columns(sets, earlier.items.take(sold), prices[sold]).mean(axis=1)),
        rises=_by_member(names, sets, repeatedly.columns(sets, held_out.items, new_prices)),
        shap=np.abs(np.log([[item.get(name, 1.0) for name in names] for item in factors])).mean(axis=0),
        univariate=alone(names, column_variables(spec, earlier.items), prices, column_variables(spec, held_out.items)),
    )
    return Measured(features, columns)


def _by_member(names: list[str], sets: NameSets, figures: Array) -> Array:
    set_of = {name: at for at, members in enumerate(sets) for name in members}
    return figures[[set_of[name] for name in names]]


def _column_shares(spec: Spec) -> Array:
    """(columns, features) a feature's credit, split evenly. The estimate's is left out, as it reads every column."""
    read = [() if name == spec.estimate else spec.columns_of(name) for name in spec.features]
    return np.array([[(column in own) / max(len(own), 1) for own in read] for column in spec.inputs])
