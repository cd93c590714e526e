"""From each older saved form of a model to the next. A step works on the plain JSON, and changes no answer.

A step names the fields of both formats itself, so it stays right when today's classes change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from features.items import Array

Fields = dict[str, Any]
Read = Callable[[Any], Array]


def _renamed(fields: Fields, **old_names: str) -> Fields:
    new_names = {old: new for new, old in old_names.items()}
    return {new_names.get(name, name): value for name, value in fields.items()}


def _with_field_names(records: Array, *names: str) -> Array:
    return records.view([(name, records.dtype[at]) for at, name in enumerate(names)])


def _from_format_1(model: Fields, read: Read) -> Fields:
    """Format 2 gave names to what were positions in arrays. What it added is left empty."""
    learned = {
        name: _estimate_of_format_1(arrays, read) if "cells" in arrays else _renamed(arrays, hashes="keys")
        for name, arrays in model["state"]["learned"].items()
    }
    quantiles = model["quantiles"]
    for stage in ("centre", "scale", "q10", "q50", "q90"):
        quantiles[stage] = _forest_of_format_1(quantiles[stage], read)
    quantiles |= {"effects": np.zeros(0, np.int64), "tilts": np.zeros((0, 2))}
    quantiles["blend"] = _renamed(quantiles["blend"], estimate="anchor")
    calibration = _renamed(quantiles["calibration"], by_column="by_gap", costliest_missing="telling")
    edges = read(calibration["bands"])  # a step becomes a ramp with no width
    quantiles["calibration"] = calibration | {
        "band_middles": np.r_[-1e9, np.c_[edges, np.nextafter(edges, np.inf)].ravel(), 1e9],
        "by_band": read(calibration["by_band"]).repeat(2, axis=0),
    }
    seen = _renamed(model["experience"], categories="labels", numbers="measures", keys="grouped")
    seen = _renamed(seen, finest_first="fineness", hashes="table", spans="limits")

    by_level = ("start_variance", "daily_variance", "width_rate")
    shared = ("unseen_variance", "fade", "widening", "widening_power", "trend", "trend_days", "step_days")
    shared_too = ("horizon_days", "day_effect_variance", "volatility_power", "usual_noise")
    settings = {"keys": model["drift"]["lines"]}
    settings |= zip(by_level, read(model["drift"]["levels"]).T.copy(), strict=True)
    settings |= zip(shared + shared_too, read(model["drift"]["shared"]).tolist(), strict=True)

    traits, numbers = model["pool"]["traits"], read(model["pool"]["traits"]["numbers"])
    traits = _renamed(traits, groups="keys") | {"log_medians": numbers[:, 0].copy(), "numbers": numbers[:, 1:].copy()}

    snapshot, profiles = model["snapshot"], orjson.loads(read(model["snapshot"]["profiles"]).tobytes())
    columns, spec = model["state"]["spec"]["columns"], model["state"]["spec"]
    apart = spec["price"], spec.get("date"), spec.get("sale_id")
    shown = [
        n
        for n, c in columns.items()
        if c.get("show") and c["type"] != "ignore" and not c.get("size") and n not in apart
    ]
    pool = _renamed(model["pool"], shown_json="shown") | {"traits": traits, "columns": shown}
    return {
        "matcher": None,
        "state": model["state"] | {"learned": learned},
        "seen": seen | {"product": seen["finest_first"]},
        "quantiles": quantiles,
        "unseen_variances": np.zeros(0),
        "jumps": {"hashes": np.zeros(0, np.int64), "shifts": np.zeros(0)},
        "baseline": {"column": None, "hashes": np.zeros(0, np.int64), "log_ranges": np.zeros((1, 3))},
        "baseline_share": 0.0,
        "filter_settings": settings,
        "rounding": {"common_prices": np.zeros(0), "shares": np.zeros(0), "decimals": -1},
        "card": model["card"],
        "comparables": pool | {"sale_ids": [None] * len(numbers)},
        "snapshot": {
            "profiles": {name: _renamed(old, bins="marks", usual_shifts="usual") for name, old in profiles.items()},
            "seen_labels": {name: snapshot[f"seen{n}"] for n, name in enumerate(profiles) if f"seen{n}" in snapshot},
        },
        "last_id": model["last_id"],
        "full_fit": None,
    }


def _forest_of_format_1(forest: Fields, read: Read) -> Fields:
    """A node had a test, 4 × its input + how that was read, and its left child: itself in a leaf.

    The input was read with missing as lowest (0), as highest (1), or as a category (2). A threshold's bits were
    flipped, if it was negative, to sort as an integer.
    """
    nodes, values, splits, intercept = read(forest["nodes"]).tolist(), read(forest["values"]), [], 0.0

    def leftmost(node: int) -> float:
        return float(values[node]) if nodes[node][2] == node else leftmost(nodes[node][2])

    for root in read(forest["roots"]).ravel().tolist():
        queue, intercept = [(root, 0)], intercept + leftmost(root)
        for node, leaf in queue:
            test, encoded, left = nodes[node]
            if left != node:
                threshold = np.int64(test ^ (test >> 63) & (2**63 - 1)).view(np.float64)
                rule = (0.0, 0.0, test) if encoded % 4 == 2 else (threshold, 1e300, 1 - encoded % 4)
                new_leaf = (len(queue) + 1) // 2
                splits.append((encoded // 4, leaf, new_leaf, *rule, leftmost(left + 1) - leftmost(left)))
                queue += [(left, leaf), (left + 1, new_leaf)]
    split = [("input", "u4"), ("leaf", "u2"), ("new_leaf", "u2"), ("start", "f8"), ("slope", "f8"), ("staying", "i8")]
    return {"splits": np.array(splits, [*split, ("step", "f8")]), "intercept": intercept}


def _estimate_of_format_1(arrays: Fields, read: Read) -> Fields:
    block = np.dtype([(name, np.int64) for name in ("kind", "key", "source", "size", "role")])
    blocks = np.column_stack([read(arrays.pop("blocks")), read(arrays.pop("roles"))]).view(block)[:, 0]
    curve = [(name, "i8") for name in ("key", "source", "size", "direction", "start", "stop")]
    curve += [("placeholder_effect", "f8"), ("placeholder_variance", "f8")]
    learned = _with_field_names(read(arrays.pop("cells")), "weight", "variance", "embedding")
    ridge_intercept, network_intercept = map(np.array, read(arrays.pop("means")))
    return _renamed(arrays, prior_variances="priors", tokens="table", output_weights="outputs") | {
        "blocks": blocks,
        "learned": learned,
        "ridge_intercept": ridge_intercept,
        "network_intercept": network_intercept,
        "curves": np.zeros(0, curve),
        "curve_knots": np.zeros((0, 0)),
        "curve_groups": np.zeros(0, np.int64),
        "curve_rows": np.zeros((0, 0), np.float32),
    }


UPGRADES: dict[int, Callable[[Fields, Read], Fields]] = {1: _from_format_1}
