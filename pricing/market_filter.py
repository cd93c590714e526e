"""How the market, and each group in it, moves away from a frozen model: a Kalman filter over the sales since.

A sale's log price is the frozen q50, plus a shift for each of its levels, plus noise. Level 0 is the market, and each
further level is the item's group under one key. Each shift is a random walk, and a group's also fades. The filter
keeps each shift's mean and variance but no covariances, so a sale costs a few operations however many groups there are.

It departs from the textbook in four ways. A surprise is clipped, so that a wrong price does little. The sales of one
day share an effect that does not last. The noise is tracked too, by widening after a miss and narrowing after a hit,
as in adaptive conformal inference. And each group watches for a run of surprises on one side (a CUSUM test). A run is
that group's own jump: its variance opens, and its sales stop counting for coarser groups and the market.

The market's variances are of log price. A group's are in units of an item's own noise, so volatile goods move further.
Days count from the model's last day.
"""

from typing import NamedTuple

import numpy as np

from features.compiled import compiled, compiled_inline
from features.items import Array
from pricing.scores import COVERAGE, LOWER, Q10, Q50, Q90, UPPER
from pricing.tilt import tilted

Z80 = 1.2816  # half of an 80% range, in standard deviations
LARGEST_SURPRISE = 2.0  # standard deviations; only one honest sale in twenty is further out, and counts as this far
MISTAKE = np.log(6.0)  # a sale this far outside its range is a typo or another unit, and is passed over
LONGEST_TAIL = 1.0  # of log price, that is added to MISTAKE: even the vaguest range must not let in a price in cents
# Of log price, that one sale may move a range's middle and its ends: together, less than a customer would notice.
MOST_SHIFT, MOST_STRETCH = 0.015, 0.005
MOST_LOG_NOISE = 1.5  # a range that needs 4.5 times its width, or a 4.5th of it, needs a new model
LATE_HALF_LIFE = 4  # steps, after which a late report of an old sale says half as much about today
NOISE_RATIOS = (0.4, 2.5)  # bounds on an item's noise over the usual, before it is raised to `volatility_power`
# A run sums the surprises, in deviations, less an allowance for each. Five of the largest make a jump, as does one
# honest sale in thousands. The group is then as uncertain as one sale is.
ALLOWANCE, JUMP, JUMP_VARIANCE = 0.6, 6.0, 1.0

# What the filter believes of the market or of one group, as of its last sale.
STATE = np.dtype([(name, np.float64) for name in ("shift", "variance", "log_noise", "day", "sales", "rise", "fall")])


class FilterSettings(NamedTuple):
    """What training learned about how the market moves."""

    keys: Array  # (levels - 1,) the positions in `SeenGroups.keys` of those that are followed
    start_variance: Array  # (levels,) of a shift, before any sale
    daily_variance: Array  # (levels,) its growth a day
    width_rate: Array  # (levels,) the step of the log noise after a sale
    unseen_variance: float  # the start for a group that the model never saw
    fade: float  # the rate a day at which a group's shift is forgotten
    day_effect_variance: float  # of what one day's sales share and the next day's do not, as at one auction
    trend: float  # the market's slope, in log price a day
    trend_days: float  # for how long it is carried on
    step_days: float  # the usual days between dates with sales; the frozen model looks this far ahead by itself
    horizon_days: float  # without sales, after which a range widens no further
    # Past the first step without sales, a range widens as if `widening` × further steps ** `widening_power` had passed,
    # times the item's noise over `usual_noise`, to the `volatility_power`.
    widening: float
    widening_power: float
    volatility_power: float
    usual_noise: float


class FilterInputs(NamedTuple):
    slots: Array  # (levels, items) the position of each level's state; -1 for a group that has none
    unseen: Array  # (levels, items) whether the model never saw that group
    days: Array  # (items,)
    frozen: Array  # (items, 3) the frozen model's log ranges
    tilts: Array  # (items, 2) that they include

    def take(self, items: Array) -> "FilterInputs":
        return FilterInputs(self.slots.take(items, 1), self.unseen.take(items, 1), *(each[items] for each in self[2:]))


class _Forecast(NamedTuple):
    shift: float  # of all the levels together
    lower: float  # the length of each tail
    upper: float
    unit: float  # of a group's variance, in squared log price
    noise_variance: float  # of one sale about the true level


@compiled
def adjust(settings: FilterSettings, states: Array, inputs: FilterInputs) -> Array:
    """(items, 3) the log ranges as the market now stands."""
    adjusted, priors = np.empty_like(inputs.frozen), np.empty(len(inputs.slots), STATE)
    for item in range(len(adjusted)):
        _adjust_one(settings, states, inputs, item, priors, adjusted)
    return adjusted


@compiled
def observe(settings: FilterSettings, states: Array, inputs: FilterInputs, log_prices: Array, counts: Array) -> Array:
    """Update `states` with the sales that `counts` marks. All are in order of day.

    Gives each sale's log range as adjusted from earlier days only.
    """
    quoted, priors = np.empty_like(inputs.frozen), np.empty(len(inputs.slots), STATE)
    market, day_variance, start = states[0], settings.day_effect_variance, 0
    heeds = np.empty(len(priors))
    while start < len(log_prices):
        stop = int(np.searchsorted(inputs.days, inputs.days[start], side="right"))
        for sale in range(start, stop):
            _adjust_one(settings, states, inputs, sale, priors, quoted)
        shift, variance, sales = priors[0]["shift"], priors[0]["variance"], market["sales"]
        # During a day the market's shift includes that day's effect. Only the lasting share of its move is kept.
        for sale in [sale for sale in range(start, stop) if counts[sale]]:
            opening_variance = day_variance if market["sales"] == sales else 0.0
            _update(
                settings, states, inputs, sale, log_prices[sale], quoted[sale, Q50], opening_variance, priors, heeds
            )
        if market["sales"] > sales:
            total, move = variance + day_variance, market["shift"] - shift
            lasting = variance / total
            # A move too large for any day's effect is a jump, which even a market with a still history may make.
            jump = (1 - lasting) * np.sign(move) * max(abs(move) - LARGEST_SURPRISE * np.sqrt(total), 0.0)
            market["shift"] = shift + lasting * move + jump
            market["variance"] = variance - lasting**2 * (total - market["variance"]) + min(jump**2, day_variance)
        start = stop
    return quoted


@compiled_inline
def _adjust_one(
    settings: FilterSettings, states: Array, inputs: FilterInputs, item: int, priors: Array, adjusted: Array
) -> None:
    forecast = _forecast(settings, states, inputs, item, priors)
    adjusted[item, Q50] = median = inputs.frozen[item, Q50] + forecast.shift
    adjusted[item, Q10], adjusted[item, Q90] = median - forecast.lower, median + forecast.upper


@compiled_inline
def _forecast(settings: FilterSettings, states: Array, inputs: FilterInputs, item: int, priors: Array) -> _Forecast:
    """The prediction step. It fills `priors` (levels,) with each level's shift and variance on the item's day."""
    day, step = inputs.days[item], settings.step_days
    lower = tilted(inputs.frozen[item, Q50] - inputs.frozen[item, Q10], -inputs.tilts[item, LOWER])
    upper = tilted(inputs.frozen[item, Q90] - inputs.frozen[item, Q50], -inputs.tilts[item, UPPER])
    noise = max((lower + upper) / (2 * Z80), 1e-9)
    noise_ratio = min(max(noise / settings.usual_noise, NOISE_RATIOS[0]), NOISE_RATIOS[1])
    widening = settings.widening * noise_ratio**settings.volatility_power
    shift = settings.trend * min(max(day, 0.0), settings.trend_days)
    units = 1.0  # that the frozen range holds: one for the noise, and each group's variance at the start
    of_groups = of_market = log_noise = 0.0
    for level in range(len(priors)):
        slot = inputs.slots[level, item]
        start = settings.unseen_variance if inputs.unseen[level, item] else settings.start_variance[level]
        mean, variance, known_until = 0.0, start, step
        if slot >= 0 and states[slot]["sales"]:
            state = states[slot]
            mean, variance, known_until = state["shift"], state["variance"], max(state["day"], step)
            log_noise += state["log_noise"]
        idle = min(max(day - known_until, 0.0), settings.horizon_days)
        if level and idle:
            mean *= np.exp(-settings.fade * idle)
        priors[level]["shift"], priors[level]["variance"] = mean, variance + settings.daily_variance[level] * idle
        if idle > step:
            idle = step * (1 + widening * (idle / step - 1) ** settings.widening_power)
        variance += settings.daily_variance[level] * idle
        shift += mean
        if level:
            units, of_groups = units + start, of_groups + variance
        else:
            of_market = max(variance - start, 0.0)
    of_noise = np.exp(2 * log_noise)
    stretch = np.sqrt((of_noise + of_groups) / units + of_market / noise**2)
    unit = max((inputs.frozen[item, Q90] - inputs.frozen[item, Q10]) / (2 * Z80), 1e-9) ** 2 / units
    lower, upper = (
        tilted(stretch * lower, inputs.tilts[item, LOWER]),
        tilted(stretch * upper, inputs.tilts[item, UPPER]),
    )
    return _Forecast(shift, lower, upper, unit, of_noise * unit)


@compiled_inline
def _update(
    settings: FilterSettings, states: Array, inputs: FilterInputs, sale: int,
    log_price: float, quoted_median: float, opening_variance: float, priors: Array, heeds: Array,
) -> None:  # fmt: skip
    """The update step: each level takes a share of the surprise in proportion to its variance."""
    forecast, day, median = (
        _forecast(settings, states, inputs, sale, priors),
        inputs.days[sale],
        inputs.frozen[sale, Q50],
    )
    error, tail = log_price - median - forecast.shift, (forecast.lower + forecast.upper) / 2
    if abs(error) > MISTAKE + min(tail, LONGEST_TAIL):
        return
    priors[0]["variance"] += opening_variance
    deviations = min(max(error * Z80 / tail, -LARGEST_SURPRISE), LARGEST_SURPRISE)
    _watch_for_jumps(states, inputs.slots[:, sale], deviations, priors, heeds)
    variance = 0.0
    for level in range(len(priors)):
        variance += heeds[level] * priors[level]["variance"] * (forecast.unit if level else 1.0)
    total = forecast.noise_variance + variance
    surprise = min(max(error, -LARGEST_SURPRISE * np.sqrt(total)), LARGEST_SURPRISE * np.sqrt(total))
    weight = min(
        0.5 ** (max(-day, 0.0) / settings.step_days / LATE_HALF_LIFE),
        MOST_SHIFT / (abs(surprise) * variance / total + 1e-12),
        MOST_STRETCH / (tail * (variance / total) ** 2 / 2 + 1e-12),
    )
    # The width is judged against the morning's q50, since that is all that a caller was told.
    missed = not -forecast.lower <= log_price - quoted_median <= forecast.upper
    most_widening = MOST_STRETCH / (COVERAGE * tail * settings.width_rate.sum() + 1e-12)
    widening = (day >= 0) * (missed - (1 - COVERAGE)) * min(1.0, most_widening)
    for level in range(len(priors)):
        if inputs.slots[level, sale] >= 0:
            state, prior = states[inputs.slots[level, sale]], priors[level]
            gain = weight * heeds[level] * prior["variance"] * (forecast.unit if level else 1.0) / total
            log_noise = state["log_noise"] + settings.width_rate[level] * widening * heeds[level]
            state["shift"] = prior["shift"] + gain * surprise
            state["variance"] = prior["variance"] * (1 - gain)
            state["log_noise"] = min(max(log_noise, -MOST_LOG_NOISE), MOST_LOG_NOISE)
            state["day"] = day
            state["sales"] += 1


@compiled_inline
def _watch_for_jumps(states: Array, slots: Array, deviations: float, priors: Array, heeds: Array) -> None:
    """Adds a surprise to the runs of a sale's groups, and fills `heeds` (levels,) with how much it counts for each."""
    heed = 1.0
    for level in range(1, len(slots)):  # finest first
        heeds[level] = heed * (slots[level] >= 0)
        if slots[level] >= 0:
            state = states[slots[level]]
            state["rise"] = min(max(state["rise"] + heed * (deviations - ALLOWANCE), 0.0), 2 * JUMP)
            state["fall"] = min(max(state["fall"] - heed * (deviations + ALLOWANCE), 0.0), 2 * JUMP)
            run = max(state["rise"], state["fall"]) / JUMP
            if run >= 1 and heed:
                priors[level]["variance"] = max(priors[level]["variance"], JUMP_VARIANCE)
            heed = min(heed, max(2 - 2 * run, 0.0))
    heeds[0] = heed


@compiled
def originals(inputs: FilterInputs, log_prices: Array) -> Array:
    """(sales,) false for a copy: an earlier sale had the same day, price and, to the last digit, q50."""
    met, is_first = {(0.0, 0.0, np.inf)}, np.zeros(len(log_prices), np.bool_)
    for sale in range(len(log_prices)):
        known = inputs.days[sale], log_prices[sale], inputs.frozen[sale, Q50]
        is_first[sale] = known not in met
        met.add(known)
    return is_first
