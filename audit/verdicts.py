"""One verdict and one sentence for each feature and column."""

from dataclasses import dataclass
from typing import Literal

from audit.study import Importance, Ranking
from features.items import Sales
from features.spec import Spec
from ingest.inference.leaks import leaks

Verdict = Literal["keep", "drop", "suspect"]

HIGH_GAIN = 0.1  # of all the gain
# Rank correlation with the price. A valuation stays below it. Import, which leaves a column out unasked, needs more.
TOO_CLOSE = 0.995


@dataclass(frozen=True)
class Assessment(Importance):
    verdict: Verdict
    reason: str


def likely_leaks(spec: Spec, sales: Sales) -> dict[str, str]:
    """What is wrong with each column that seems to be known only once the price is. No held-out score shows that."""
    return leaks({name: spec.columns[name] for name in spec.inputs}, sales.items, sales.prices, TOO_CLOSE)


def has_high_gain(importance: Importance, ranking: Ranking) -> bool:
    return importance.mean_gain > max(HIGH_GAIN, ranking.shadows["gain"] or 0)


def assess(ranking: Ranking, loss: float, suspicions: dict[str, str]) -> list[Assessment]:
    """The most useful first. `suspicions` are reasons found by other means, and `loss` is the model's."""
    judged = []
    for name, importance in ranking.by_name.items():
        verdict, reason = _judge(importance, ranking, loss, suspicions.get(name))
        judged.append(Assessment(**vars(importance), verdict=verdict, reason=reason))
    return sorted(judged, key=lambda assessment: (assessment.verdict == "drop", -assessment.held_out))


def _judge(importance: Importance, ranking: Ranking, loss: float, suspicion: str | None) -> tuple[Verdict, str]:
    if suspicion:
        return "suspect", suspicion
    copies = f" with its near copies ({', '.join(importance.near_copies)})" if importance.near_copies else ""
    change = importance.held_out / loss
    if importance.survives:
        return "keep", f"Shuffling it{copies} raises the held-out loss by {change:.1%}."
    if has_high_gain(importance, ranking):
        return "suspect", f"It takes {importance.mean_gain:.0%} of the gain, yet held-out sales show no use for it."
    if not importance.mean_gain and not importance.held_out:
        return "drop", "No tree splits on it, and shuffling it changes nothing."
    if not importance.beats_shadows:
        return "drop", f"Shuffling it{copies} costs no more than shuffling a shadow."
    return "drop", f"Shuffling it{copies} raises the held-out loss by {change:.2%}, which could be chance."
