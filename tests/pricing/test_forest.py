import lightgbm
import numpy as np
import pytest

from training.boosting import COMMON, softened, to_forest


def awkward(rng, rows, always_missing_somewhere):
    """Numbers of any size and sign, a column that is often zero, and two categories."""
    numbers = rng.normal(size=(rows, 3)) * [1, 1e9, 1e-6]
    inputs = np.c_[numbers, rng.integers(-1, 2, rows), rng.integers(0, 63, rows), rng.integers(0, 4, rows)]
    inputs[(rng.random(inputs.shape) < 0.15) & always_missing_somewhere] = np.nan
    return inputs


@pytest.mark.parametrize("seed", range(12))
def test_the_walk_equals_lightgbm_with_missing_values_and_categories(seed):
    rng = np.random.default_rng(seed)
    inputs = awkward(rng, 1500, rng.random(6) < 0.5)
    filled = np.nan_to_num(inputs, nan=2)
    targets = np.sin(filled * [1, 1e-9, 1e6, 1, 1, 1]).sum(axis=1) + rng.normal(0, 0.1, len(inputs))
    settings = {"num_leaves": int(rng.integers(2, 64)), "min_data_per_group": 5, "min_data_in_leaf": 3} | COMMON
    data = lightgbm.Dataset(inputs, targets * (seed > 0), categorical_feature=[4, 5])  # seed 0 grows a lone leaf
    booster = lightgbm.train(settings, data, int(rng.integers(1, 40)))
    probes = np.r_[awkward(rng, 500, True), inputs[:200], [[np.inf, -np.inf, -0.0, 0, 200, -1]]]
    np.testing.assert_allclose(to_forest(booster)(probes), booster.predict(probes, num_threads=1), rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_soft_splits_keep_monotone_trees_monotone_and_leave_common_values_alone(seed):
    rng = np.random.default_rng(seed)
    inputs = np.c_[rng.normal(size=2000), rng.integers(4, size=2000)]
    targets = np.sin(2 * inputs[:, 0]) * inputs[:, 1] + inputs[:, 0]
    hard = to_forest(lightgbm.train({"monotone_constraints": [1, 0]} | COMMON, lightgbm.Dataset(inputs, targets), 30))
    soft, ladder = softened(hard, np.sort(inputs.T)), np.c_[np.linspace(-1.5, 1.5, 5000), np.full(5000, 2)]
    assert -1e-12 < np.diff(soft(ladder)).min() < np.diff(soft(ladder)).max() < np.diff(hard(ladder)).max() / 10
    far = np.c_[np.full(4, 9.0), np.arange(4)]
    np.testing.assert_allclose(soft(far), hard(far))
    np.testing.assert_array_equal(soft(inputs)[:70], [soft(row[None])[0] for row in inputs[:70]])
