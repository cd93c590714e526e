"""Seeded markets of different shapes, for what has to hold in any market. Every seed samples the same one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.markets import CONDITIONS, watch_frame

LAST_DAY = np.datetime64("2024-12-30")
MAKES = np.array(["Arden", "Bexley", "Corby", "Denton", "Epsom"], object)


def dates(rng, rows, days, step=1):
    return (LAST_DAY - np.sort(rng.integers(days, size=rows))[::-1] * step).astype(str)


def vans(rows, seed=0):
    """Few products, sold daily. A worn one is cheaper and far less certain."""
    rng = np.random.default_rng([seed, 1])
    make, body, miles = rng.integers(5, size=rows), rng.integers(3, size=rows), rng.uniform(3e3, 220e3, rows).round()
    logs = 9.3 + 0.25 * make + 0.15 * body - miles / 200e3 + rng.normal(0, 0.04 + miles / 1.5e6)
    model = MAKES[make] + np.array([" Panel", " Crew", " Tipper"], object)[body]
    frame = pd.DataFrame({"make": MAKES[make], "model": model, "mileage": miles, "price": np.exp(logs).round()})
    return frame.assign(sold_at=dates(rng, rows, 240))


def clothes(rows, seed=0):
    """Undated and noisy, with a long tail of brands, and a condition score on which 1 is best."""
    world, rng = np.random.default_rng(7), np.random.default_rng([seed, 2])
    brand, kind, condition = (
        (rng.random(rows) ** 3 * 200).astype(int),
        rng.integers(4, size=rows),
        rng.integers(1, 6, rows),
    )
    logs = 3.5 + world.normal(0, 0.6, 200)[brand] + 0.3 * kind - 0.05 * condition + rng.normal(0, 0.35, rows)
    kinds = np.array(["Top", "Skirt", "Dress", "Coat"])[kind]
    return pd.DataFrame(
        {"brand": [f"L{n}" for n in brand], "category": kinds, "condition": condition, "price": np.exp(logs).round(2)}
    )


def flats(rows, seed=0):
    """Weekly and rising, with a size that has no order but should be smooth."""
    world, rng = np.random.default_rng(8), np.random.default_rng([seed, 3])
    town, area, grade = rng.integers(14, size=rows), rng.uniform(35, 160, rows).round(1), rng.integers(4, size=rows)
    sold_at = dates(rng, rows, 100, step=7)
    years = (sold_at.astype("datetime64[D]") - LAST_DAY).astype(float) / 365
    logs = (
        9
        + world.normal(0, 0.3, 14)[town]
        + 0.6 * np.log(area)
        + 0.03 * grade
        + 0.04 * years
        + rng.normal(0, 0.12, rows)
    )
    columns = {"district": [f"D{n}" for n in town], "floor_area": area, "condition": np.array(CONDITIONS)[grade]}
    return pd.DataFrame(columns | {"sold_at": sold_at, "price": np.exp(logs).round(-2)})


class Shape(NamedTuple):
    sales: Callable
    group: str
    ordered: str
    worst_first: list


SHAPES = {
    "watches": Shape(watch_frame, "brand", "condition", CONDITIONS),
    "vans": Shape(vans, "make", "mileage", list(np.linspace(260e3, 100, 40))),
    "clothes": Shape(clothes, "brand", "condition", [5, 4, 3, 2, 1]),
    "flats": Shape(flats, "district", "condition", CONDITIONS),
}
