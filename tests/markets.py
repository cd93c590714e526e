"""A small seeded watch market whose true prices are known."""

import numpy as np
import pandas as pd

from features.items import Items, Sales, today
from features.spec import Spec
from ingest.inference.default_features import default_features

BRANDS = ["Aster", "Borel", "Calder", "Dunmore", "Elgar", "Farrow", "Galt", "Hale"]
MODELS = ["Diver", "Pilot", "Field"]
CONDITIONS = ["Fair", "Good", "Very good", "New"]
FIRST_DAY = np.datetime64("2024-01-01")


def watch_frame(rows, seed=0, dated=True):
    """Every seed samples the same market."""
    world, rng = np.random.default_rng(2024), np.random.default_rng(seed)
    brand, model, variant = rng.integers(8, size=rows), rng.integers(3, size=rows), rng.integers(4, size=rows)
    condition, size, boxed = rng.integers(4, size=rows), rng.normal(40, 2.5, rows).round(1), rng.random(rows) < 0.4
    level = world.normal(8, 0.8, 8)[brand] + world.normal(0, 0.3, (8, 3))[brand, model]
    level += (
        world.normal(0, 0.12, (8, 3, 4))[brand, model, variant] + 0.08 * condition + 0.02 * (size - 40) + 0.2 * boxed
    )
    models = [f"{BRANDS[b][:2]} {MODELS[m]}" for b, m in zip(brand, model, strict=True)]
    frame = pd.DataFrame(
        {
            "brand": np.array(BRANDS)[brand],
            "model": models,
            "reference": [f"R{b}{m}0{v}" for b, m, v in zip(brand, model, variant, strict=True)],
            "condition": np.array(CONDITIONS)[condition],
            "size_mm": size,
            "title": [
                f"{name} watch {mm:.0f} mm {'with box and papers' if box else 'head only'}"
                for name, mm, box in zip(models, size, boxed, strict=True)
            ],
            "price": np.exp(level + rng.normal(0, 0.1, rows)).round(),
        }
    )
    if dated:
        frame["sold_at"] = (FIRST_DAY + np.sort(rng.integers(365, size=rows))).astype(str)
    return frame


def watch_spec(dated=True):
    columns = {
        "brand": {"type": "category", "show": True},
        "model": {"type": "category", "within": "brand", "show": True},
        "reference": {"type": "category", "within": "model", "show": True},
        "condition": {"type": "grade", "levels": CONDITIONS, "show": True},
        "size_mm": {"type": "number", "decimal": ".", "show": True},
        "title": {"type": "text"},
        "price": {"type": "number", "decimal": "."},
    } | ({"sold_at": {"type": "date", "order": "ymd"}} if dated else {})
    spec = Spec.from_dict({"price": "price", "date": "sold_at" if dated else None, "columns": columns})
    return spec.with_features(default_features(spec, sales_of(spec, watch_frame(1200, dated=dated)).items))


def sales_of(spec, frame, first_id=1):
    def values(name, column):
        if column.type == "date":
            return ((pd.to_datetime(frame[name]) - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
        if column.type == "vector":
            return np.array(frame[name].tolist(), float)
        if column.type == "number":
            return frame[name].to_numpy(float)
        return np.array([None if pd.isna(value) else str(value) for value in frame[name]], object)

    items = Items({name: values(name, column) for name, column in spec.fields.items()}, len(frame))
    days = items[spec.date] if spec.date else np.full(len(frame), today())
    ids = np.arange(len(frame)) + first_id
    return Sales(
        items, frame[spec.price].to_numpy(float), days, ids, np.ones(len(frame), np.int64), np.full(len(frame), None)
    )


def watch_sales(rows, seed=0, dated=True):
    return sales_of(watch_spec(dated), watch_frame(rows, seed, dated))
