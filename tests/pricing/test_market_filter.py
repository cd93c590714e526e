"""The filter against a textbook Kalman filter with dense matrices, where none of its guards comes into play."""

import numpy as np
import pytest

from pricing.market_filter import STATE, Z80, FilterInputs, observe
from training.filter_tuning import default_settings

NOISE, GROUPS, ALL = 0.1, 3, np.ones(60, bool)


def sales(seed, with_groups):
    """Two or three on most days, all within two deviations of the frozen model's q50 of 0."""
    rng = np.random.default_rng(seed)
    days, groups = np.sort(rng.integers(1, 25, 60)).astype(float), 1 + rng.integers(GROUPS, size=60)
    slots = np.array([np.zeros_like(groups), groups][: 1 + with_groups])
    frozen = np.tile(NOISE * Z80 * np.array([-1.0, 0.0, 1.0]), (60, 1))
    return FilterInputs(slots, np.zeros(slots.shape, bool), days, frozen, np.zeros((60, 2))), rng.uniform(
        -0.09, 0.13, 60
    )


def kalman_update(mean, covariance, reads, price, noise_variance):
    gain = covariance @ reads / (reads @ covariance @ reads + noise_variance)
    return mean + gain * (price - reads @ mean), covariance - np.outer(gain, reads @ covariance)


@pytest.mark.parametrize("seed", range(3))
def test_the_market_and_a_days_effect_are_tracked_exactly(seed):
    start, daily, day_effect = 1e-4, 4e-6, 2e-4
    settings = default_settings(np.zeros(0, np.int64))._replace(
        start_variance=np.array([start]),
        daily_variance=np.array([daily]),
        width_rate=np.zeros(1),
        day_effect_variance=day_effect,
    )
    inputs, prices = sales(seed, with_groups=False)

    shift, variance, wanted = 0.0, start, []
    for day in range(1, 25):
        variance += daily * (day > 1)
        today = prices[inputs.days == day]
        deviation = np.sqrt(NOISE**2 + max(variance - start, 0))
        wanted += [shift + Z80 * deviation * np.array([-1, 0, 1])] * len(today)
        mean, covariance = np.array([shift, 0.0]), np.diag([variance, day_effect])
        for price in today:
            mean, covariance = kalman_update(mean, covariance, np.ones(2), price, NOISE**2)
        shift, variance = mean[0], covariance[0, 0]

    np.testing.assert_allclose(observe(settings, np.zeros(1, STATE), inputs, prices, ALL), wanted, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_tracked_as_by_a_filter_that_forgets_its_covariances(seed):
    market_start, group_start, fade = 1e-4, 0.03, 0.05
    settings = default_settings(np.zeros(1, np.int64))._replace(
        start_variance=np.array([market_start, group_start]),
        daily_variance=np.array([4e-6, 2e-3]),
        width_rate=np.zeros(2),
        fade=fade,
    )
    inputs, prices = sales(seed, with_groups=True)

    unit = NOISE**2 / (1 + group_start)  # the frozen range holds both the noise and the group's own variance
    mean, variances, wanted = np.zeros(1 + GROUPS), np.array([market_start, *[group_start * unit] * GROUPS]), []
    for day in range(1, 25):
        if day > 1:
            mean[1:] *= np.exp(-fade)
            variances += [4e-6, *[2e-3 * unit] * GROUPS]
        today = list(zip(inputs.slots[1, inputs.days == day], prices[inputs.days == day], strict=True))
        for group, _ in today:
            deviation = np.sqrt(unit + variances[group] + max(variances[0] - market_start, 0))
            wanted.append(mean[0] + mean[group] + Z80 * deviation * np.array([-1, 0, 1]))
        for group, price in today:
            reads = np.isin(np.arange(1 + GROUPS), [0, group]).astype(float)
            mean, covariance = kalman_update(mean, np.diag(variances), reads, price, unit)
            variances = np.diag(covariance).copy()

    np.testing.assert_allclose(observe(settings, np.zeros(1 + GROUPS, STATE), inputs, prices, ALL), wanted, atol=1e-9)
