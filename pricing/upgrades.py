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
    """Format 2 gave names to what were positions in arrays."""
    learned = {
        name: _estimate_of_format_1(arrays, read) if "cells" in arrays else _renamed(arrays, hashes="keys")
        for name, arrays in model["state"]["learned"].items()
    }
    quantiles = model["quantiles"]
    for stage in ("centre", "scale", "q10", "q50", "q90"):
        quantiles[stage]["nodes"] = _with_field_names(read(quantiles[stage]["nodes"]), "test", "encoded", "left")
    quantiles["blend"] = _renamed(quantiles["blend"], estimate="anchor")
    quantiles["calibration"] = _renamed(
        quantiles["calibration"], band_edges="bands", by_column="by_gap", costliest_missing="telling"
    )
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
        "filter_settings": settings,
        "rounding": {"common_prices": np.zeros(0), "shares": np.zeros(0), "decimals": -1},
        "card": model["card"],
        "comparables": pool | {"sale_ids": [None] * len(numbers)},
        "snapshot": {
            "profiles": {name: _renamed(old, bins="marks", usual_shifts="usual") for name, old in profiles.items()},
            "seen_labels": {name: snapshot[f"seen{n}"] for n, name in enumerate(profiles) if f"seen{n}" in snapshot},
        },
        "last_id": model["last_id"],
    }


def _estimate_of_format_1(arrays: Fields, read: Read) -> Fields:
    block = np.dtype([(name, np.int64) for name in ("kind", "key", "source", "size", "role")])
    blocks = np.column_stack([read(arrays.pop("blocks")), read(arrays.pop("roles"))]).view(block)[:, 0]
    learned = _with_field_names(read(arrays.pop("cells")), "weight", "variance", "embedding")
    ridge_intercept, network_intercept = map(np.array, read(arrays.pop("means")))
    return _renamed(arrays, prior_variances="priors", tokens="table", output_weights="outputs") | {
        "blocks": blocks,
        "learned": learned,
        "ridge_intercept": ridge_intercept,
        "network_intercept": network_intercept,
    }


UPGRADES: dict[int, Callable[[Fields, Read], Fields]] = {1: _from_format_1}
