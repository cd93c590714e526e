"""The usual recipe: a LightGBM model for each quantile of log price, on the raw columns and group medians."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from numpy.typing import NDArray

from benchmarks.peers.tables import labels, plain_inputs

SETTINGS: dict[str, Any] = {
    "objective": "quantile", "n_estimators": 500, "learning_rate": 0.05, "n_jobs": -1, "verbose": -1
}  # fmt: skip


class Recipe:
    def __init__(self, sales: pd.DataFrame) -> None:
        prices = sales["price"].transform("log")
        self.overall = prices.median()
        self.medians = {name: prices.groupby(sales[name]).median() for name in labels(sales)}
        matrix = self.matrix(sales)
        categories = [at for at, name in enumerate(plain_inputs(sales).columns) if name in self.medians]
        self.models = [LGBMRegressor(alpha=level, **SETTINGS) for level in (0.1, 0.5, 0.9)]
        for model in self.models:
            model.fit(matrix, prices, categorical_feature=categories)

    def matrix(self, items: pd.DataFrame) -> NDArray[np.float64]:
        """An unknown label is -1, which LightGBM reads as missing, and gets the overall median."""
        codes = {name: medians.index.get_indexer(pd.Index(items[name])) for name, medians in self.medians.items()}
        levels = {
            f"{name} median": items[name].map(medians).fillna(self.overall) for name, medians in self.medians.items()
        }
        return plain_inputs(items).assign(**codes, **levels).to_numpy(float)

    def log_ranges(self, items: pd.DataFrame) -> NDArray[np.float64]:
        matrix = self.matrix(items)
        return np.column_stack([np.asarray(model.booster_.predict(matrix)) for model in self.models])
