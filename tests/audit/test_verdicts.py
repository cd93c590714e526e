"""Whole audits and ablations, on markets whose truth is known."""

import json
from dataclasses import asdict, replace
from typing import ClassVar

import numpy as np
import pytest

from audit.ablation import Refit, ablate, compare, held_out_ranges
from audit.report import audit
from audit.suggestions import suggest
from audit.verdicts import likely_leaks
from benchmarks.selection import planted
from features.columns import Column
from features.errors import BadInput
from features.feature import History
from features.kinds.category import Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.number import Number
from features.spec import Spec
from training.splits import hold_out

pytestmark = pytest.mark.slow


class InSample(Category):
    """A target encoder that looks up the hidden prices of its training rows, so each row sees its own."""

    prices: ClassVar[np.ndarray]  # by serial number
    kind: str  # with no default it is not registered, so other tests do not meet it

    def fit(self, history):
        log_prices = np.log(self.prices[history.context.items["serial"].astype(int)])
        return super().fit(History(history.context, log_prices, log_prices))

    @property
    def is_price(self):
        return False


def with_columns(spec, sales, **values):
    types = {name: Column(type="category" if column.dtype == object else "number") for name, column in values.items()}
    spec = Spec(price=spec.price, columns=spec.columns | types, features=spec.features)
    return spec, replace(sales, items=sales.items.replacing(values))


@pytest.fixture(scope="module")
def leaky():
    spec, sales, _ = planted(2000, 0, 0)
    variants = np.random.default_rng(5).integers(1200, size=len(sales)).astype(str).astype(object)
    spec, sales = with_columns(spec, sales, variant=variants, serial=np.arange(len(sales), dtype=float))
    InSample.prices = sales.prices
    return (
        spec,
        spec.with_features(
            spec.features | {"encoder": InSample(kind="in_sample", column="variant", encoding="target")}
        ),
        sales,
    )


def test_planted_columns_are_kept_with_their_near_copies_and_noise_is_not():
    spec, sales, relevant = planted(2500, 4, 1)
    spec = spec.with_features(
        spec.features | {"composite": Group(by=("real_1", "id"), fallback=[("real_1", "noise_0")])}
    )
    found = audit(spec, sales)
    columns = {column.name: column for column in found.columns}
    assert {name for name, column in columns.items() if column.verdict == "keep"} == relevant
    assert set(columns["real_0"].near_copies) == {"copy_0", "copy_1"}
    strong = columns["real_1"]
    assert strong.stability == 1
    for measure in ("held_out", "training", "shap", "univariate"):
        assert getattr(strong, measure) > max(strong.shuffled[measure], found.shadows["columns"][measure])
    assert [rung.name for rung in found.ladder] == ["median only", "raw columns", "group statistics", "estimate"]
    assert found.ladder[-1].pinball < 0.8 * found.ladder[0].pinball
    assert found.noise_floor.pinball == pytest.approx(
        0.3 * 0.25, rel=0.15
    )  # a normal's loss is a quarter of its spread
    json.dumps(asdict(found), allow_nan=False)


def test_an_in_sample_encoder_tops_gain_and_is_suspect(leaky):
    features = audit(*leaky[1:]).features
    top = max(features, key=lambda feature: feature.mean_gain)
    assert (top.name, top.verdict) == ("encoder", "suspect")
    assert top.score["q50"] == pytest.approx(top.splits["q50"] / max(feature.splits["q50"] for feature in features))
    assert top.training > 5 * top.held_out


def test_an_in_sample_encoder_is_worse_and_the_same_spec_is_inconclusive(leaky):
    honest, cheating, sales = leaky
    compared = ablate(honest, {"leaky": cheating, "same": honest}, lambda spec: sales)
    assert [variant.change.verdict for variant in compared.variants] == ["worse", "inconclusive"]
    assert compared.current.spread["pinball"] > 0  # the seeds do vary the fit


def test_the_same_spec_with_other_seeds_is_inconclusive():
    spec, sales, _ = planted(500, 0, 2)
    earlier, held_out = hold_out(spec, sales)
    ranges = np.array([held_out_ranges(Refit(spec, earlier, held_out, seed)) for seed in range(8)])
    change = compare(held_out.prices, ranges[:4], ranges[4:])
    assert change.mean != 0
    assert change.verdict == "inconclusive"


def test_a_column_worked_out_from_the_price_is_suspect_though_it_helps():
    spec, sales, _ = planted(400, 0, 3)
    wobble = np.random.default_rng(9).normal(size=(2, len(sales)))
    near, far = sales.prices**0.5 * np.exp(0.01 * wobble[0]), sales.prices * np.exp(0.15 * wobble[1])
    spec, sales = with_columns(spec, sales, points=near, valuation=far)
    spec = spec.with_features({name: Number(column=name) for name in ("points", "valuation")})
    assert list(likely_leaks(spec, sales)) == ["points"]
    found = audit(spec, sales)
    for first in (found.columns[0], found.features[0]):
        assert first.name == "points"
        assert first.verdict == "suspect"
        assert first.survives


def test_a_suggestion_finds_a_planted_ratio_without_seeing_the_sales_that_judge_it():
    spec, sales, _ = planted(600, 0, 4)
    rng = np.random.default_rng(11)
    weight, size = rng.lognormal(0, 1, (2, len(sales)))
    spec, sales = with_columns(spec, sales, weight=weight, size=size)
    sales = replace(sales, prices=np.exp(5 + (weight > size) + rng.normal(0, 0.1, len(sales))))
    spec = spec.with_features({"estimate": Estimate(of=["weight", "size"]), "weight": Number(column="weight")})
    proposal, suggestion = suggest(spec, sales)
    assert [proposal.features[name].kind for name in suggestion.added] == ["ratio"]
    assert suggestion.judgement.variants[0].change.verdict == "better"

    judging = np.isin(sales.ids, hold_out(spec, sales).held_out.ids)
    other, misled = suggest(spec, replace(sales, prices=np.where(judging, sales.prices[::-1], sales.prices)))
    assert other == proposal
    assert misled.judgement.variants[0].change.verdict != "better"


def test_too_few_sales_are_refused():
    with pytest.raises(BadInput, match="at least 200"):
        audit(*planted(199, 0, 0)[:2])
