"""What traffic should look like: histograms of the training sales, and how far they move when nothing is wrong."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from features.items import Array
from features.matching.matcher import Matches
from features.pipeline import State, transform
from features.values.dates import iso_day
from monitoring.histogram import CHECKS, among, median, rate, shift, tally
from monitoring.signals import Signal, feature_signals, label_values, signals
from pricing.version import Profile, Snapshot

SAMPLE = 5_000  # its own noise, a PSI of 0.003, is far below any floor
RECENT_SHARE, FEWEST_RECENT = 0.2, 1_000  # a dated market is expected to go on like its newest sales
STRETCHES, STRETCH_SAMPLE = 8, 1_000  # of history, which show how much a dated market moves by itself
CHANCE = 0.01  # a stretch's shift with a higher p-value is only its sampling noise
EDGES = (0.02, *np.arange(1, 10) / 10, 0.98)  # deciles, and a bin at each end in which a change of unit shows
COMMON_VALUE = 0.05  # a number this common gets a bin of its own, so that 1 turning into 0.1 shows
MOST_LABELS, FEWEST_OF_A_LABEL = 15, 10  # a rarer label would be among the commonest by luck
STEADY_EDGE = 0.05  # the share of rows that refitting may carry across an edge


def take_snapshot(state: State, matches: Matches, positions: Array, matrix: Array, ranges: Array) -> Snapshot:
    """`matrix` and `ranges` are out of fold, for the sales at some `positions` of the history that was matched."""
    history = matches.as_meant()
    items = history.take(positions)
    rng, date = np.random.default_rng(0), state.spec.date
    rows, stretches, is_older = rng.permutation(len(items)), [], np.zeros(len(history), bool)
    if date is not None:
        rows = rows[np.argsort(items[date][rows], kind="stable")]
        recent = max(round(RECENT_SHARE * len(rows)), FEWEST_RECENT)
        for stretch in np.array_split(rows[-2 * recent :], STRETCHES):
            some = rng.permutation(stretch)[:STRETCH_SAMPLE]
            stretches.append(signals(state, items.take(some), matrix[some], ranges[some]))
        rows = rows[-recent:]
        is_older = history[date] < items[date][rows[0]]
    rows = rng.permutation(rows)[:SAMPLE]
    sample = items.take(rows)
    # Live rows get their features from the final state, whose medians differ from any fold's.
    refitted = {
        signal.key: signal for signal in feature_signals(state, transform(state, matches.items.take(positions[rows])))
    }

    profiles, seen_labels = {}, {}
    for at, signal in enumerate(signals(state, sample, matrix[rows], ranges[rows])):
        healthy, final = [stretch[at] for stretch in stretches], refitted.get(signal.key)
        if signal.measure == "label":
            sold = label_values(history, signal.name)
            profiles[signal.key] = _label_profile(signal, healthy, sample[signal.name], sold, is_older)
            seen_labels[signal.key] = np.unique(sold[~np.isnan(sold)])
        else:
            bins = _commonest(signal) if signal.measure == "code" else _edges(signal, final)
            profiles[signal.key] = _profile(signal, [*healthy, final] if final else healthy, bins)
    return Snapshot(profiles, seen_labels)


def with_labels_of(snapshot: Snapshot, matches: Matches) -> Snapshot:
    """For a refreshed version, which has seen more labels and is otherwise much the same."""
    history = matches.as_meant()
    sold = {key: label_values(history, key.removeprefix("column ")) for key in snapshot.seen_labels}
    return replace(snapshot, seen_labels={key: np.unique(each[~np.isnan(each)]) for key, each in sold.items()})


def _profile(signal: Signal, healthy: list[Signal], bins: list[float], seen: Array | None = None) -> Profile:
    own, others = tally(signal, bins, seen), [tally(other, bins, seen) for other in healthy]
    shifts = {check: [shift(own, other, check) for other in others] for check in CHECKS}
    usual = {check: max((s.size for s in found if s.p_value < CHANCE), default=0.0) for check, found in shifts.items()}
    return Profile(bins, _labels(signal, bins), own, median(signal.values), usual)


def _label_profile(signal: Signal, healthy: list[Signal], spellings: Array, sold: Array, is_older: Array) -> Profile:
    """A label that sold once would have been unseen without that sale, which gives the rate to expect (Good-Turing)."""
    labels, sales = np.unique(sold[~np.isnan(sold)], return_counts=True)
    profile = _profile(signal, healthy, _commonest(signal), labels[sales > 1])
    present, usual = signal.values[~np.isnan(signal.values)], profile.usual_shifts
    if is_older.mean() >= 0.5 and len(present):  # new models keep coming out in a dated market
        arrived = 1 - float(among(present, np.sort(sold[is_older])).mean()) - rate(profile.tally, "unseen")
        profile = replace(profile, usual_shifts=usual | {"unseen": max(usual["unseen"], arrived)})
    if signal.shown:
        names = [spellings[np.argmax(signal.values == label)] for label in profile.bins]
        profile = replace(profile, labels=[*names, profile.labels[-1]])
    return profile


def _commonest(signal: Signal) -> list[float]:
    values, counts = np.unique(signal.values[~np.isnan(signal.values)], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_LABELS]
    return [float(values[at]) for at in commonest if counts[at] >= FEWEST_OF_A_LABEL]


def _edges(signal: Signal, final: Signal | None) -> list[float]:
    values = np.sort(signal.values[~np.isnan(signal.values)])
    if not len(values):
        return []
    edges = np.unique(np.quantile(values, EDGES, method="inverted_cdf"))
    below = np.searchsorted(values, edges) / len(values)
    if signal.role == "column":
        common = np.searchsorted(values, edges, "right") / len(values) - below >= COMMON_VALUE
        edges = np.union1d(edges, np.nextafter(edges[common], np.inf))
    elif final is not None and len(served := np.sort(final.values[~np.isnan(final.values)])):
        edges = edges[np.abs(np.searchsorted(served, edges) / len(served) - below) <= STEADY_EDGE]
    return [float(edge) for edge in edges]


def format_value(signal: Signal, value: float) -> str:
    return iso_day(value) if signal.measure == "date" else f"{value:.6g}"


def _labels(signal: Signal, bins: list[float]) -> list[str]:
    if signal.measure in ("label", "code"):
        return [*(f"common value {n + 1}" for n in range(len(bins))), "other values"]
    if not signal.shown or not bins:
        return [f"band {n + 1} of {len(bins) + 1}" for n in range(len(bins) + 1)]
    just_past = {np.nextafter(edge, np.inf): edge for edge in bins}
    ends = [format_value(signal, just_past.get(edge, edge)) for edge in bins]
    between = [low if low == high else f"{low} to {high}" for low, high in pairwise(ends)]
    return [f"under {ends[0]}", *between, f"over {ends[-1]}" if ends[-2:-1] == ends[-1:] else f"{ends[-1]} or more"]
