"""What traffic should look like: histograms of the training sales, and how far they move when nothing is wrong."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from pydantic import TypeAdapter

from features.items import Array, Items
from features.pipeline import State, transform
from monitoring.histogram import Check, Tally, among, median, shift
from monitoring.signals import Signal, feature_signals, label_values, signals

CHECKS: tuple[Check, ...] = ("missing", "unseen", "distribution")
SAMPLE = 5_000  # its own noise, a PSI of 0.003, is far below any floor
RECENT_SHARE, FEWEST_RECENT = 0.2, 1_000  # a dated market is expected to go on like its newest sales
RUNS, RUN_SAMPLE = 8, 1_000  # stretches of history that show how much a dated market moves by itself
QUANTILES = (0.02, *np.arange(1, 10) / 10, 0.98)
COMMON_VALUE = 0.05  # a number this common gets a bin of its own, so that 1 turning into 0.1 shows
MOST_LABELS, FEWEST_ROWS = 15, 10  # a rarer label would be among the commonest by luck
STEADY_EDGE = 0.05  # the share of rows that refitting may carry across an edge


@dataclass(frozen=True, slots=True)
class Profile:
    marks: list[float]
    labels: list[str]  # one for each bin
    tally: Tally
    median: float | None
    usual: dict[Check, float]  # the largest shift between healthy sets of rows


_PROFILES = TypeAdapter(dict[str, Profile])


def read_snapshot(snapshot: dict[str, Array]) -> tuple[dict[str, Profile], dict[str, Array]]:
    """The profiles and, for categories, the sorted labels that training saw; both by `Signal.key`."""
    profiles = _PROFILES.validate_json(snapshot["profiles"].tobytes())
    return profiles, {key: snapshot[f"seen{n}"] for n, key in enumerate(profiles) if f"seen{n}" in snapshot}


def take_snapshot(
    state: State, items: Items, matrix: Array, ranges: Array, history: Items | None = None
) -> dict[str, Array]:
    """`matrix` and `ranges` are out of fold. `history` is all that the model learned from, if `items` are a part."""
    random, date, history = np.random.default_rng(0), state.spec.date, history or items
    rows, runs, older = random.permutation(len(items)), [], np.zeros(len(history), bool)
    if date is not None:
        rows = rows[np.argsort(items[date][rows], kind="stable")]
        recent = max(round(RECENT_SHARE * len(rows)), FEWEST_RECENT)
        runs = [random.permutation(run)[:RUN_SAMPLE] for run in np.array_split(rows[-2 * recent :], RUNS)]
        rows = rows[-recent:]
        older = history[date] < items[date][rows[0]]
    rows = random.permutation(rows)[:SAMPLE]
    sample = items.take(rows)
    # Live rows get their features from the final state, whose medians differ from any fold's.
    refitted = {signal.key: signal for signal in feature_signals(state, transform(state, sample))}
    stretches = [signals(state, items.take(run), matrix[run], ranges[run]) for run in runs]

    profiles, snapshot = {}, {}
    for n, signal in enumerate(signals(state, sample, matrix[rows], ranges[rows])):
        healthy, final = [stretch[n] for stretch in stretches], refitted.get(signal.key)
        if signal.measure == "label":
            sold = label_values(history, signal.name)
            profiles[signal.key] = _label_profile(signal, healthy, sample[signal.name], sold, older)
            snapshot[f"seen{n}"] = np.unique(sold[~np.isnan(sold)])
        else:
            marks = _commonest(signal) if signal.measure == "code" else _edges(signal, final)
            profiles[signal.key] = _profile(signal, [*healthy, final] if final else healthy, marks)
    return snapshot | {"profiles": np.frombuffer(_PROFILES.dump_json(profiles), np.uint8)}


def _profile(signal: Signal, healthy: list[Signal], marks: list[float], known: Array | None = None) -> Profile:
    tally = Tally.of(signal, marks, known)
    others = [Tally.of(other, marks, known) for other in healthy]
    shifts = {check: [shift(tally, other, check) for other in others] for check in CHECKS}
    usual = {check: max((s.size for s in found if s.p_value < 0.01), default=0.0) for check, found in shifts.items()}
    return Profile(marks, _labels(signal, marks), tally, median(signal.values), usual)


def _label_profile(signal: Signal, healthy: list[Signal], spelled: Array, history: Array, older: Array) -> Profile:
    """A label that sold once would have been unseen without that sale, which gives the rate to expect."""
    labels, sales = np.unique(history[~np.isnan(history)], return_counts=True)
    profile = _profile(signal, healthy, _commonest(signal), labels[sales > 1])
    present = signal.values[~np.isnan(signal.values)]
    if older.mean() >= 0.5 and len(present):  # new models keep coming out in a dated market
        arrived = 1 - float(among(present, np.sort(history[older])).mean()) - profile.tally.rate("unseen")
        profile = replace(profile, usual=profile.usual | {"unseen": max(profile.usual["unseen"], arrived)})
    if signal.shown:
        names = [spelled[np.argmax(signal.values == mark)] for mark in profile.marks]
        profile = replace(profile, labels=[*names, profile.labels[-1]])
    return profile


def _commonest(signal: Signal) -> list[float]:
    values, counts = np.unique(signal.values[~np.isnan(signal.values)], return_counts=True)
    return [float(values[n]) for n in np.argsort(-counts, kind="stable")[:MOST_LABELS] if counts[n] >= FEWEST_ROWS]


def _edges(signal: Signal, final: Signal | None) -> list[float]:
    values = np.sort(signal.values[~np.isnan(signal.values)])
    if not len(values):
        return []
    edges = np.unique(np.quantile(values, QUANTILES, method="inverted_cdf"))
    below = np.searchsorted(values, edges) / len(values)
    if signal.role == "column":
        common = np.searchsorted(values, edges, "right") / len(values) - below >= COMMON_VALUE
        edges = np.union1d(edges, np.nextafter(edges[common], np.inf))
    elif final is not None and len(served := np.sort(final.values[~np.isnan(final.values)])):
        edges = edges[np.abs(np.searchsorted(served, edges) / len(served) - below) <= STEADY_EDGE]
    return [float(edge) for edge in edges]


def spell(signal: Signal, value: float) -> str:
    return str(np.datetime64(int(value), "D")) if signal.measure == "date" else f"{value:.6g}"


def _labels(signal: Signal, marks: list[float]) -> list[str]:
    if signal.measure in ("label", "code"):
        return [*(f"common value {n + 1}" for n in range(len(marks))), "other values"]
    if not signal.shown or not marks:
        return [f"band {n + 1} of {len(marks) + 1}" for n in range(len(marks) + 1)]
    just_past = {np.nextafter(mark, np.inf): mark for mark in marks}
    ends = [spell(signal, just_past.get(mark, mark)) for mark in marks]
    between = [low if low == high else f"{low} to {high}" for low, high in pairwise(ends)]
    return [f"under {ends[0]}", *between, f"over {ends[-1]}" if ends[-2:-1] == ends[-1:] else f"{ends[-1]} or more"]
