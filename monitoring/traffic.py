"""Has the traffic moved from the snapshot?

The source columns decide, because they mean the same in training and in serving. A feature or a prediction is in
drift when it moved with a column that it reads or, if no column moved, when it is far past its floor.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from features.items import Array
from features.values.parsers import quoted
from monitoring.histogram import CHECKS, median, rate, shift, tally
from monitoring.signals import WIDTH, Role, Signal
from monitoring.snapshot import format_value
from pricing.version import Check, Profile, Snapshot, Tally

ENOUGH_FOR_A_VERDICT = 100  # items or sales; with fewer, only a gross shift would pass the test
FALSE_ALARMS = 0.01  # for a whole report, shared out among its tests
# A smaller shift is not worth an alarm, however certain: a PSI of 0.1, or five points of a rate.
FLOORS: dict[Check, float] = {"distribution": 0.1, "missing": 0.05, "unseen": 0.05}
USUAL_MARGIN = 1.5  # the future may move somewhat more than the few stretches of history that were measured
CEILINGS: dict[Check, float] = {"distribution": 2.0, "missing": 0.25, "unseen": 0.25}  # news in any market
# Floors that a feature or a prediction must pass to have moved, and to raise an alarm alone: refitting moves them too.
FLOORS_TO_MOVE, FLOORS_TO_ALARM = 2.0, 5.0
PRICE_CHANGE = 0.1  # of the median: predictions that cluster cross many bins with a far smaller move

Status = Literal["skew", "drift", "ok", "not_enough_data"]
FindingStatus = Literal[Status, "moved"]  # a real shift that raises no alarm
WORST_FIRST = ("skew", "drift", "moved", "ok", "not_enough_data")


@dataclass(frozen=True, slots=True)
class Rates:
    training: float
    live: float


@dataclass(frozen=True, slots=True)
class Histogram:
    """Shares of all rows, so each list adds up to 1."""

    labels: list[str]
    training: list[float]
    live: list[float]


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    columns: list[str]  # all that it reads
    status: FindingStatus
    reason: str
    psi: float
    p_value: float  # of the check that the reason tells of, corrected for the number of tests
    severity: float  # that check's shift, in floors
    missing: Rates
    unseen: Rates
    histogram: Histogram
    causes: list[str] = field(default_factory=list)  # the columns in drift that explain it
    mended: int = 0  # of a column, the items whose value was taken for another
    filled: int = 0  # and those that had none, and got one from their text or their other fields


def find_drift(snapshot: Snapshot, signals: list[Signal]) -> dict[Role, list[Finding]]:
    profiles, seen = snapshot.profiles, snapshot.seen_labels
    tests = 2 * len(signals) + len(seen)
    found = [(signal, _judge(signal, profiles[signal.key], seen.get(signal.key), tests)) for signal in signals]
    faulty = {f.name: f for signal, f in found if signal.role == "column" and f.status == "drift"}
    # Each such column is also reported under the feature that reads it most directly, whatever that feature did.
    features = sorted((s for s in signals if s.role == "feature"), key=lambda s: (len(s.columns), s.follows_calendar))
    nearest = {next(s.key for s in features if name in s.columns) for name in faulty}
    findings: dict[Role, list[Finding]] = {"column": [], "feature": [], "prediction": []}
    for signal, finding in found:
        causes = [faulty[name] for name in signal.columns if name in faulty]
        moved = finding.status in ("moved", "drift") and not signal.follows_calendar
        if causes and (moved or signal.key in nearest or signal.role == "column"):
            finding = _blamed_on(finding, causes)
        elif faulty and finding.status == "drift":
            finding = replace(finding, status="moved")
        findings[signal.role].append(finding)
    return findings


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (WORST_FIRST.index(f.status), len(f.columns) > 1, -f.severity))


def _blamed_on(finding: Finding, causes: list[Finding]) -> Finding:
    reasons = [cause.reason for cause in sorted(causes, key=lambda cause: -cause.severity)]
    if len(finding.columns) > 1 and finding.status != "ok":
        reasons = [f"{finding.reason}; {reasons[0]}"]
    return replace(finding, status="drift", reason="; ".join(reasons), causes=[cause.name for cause in causes])


def _judge(signal: Signal, profile: Profile, seen: Array | None, tests: int) -> Finding:
    """The finding for one signal, seen alone."""
    live = tally(signal, profile.bins, seen)
    shifts = {check: shift(profile.tally, live, check) for check in CHECKS}
    p_values = {check: min(shifts[check].p_value * tests, 1.0) for check in CHECKS}
    severity = {check: shifts[check].least / _floor(signal, profile, check) for check in CHECKS}
    failed = [check for check in CHECKS if p_values[check] < FALSE_ALARMS and severity[check] >= 1]
    if failed and signal.role == "prediction":
        now, was = median(signal.values), profile.median
        failed = failed if now and was and abs(now / was - 1) > PRICE_CHANGE else []
    alarming = [check for check in failed if _alarms(signal, check, severity[check])]
    worst = max(alarming or failed or CHECKS[-1:], key=severity.__getitem__)
    status: FindingStatus = "drift" if alarming else "moved" if failed else "ok"
    reason = _sentence(signal, profile, live, worst) if failed else "as in training"
    if len(signal.values) < ENOUGH_FOR_A_VERDICT:
        status, reason = "not_enough_data", f"under {ENOUGH_FOR_A_VERDICT} rows"
    elif status == "moved" and signal.follows_calendar:
        reason += " (it moves with the calendar)"
    return Finding(
        name=signal.name,
        columns=list(signal.columns),
        status=status,
        reason=f"{signal.name}: {reason}",
        psi=shifts["distribution"].size,
        p_value=p_values[worst],
        severity=severity[worst],
        missing=Rates(rate(profile.tally, "missing"), rate(live, "missing")),
        unseen=Rates(rate(profile.tally, "unseen"), rate(live, "unseen")),
        histogram=_histogram(profile, live),
    )


def _floor(signal: Signal, profile: Profile, check: Check) -> float:
    floor = FLOORS[check] + USUAL_MARGIN * profile.usual_shifts[check]
    return min(floor, CEILINGS[check]) if signal.role == "column" else FLOORS_TO_MOVE * floor


def _alarms(signal: Signal, check: Check, severity: float) -> bool:
    if signal.role == "column":
        return check == "missing" or not signal.follows_calendar
    if signal.role == "prediction" and signal.name == WIDTH:  # the outcomes tell whether a width is right
        return False
    return not signal.follows_calendar and severity * FLOORS_TO_MOVE >= FLOORS_TO_ALARM


def _sentence(signal: Signal, profile: Profile, live: Tally, check: Check) -> str:
    if check != "distribution":
        what = "missing" if check == "missing" else "never seen in training"
        return f"{rate(live, check):.0%} {what}, was {rate(profile.tally, check):.0%}"
    length = "length " if signal.measure == "length" else ""
    now, was = median(signal.values), profile.median
    if signal.shown and signal.measure not in ("label", "code") and now is not None and was is not None:
        bins = np.searchsorted(profile.bins, [now, was], "right")
        if abs(bins[0] - bins[1]) > 1:
            return f"median {length}{format_value(signal, now)}, was {format_value(signal, was)}"
    before, after = (np.divide(each.counts, sum(each.counts)) for each in (profile.tally, live))
    grown = int(np.argmax(after - before))
    named = signal.measure == "label" and signal.shown and grown < len(profile.bins)
    label = quoted(profile.labels[grown]) if named else profile.labels[grown]
    return f"{length}{label} in {after[grown]:.0%} of items, was {before[grown]:.0%}"


def _histogram(profile: Profile, live: Tally) -> Histogram:
    labels = np.array([*profile.labels, "never seen", "missing"])
    counts = np.array([[*each.counts, each.unseen, each.missing] for each in (profile.tally, live)])
    used = counts.any(axis=0)
    training, now = counts[:, used] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return Histogram(labels[used].tolist(), training.tolist(), now.tolist())
