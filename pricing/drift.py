"""How the market, and each group in it, moves away from a frozen model: a Kalman filter over the sales since.

The market and each group carry a shift of log price, a variance for that shift, and a log factor on the noise. The
market's variance is of log price; a group's is in units of an item's own noise, so volatile goods drift further.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled
from features.items import Array

Z80 = 1.2816  # half of an 80% range, in standard deviations
SURPRISE = 2.0  # standard deviations; a sale further out than this counts as if it were this far
MISTAKE = np.log(6.0)  # a sale this far outside its range is a typo or another unit, and is passed over
MOST_SHIFT, MOST_STRETCH = 0.015, 0.005  # of log price, that one sale may move a range's middle and its ends

# Columns of `Drift.levels`: the variance of the shift at the start and its growth in a day, and how fast the width learns.
START, DAILY, PACE = range(3)
# Entries of `Drift.shared`.
UNSEEN_START = 0  # the start for a group that the model never saw
FADE = 1  # the rate, a day, at which a group's shift is forgotten
WANDER, POWER = 2, 3  # a range widens by WANDER times the daily variance, times the steps without sales to this POWER
TREND, TREND_DAYS = 4, 5  # the market's slope in log price a day, and for how long it is carried on
STEP = 6  # the usual days between dates with sales; the frozen model looks this far ahead by itself
HORIZON = 7  # days without sales after which a range widens no further
# Columns of a group's state.
SHIFT, VARIANCE, LOG_NOISE, DAY, COUNT = range(5)


class Drift(NamedTuple):
    """What training learned about how the market moves."""

    lines: Array  # the keys of the model's experience that are followed
    levels: Array  # a row for the market, then one for each of `lines`
    shared: Array


@compiled
def _beliefs(
    levels: Array, shared: Array, states: Array, slots: Array, unseen: Array, row: int, day: float, noise: float, out: Array
) -> tuple[float, float, float, float]:
    """Fill `out` with each level's shift and variance on a day; give the total shift, the stretch of the range, the
    unit of a group's variance, and the variance of one sale about the true level."""
    ahead = max(day - shared[STEP], 0.0)
    shift = shared[TREND] * min(max(day, 0.0), shared[TREND_DAYS])
    starts = 1.0
    spread = market = log_noise = 0.0
    for level in range(len(levels)):
        slot = slots[level, row]
        start = shared[UNSEEN_START] if unseen[level, row] else levels[level, START]
        mean, variance, gap = 0.0, start, ahead
        if slot >= 0 and states[slot, COUNT]:
            mean, variance, gap = states[slot, SHIFT], states[slot, VARIANCE], max(day - max(states[slot, DAY], shared[STEP]), 0.0)
            log_noise += states[slot, LOG_NOISE]
        gap = min(gap, shared[HORIZON])
        if level and gap:
            mean *= np.exp(-shared[FADE] * gap)
        out[level, SHIFT], out[level, VARIANCE] = mean, variance + levels[level, DAILY] * gap
        if gap > shared[STEP]:
            gap = shared[STEP] * (1 + shared[WANDER] * (gap / shared[STEP] - 1) ** shared[POWER])
        variance += levels[level, DAILY] * gap
        shift += mean
        if level:
            starts, spread = starts + start, spread + variance
        else:
            market = max(variance - start, 0.0)
    own = np.exp(2 * log_noise)
    unit = noise**2 / starts
    return shift, np.sqrt((own + spread) / starts + market / noise**2), unit, own * unit


@compiled
def quote(levels: Array, shared: Array, states: Array, slots: Array, unseen: Array, days: Array, frozen: Array) -> Array:
    """The frozen log quantiles as the market now stands. Days count from the model's last day."""
    quoted, beliefs = np.empty_like(frozen), np.empty((len(levels), 2))
    for row in range(len(frozen)):
        noise = (frozen[row, 2] - frozen[row, 0]) / (2 * Z80)
        shift, stretch, _, _ = _beliefs(levels, shared, states, slots, unseen, row, days[row], noise, beliefs)
        for at in range(3):
            quoted[row, at] = frozen[row, 1] + shift + stretch * (frozen[row, at] - frozen[row, 1])
    return quoted


@compiled
def learn_from(
    levels: Array, shared: Array, states: Array, slots: Array, unseen: Array, days: Array, frozen: Array, prices: Array
) -> Array:
    """Update `states` with sales in order of day. Gives each sale's log quantiles as quoted from earlier days."""
    quoted, beliefs = np.empty_like(frozen), np.empty((len(levels), 2))
    start = 0
    while start < len(days):
        stop = np.searchsorted(days, days[start], side="right")
        day = slice(start, stop)
        quoted[day] = quote(levels, shared, states, slots[:, day], unseen[:, day], days[day], frozen[day])
        for row in range(start, stop):
            noise = (frozen[row, 2] - frozen[row, 0]) / (2 * Z80)
            shift, stretch, unit, own = _beliefs(levels, shared, states, slots, unseen, row, days[row], noise, beliefs)
            error, tails = prices[row] - frozen[row, 1] - shift, stretch * Z80 * noise
            if abs(error) > MISTAKE + min(tails, 1.0):
                continue
            groups = 0.0
            for level in range(1, len(levels)):
                groups += beliefs[level, VARIANCE] * unit * (slots[level, row] >= 0)
            doubt = groups + beliefs[0, VARIANCE]
            total = own + doubt
            surprise = min(max(error, -SURPRISE * np.sqrt(total)), SURPRISE * np.sqrt(total))
            # A late report of an old sale says less about today.
            weight = 0.5 ** (max(-days[row], 0.0) / shared[STEP] / 4)
            weight *= min(1.0, MOST_SHIFT / (abs(surprise) * doubt / total + 1e-12))
            weight = min(weight, MOST_STRETCH / (tails * (doubt / total) ** 2 / 2 + 1e-12))
            # The width is judged against the morning's middle, since that is all that a caller was told.
            late = prices[row] - quoted[row, 1]
            missed = not stretch * (frozen[row, 0] - frozen[row, 1]) <= late <= stretch * (frozen[row, 2] - frozen[row, 1])
            widening = (missed - 0.2) * min(1.0, MOST_STRETCH / (0.8 * tails * levels[:, PACE].sum() + 1e-12))
            for level in range(len(levels)):
                slot = slots[level, row]
                if slot >= 0:
                    gain = weight * beliefs[level, VARIANCE] * (unit if level else 1.0) / total
                    states[slot, SHIFT] = beliefs[level, SHIFT] + gain * surprise
                    states[slot, VARIANCE] = beliefs[level, VARIANCE] * (1 - gain)
                    log_noise = states[slot, LOG_NOISE] + levels[level, PACE] * widening * (days[row] >= 0)
                    states[slot, LOG_NOISE] = min(max(log_noise, -1.5), 1.5)
                    states[slot, DAY] = days[row]
                    states[slot, COUNT] += 1
        start = stop
    return quoted
