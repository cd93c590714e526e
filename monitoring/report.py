"""The three answers, and the one status that they add up to."""

from dataclasses import dataclass, replace

import numpy as np

from features.items import Array, Items
from features.matching.labels import FROM_TEXT, IMPLIED
from monitoring.outcomes import Outcomes
from monitoring.replay import Replay
from monitoring.signals import signals
from monitoring.traffic import ENOUGH_FOR_A_VERDICT, Finding, Status, find_drift, worst_first
from pricing.predictor import predict
from pricing.version import ModelVersion

MOST_COMPARED = 2_000  # any shift past a floor is significant with this many rows


@dataclass(frozen=True, slots=True)
class Traffic:
    """A sample of `rows` items, with the live model's features and its ranges before the market adjustment."""

    rows: int
    items: Items
    matrix: Array  # (items, features)
    frozen: Array  # (items, 3)
    dropped: int = 0


@dataclass(frozen=True, slots=True)
class Report:
    status: Status
    rows: int
    compared: int  # the sample of them that was set against the snapshot
    dropped: int  # items priced in the same time that the log could not keep
    model_version: int
    columns: list[Finding]
    features: list[Finding]
    predictions: list[Finding]
    replay: Replay
    outcomes: Outcomes


def sample_rows(size: int, most: int) -> Array:
    """At random, as every n-th row would follow any cycle in the traffic; seeded, so that replicas agree."""
    return np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))


def items_report(model: ModelVersion, version: int, items: Items) -> Report:
    """Items that were never served have nothing to replay and no outcomes."""
    sample = items.take(sample_rows(len(items), MOST_COMPARED))
    priced = predict(model, sample)
    return make_report(model, version, Traffic(len(items), sample, priced.matrix, priced.frozen), Replay(), Outcomes())


def make_report(model: ModelVersion, version: int, traffic: Traffic, replay: Replay, outcomes: Outcomes) -> Report:
    """A column is judged with its spelling put right, but with nothing filled in, which would hide a caller's fault."""
    matches = model.match(traffic.items)
    found = find_drift(model.snapshot, signals(model.state, matches.as_meant(), traffic.matrix, traffic.frozen))
    for name, how in zip(matches.names, matches.how, strict=True):
        is_filled = (how == FROM_TEXT) | (how == IMPLIED)
        mended, filled = int(np.count_nonzero(how) - is_filled.sum()), int(is_filled.sum())
        found["column"] = [
            replace(each, mended=mended, filled=filled) if each.name == name else each for each in found["column"]
        ]
    status: Status = "ok" if len(traffic.items) >= ENOUGH_FOR_A_VERDICT else "not_enough_data"
    if outcomes.status == "drift" or any(f.status == "drift" for findings in found.values() for f in findings):
        status = "drift"
    return Report(
        status="skew" if replay.mismatched else status,
        rows=traffic.rows,
        compared=len(traffic.items),
        dropped=traffic.dropped,
        model_version=version,
        columns=worst_first(found["column"]),
        features=worst_first([_with_replay(finding, replay) for finding in found["feature"]]),
        predictions=worst_first(found["prediction"]),
        replay=replay,
        outcomes=outcomes,
    )


def _with_replay(finding: Finding, replay: Replay) -> Finding:
    count = replay.features.get(finding.name)
    if not count:
        return finding
    reason = f"{finding.name}: the served value differs from its recomputation in {count} of {replay.checked} items"
    return replace(finding, status="skew", reason=reason)
