"""Score a spec on sales that it has not seen, then fit it on all of them."""

from dataclasses import dataclass, replace

import numpy as np

from features.items import Sales
from features.spec import Spec
from pricing.market import follow
from pricing.market_filter import DAILY, PACE, USUAL_NOISE, Drift
from pricing.model import Model
from pricing.predictor import predict
from training.boosting import in_threads
from training.fitting import Progress, fit_model, require_enough
from training.scoring import baselines, scorecard, split

FEWEST_SALES = 100  # so that enough are left to calibrate on after some are held out to score
MOST_TOGETHER = 500_000  # sales; the two fits fill each other's idle cores, but need the memory of both
LATER_HALF_TRUST = 500  # held-out sales
LATER_TRUST = 0.7  # at most, since they share one stretch of the market


@dataclass(frozen=True)
class Learning:
    model: Model
    trial: Model  # fitted without the held-out sales
    held_out: Sales


def learn(spec: Spec, sales: Sales, seed: int = 0, progress: Progress | None = None) -> Learning:
    report = progress or (lambda step, share: None)
    require_enough(len(sales), FEWEST_SALES)
    earlier, held_out = split(spec, sales, seed)
    shares = [0.0, 0.0]

    def fit(at: int) -> Model:
        def advance(step: str, share: float) -> None:
            shares[at] = share
            report(step, sum(shares) / 2)

        return fit_model(spec, (earlier, sales)[at], seed, advance)

    trial, model = in_threads(fit, (0, 1)) if len(sales) <= MOST_TOGETHER else (fit(0), fit(1))
    ranges = predict(trial, held_out.items).prices
    scores = scorecard(spec, held_out, ranges, baselines(spec, earlier, held_out))
    scores["held_out"] = "newest" if spec.date and held_out.days.min() > earlier.days.max() else "random"
    if scores["held_out"] == "newest":
        model = _calibrated_on_later(model, trial, held_out)
    report("Trained", 1.0)
    return Learning(replace(model, card=model.card | {"scores": scores}), trial, held_out)


def _calibrated_on_later(model: Model, trial: Model, later: Sales) -> Model:
    """Folds share their days, so their errors run small. Later sales, with the market followed, show by how much."""
    levels = trial.drift.levels.copy()
    levels[:, PACE] = 0
    low, middle, high = np.log(follow(replace(trial, drift=trial.drift._replace(levels=levels)), later).quoted).T
    errors = np.log(later.prices) - middle
    needed = np.quantile(np.maximum(errors / (low - middle), errors / (high - middle)), 0.8)
    widening = np.log(np.clip(needed, 0.8, 1.5)) * LATER_TRUST * len(later) / (len(later) + LATER_HALF_TRUST)
    calibration = replace(model.quantiles.calibration, by_band=model.quantiles.calibration.by_band + widening)
    # The drift was learned in units of the old width, and is no larger for this.
    lines, levels, shared = (part.copy() for part in model.drift)
    levels[1:, DAILY] /= np.exp(2 * widening)
    shared[USUAL_NOISE] *= np.exp(widening)
    quantiles = replace(model.quantiles, calibration=calibration)
    return replace(model, quantiles=quantiles, drift=Drift(lines, levels, shared))
