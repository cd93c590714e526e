"""Score a spec on sales that it has not seen, then fit it on all of them."""

from dataclasses import dataclass, replace

from features.items import Sales
from features.spec import Spec
from pricing.model import Model
from pricing.predictor import predict
from training.fitting import Progress, fit_model, require_enough
from training.scoring import baselines, scorecard, split

FEWEST_SALES = 100  # so that enough are left to calibrate on after some are held out to score


@dataclass(frozen=True)
class Learning:
    model: Model
    trial: Model  # fitted without the held-out sales
    held_out: Sales


def learn(spec: Spec, sales: Sales, seed: int = 0, progress: Progress | None = None) -> Learning:
    report = progress or (lambda step, share: None)
    require_enough(len(sales), FEWEST_SALES)
    earlier, held_out = split(spec, sales, seed)
    trial = fit_model(spec, earlier, seed, lambda step, share: report(f"Scoring: {step.lower()}", share / 2))
    ranges = predict(trial, held_out.items).prices
    scores = scorecard(spec, held_out, ranges, baselines(spec, earlier, held_out))
    scores["held_out"] = "newest" if spec.date and held_out.days.min() > earlier.days.max() else "random"
    model = fit_model(spec, sales, seed, lambda step, share: report(step, 0.5 + share / 2))
    report("Trained", 1.0)
    return Learning(replace(model, card=model.card | {"scores": scores}), trial, held_out)
