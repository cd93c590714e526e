"""One fit, and every measure of its features and columns."""

from typing import NamedTuple

import numpy as np

from audit.association import Line, column_lines, explained, feature_lines
from audit.importance import Groups, Shuffler
from audit.trees import gains_and_splits, shap_sizes
from features.items import Array, Sales
from features.spec import Spec
from pricing.explanation import explain
from pricing.market import follow
from pricing.model import Model
from pricing.seen import Recall
from training.fitting import fit_in_full

TRAINING_ROWS = 1000  # shuffled, of the sales that the model has learned from
SHAP_ROWS = 40  # a row costs as much as several hundred predictions


class Trial(NamedTuple):
    spec: Spec
    earlier: Sales
    held_out: Sales
    feature_groups: Groups
    column_groups: Groups
    repeats: int
    seed: int


class Reading(NamedTuple):
    """Each array has a line for each feature, or for each input column, in the spec's order."""

    gains: Array  # for each quantile
    splits: Array
    training: Array
    rises: Array  # for each held-out sale
    shap: Array
    univariate: Array

    @property
    def measures(self) -> dict[str, Array]:
        return {
            "gain": self.gains.mean(axis=1),
            "training": self.training,
            "held_out": self.rises.mean(axis=1),
            "shap": self.shap,
            "univariate": self.univariate,
        }


def examine(trial: Trial) -> tuple[Reading, Reading]:
    """Of the features, and of the columns."""
    spec, earlier, held_out = trial[:3]
    model, rehearsal, boosted = fit_in_full(spec, earlier, trial.seed)
    rng = np.random.default_rng([trial.seed, len(earlier), 1])
    once, repeatedly = Shuffler(model, 1, rng), Shuffler(model, trial.repeats, rng)
    prices, new_prices = np.log(earlier.prices), np.log(held_out.prices)
    matrix, recall, _ = model.frozen(held_out.items)
    real = rng.permutation(np.flatnonzero(rehearsal.real))
    some, few = real[:TRAINING_ROWS], rng.permutation(len(held_out))[:SHAP_ROWS]
    sold = rehearsal.rows[some]

    def alone(names: list[str], known: dict[str, Line], known_prices: Array, new: dict[str, Line]) -> Array:
        return np.array([explained(known[n], known_prices, new[n], new_prices) if n in new else np.nan for n in names])

    names, groups = list(spec.features), trial.feature_groups
    gains, splits = gains_and_splits(model, boosted)
    trained = once.features(groups, rehearsal.matrix[some], _rows(rehearsal.recall, some), prices[sold])
    lines = feature_lines(model.state, rehearsal.matrix[real])
    features = Reading(
        gains,
        splits,
        _by_member(names, groups, trained.mean(axis=1)),
        _by_member(names, groups, repeatedly.features(groups, matrix, recall, new_prices)),
        shap_sizes(model, boosted, matrix[few], _rows(recall, few)),
        alone(names, lines, prices[rehearsal.rows[real]], feature_lines(model.state, matrix)),
    )

    names, groups, shares = list(spec.inputs), trial.column_groups, _column_shares(model)
    told = explain(model, follow(model), held_out.items.take(few))
    factors = [{effect["column"]: effect["factor"] for effect in item["effects"]} for item in told]
    columns = Reading(
        shares @ gains,
        (shares > 0) @ splits,
        _by_member(names, groups, once.columns(groups, earlier.items.take(sold), prices[sold]).mean(axis=1)),
        _by_member(names, groups, repeatedly.columns(groups, held_out.items, new_prices)),
        np.abs(np.log([[item.get(name, 1.0) for name in names] for item in factors])).mean(axis=0),
        alone(names, column_lines(spec, earlier.items), prices, column_lines(spec, held_out.items)),
    )
    return features, columns


def _rows(recall: Recall, rows: Array) -> Recall:
    return Recall(*(np.ascontiguousarray(part[:, rows]) for part in recall))


def _by_member(names: list[str], groups: Groups, figures: Array) -> Array:
    place = {name: at for at, group in enumerate(groups) for name in group}
    return figures[[place[name] for name in names]]


def _column_shares(model: Model) -> Array:
    """Each feature's credit is split evenly among its columns. The estimate's is left out, as it reads them all."""
    spec = model.spec
    read = [() if name == model.state.estimate else spec.columns_of(name) for name in spec.features]
    return np.array([[(column in own) / max(len(own), 1) for own in read] for column in spec.inputs])
