"""How the market, and each group in it, moves away from a frozen model: a Kalman filter over the sales since.

The market and each group carry a shift of log price, a variance for that shift, and a log factor on the noise. The
market's variance is of log price; a group's is in units of an item's own noise, so volatile goods drift further.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_step
from features.items import Array

Z80 = 1.2816  # half of an 80% range, in standard deviations
SURPRISE = 2.0  # standard deviations; a sale further out than this counts as if it were this far
MISTAKE = np.log(6.0)  # a sale this far outside its range is a typo or another unit, and is passed over
MOST_SHIFT, MOST_STRETCH = 0.015, 0.005  # of log price, that one sale may move a range's middle and its ends

# Columns of `Drift.levels`: the shift's variance at the start and its growth a day, and how fast the width learns.
START, DAILY, PACE = range(3)
# Entries of `Drift.shared`.
UNSEEN_START = 0  # the start for a group that the model never saw
FADE = 1  # the rate, a day, at which a group's shift is forgotten
WANDER, POWER = 2, 3  # a range widens by WANDER times the daily variance, times the steps without sales to this POWER
TREND, TREND_DAYS = 4, 5  # the market's slope in log price a day, and for how long it is carried on
STEP = 6  # the usual days between dates with sales; the frozen model looks this far ahead by itself
HORIZON = 7  # days without sales after which a range widens no further
DAY_NOISE = 8  # the variance of what one day's sales share and the next day's do not, such as an auction's mood
VOLATILE, USUAL_NOISE = 9, 10  # WANDER is multiplied by an item's noise over the usual, to the power VOLATILE
SHARED = 11
# Columns of a group's state.
SHIFT, VARIANCE, LOG_NOISE, DAY, COUNT = range(5)


class Drift(NamedTuple):
    """What training learned about how the market moves."""

    lines: Array  # the keys of the model's experience that are followed
    levels: Array  # a row for the market, then one for each of `lines`
    shared: Array


@compiled_step
def _beliefs(
    levels: Array,
    shared: Array,
    states: Array,
    slots: Array,
    unseen: Array,
    row: int,
    day: float,
    noise: float,
    out: Array,
) -> tuple[float, float, float, float]:
    """Fill `out` with each level's shift and variance on a day; give the total shift, the stretch of the range, the
    unit of a group's variance, and the variance of one sale about the true level."""
    ahead = max(day - shared[STEP], 0.0)
    shift = shared[TREND] * min(max(day, 0.0), shared[TREND_DAYS])
    starts, wander = 1.0, shared[WANDER] * min(max(noise / shared[USUAL_NOISE], 0.4), 2.5) ** shared[VOLATILE]
    spread = market = log_noise = 0.0
    for level in range(len(levels)):
        slot = slots[level, row]
        start = shared[UNSEEN_START] if unseen[level, row] else levels[level, START]
        mean, variance, gap = 0.0, start, ahead
        if slot >= 0 and states[slot, COUNT]:
            mean, variance, gap = (
                states[slot, SHIFT],
                states[slot, VARIANCE],
                max(day - max(states[slot, DAY], shared[STEP]), 0.0),
            )
            log_noise += states[slot, LOG_NOISE]
        gap = min(gap, shared[HORIZON])
        if level and gap:
            mean *= np.exp(-shared[FADE] * gap)
        out[level, SHIFT], out[level, VARIANCE] = mean, variance + levels[level, DAILY] * gap
        if gap > shared[STEP]:
            gap = shared[STEP] * (1 + wander * (gap / shared[STEP] - 1) ** shared[POWER])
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
def quote(
    levels: Array, shared: Array, states: Array, slots: Array, unseen: Array, days: Array, frozen: Array
) -> Array:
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
        # During a day the market's shift includes that day's mood. Only the lasting share of what it learns is kept.
        _beliefs(levels, shared, states, slots, unseen, start, days[start], 1.0, beliefs)
        shift, variance, counted = beliefs[0, SHIFT], beliefs[0, VARIANCE], states[0, COUNT]
        mood = shared[DAY_NOISE]
        for row in range(start, stop):
            added = mood if states[0, COUNT] == counted else 0.0
            _take_in(
                levels,
                shared,
                states,
                slots,
                unseen,
                row,
                days[row],
                frozen[row],
                prices[row],
                quoted[row, 1],
                added,
                beliefs,
            )
        if states[0, COUNT] > counted:
            lasting, move = variance / (variance + mood), states[0, SHIFT] - shift
            # A move too large for any mood is a jump, which even a market with a still history may make.
            jump = (1 - lasting) * np.sign(move) * max(abs(move) - SURPRISE * np.sqrt(variance + mood), 0.0)
            states[0, SHIFT] = shift + lasting * move + jump
            states[0, VARIANCE] = variance - lasting**2 * (variance + mood - states[0, VARIANCE]) + min(jump**2, mood)
        start = stop
    return quoted


@compiled_step
def _take_in(
    levels: Array, shared: Array, states: Array, slots: Array, unseen: Array, row: int,
    day: float, frozen: Array, price: float, quoted_middle: float, mood: float, beliefs: Array,
) -> None:  # fmt: skip
    low, high = frozen[0] - frozen[1], frozen[2] - frozen[1]
    shift, stretch, unit, own = _beliefs(
        levels, shared, states, slots, unseen, row, day, (high - low) / (2 * Z80), beliefs
    )
    error, tail = price - frozen[1] - shift, stretch * (high - low) / 2
    if abs(error) > MISTAKE + min(tail, 1.0):
        return
    beliefs[0, VARIANCE] += mood
    doubt = beliefs[0, VARIANCE]
    for level in range(1, len(levels)):
        doubt += beliefs[level, VARIANCE] * unit * (slots[level, row] >= 0)
    total = own + doubt
    surprise = min(max(error, -SURPRISE * np.sqrt(total)), SURPRISE * np.sqrt(total))
    weight = 0.5 ** (max(-day, 0.0) / shared[STEP] / 4)  # a late report of an old sale says less about today
    weight = min(weight, MOST_SHIFT / (abs(surprise) * doubt / total + 1e-12))
    weight = min(weight, MOST_STRETCH / (tail * (doubt / total) ** 2 / 2 + 1e-12))
    # The width is judged against the morning's middle, since that is all that a caller was told.
    missed = not stretch * low <= price - quoted_middle <= stretch * high
    widening = (day >= 0) * (missed - 0.2) * min(1.0, MOST_STRETCH / (0.8 * tail * levels[:, PACE].sum() + 1e-12))
    for level in range(len(levels)):
        slot = slots[level, row]
        if slot >= 0:
            gain = weight * beliefs[level, VARIANCE] * (unit if level else 1.0) / total
            states[slot, SHIFT] = beliefs[level, SHIFT] + gain * surprise
            states[slot, VARIANCE] = beliefs[level, VARIANCE] * (1 - gain)
            states[slot, LOG_NOISE] = min(max(states[slot, LOG_NOISE] + levels[level, PACE] * widening, -1.5), 1.5)
            states[slot, DAY] = day
            states[slot, COUNT] += 1
