"""Boruta's shadows: shuffled copies of columns, fitted beside the real ones to show what chance alone can score."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from audit.variants import changed
from features.columns import Column
from features.feature import Feature
from features.items import Sales
from features.kinds.category import MOST_LEVELS, Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.number import Number
from features.spec import Spec

COPIES = 5  # a copy of every column would double the work, and blunt the model under audit


def with_shadows(spec: Spec, sales: Sales, seed: int) -> tuple[Spec, Sales]:
    """Chance favours many values, so the shadows are a random id and copies of the columns with the most."""
    rng, items = np.random.default_rng([seed, len(sales), COPIES]), sales.items
    plain = [name for name in spec.inputs if spec.columns[name].type not in ("text", "vector")]
    distinct = {name: len(np.unique(items.keys(name))) for name in plain}
    copied = islice(cycle(sorted(plain, key=lambda name: -distinct[name])), COPIES)
    shadows = [(rng.random(len(sales)), 0), *((rng.permutation(items[name]), distinct[name]) for name in copied)]

    prefix = "shadow " * (1 + max(name.casefold().count("shadow") for name in (*spec.columns, *spec.features)))
    names = [f"{prefix}{at}" for at in range(len(shadows))]
    columns, values = dict(spec.columns), {}
    features: dict[str, Feature] = {
        name: changed(feature, of=[*feature.of, *names]) if isinstance(feature, Estimate) else feature
        for name, feature in spec.features.items()
    }
    for name, (shuffled, labels) in zip(names, shadows, strict=True):
        values[name] = shuffled
        if shuffled.dtype == object:
            columns[name] = Column(type="category")
            features[name] = Group(by=(name,)) if labels > MOST_LEVELS else Category(column=name)
        else:
            columns[name], features[name] = Column(type="number"), Number(column=name)
    shadowed = Spec(price=spec.price, date=spec.date, sale_id=spec.sale_id, columns=columns, features=features)
    return shadowed, replace(sales, items=items.replacing(values))
