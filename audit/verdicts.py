"""One verdict and one sentence for each feature and column."""

from dataclasses import dataclass
from typing import Literal

from audit.association import rank_correlations
from audit.study import Evidence, Side
from features.items import Sales
from features.spec import Spec
from ingest.inference.leaks import leaks

Verdict = Literal["keep", "drop", "suspect"]

HIGH_GAIN = 0.1  # of all the gain
TOO_CLOSE = 0.995  # rank correlation with the price; a list price or a valuation stays below it


@dataclass(frozen=True)
class Finding(Evidence):
    verdict: Verdict
    reason: str


def likely_leaks(spec: Spec, sales: Sales) -> dict[str, str]:
    """What is wrong with each column that seems to be known only once the price is. No held-out score shows that."""
    found = leaks({name: spec.columns[name] for name in spec.inputs}, sales.items, sales.prices)
    for name in spec.inputs:
        given = ~sales.items.missing(name)
        if spec.columns[name].type == "number" and given.sum() >= 50:
            closeness = rank_correlations([sales.items[name][given], sales.prices[given]])[0, 1]
            if closeness > TOO_CLOSE:
                found.setdefault(name, f"follows the price almost exactly (rank correlation {closeness:.3f})")
    return found


def has_high_gain(evidence: Evidence, side: Side) -> bool:
    return evidence.mean_gain > max(HIGH_GAIN, side.shadows["gain"] or 0)


def findings(side: Side, loss: float, suspicions: dict[str, str]) -> list[Finding]:
    """The most useful first. `suspicions` are reasons found by other means, and `loss` is the model's."""
    judged = []
    for name, evidence in side.evidence.items():
        verdict, reason = _judge(evidence, side, loss, suspicions.get(name))
        judged.append(Finding(**vars(evidence), verdict=verdict, reason=reason))
    return sorted(judged, key=lambda finding: (finding.verdict == "drop", -finding.held_out))


def _judge(evidence: Evidence, side: Side, loss: float, suspicion: str | None) -> tuple[Verdict, str]:
    if suspicion:
        return "suspect", suspicion
    copies = f" with its near copies ({', '.join(evidence.near_copies)})" if evidence.near_copies else ""
    change = evidence.held_out / loss
    if evidence.survives:
        return "keep", f"Shuffling it{copies} raises the held-out loss by {change:.1%}."
    if has_high_gain(evidence, side):
        return "suspect", f"It takes {evidence.mean_gain:.0%} of the gain, yet held-out sales show no use for it."
    if not evidence.mean_gain and not evidence.held_out:
        return "drop", "No tree splits on it, and shuffling it changes nothing."
    if not evidence.beats_shadows:
        return "drop", f"Shuffling it{copies} costs no more than shuffling a shadow."
    return "drop", f"Shuffling it{copies} raises the held-out loss by {change:.2%}, which could be chance."
