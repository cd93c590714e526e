"""Fits one peer on log price and saves its ranges: ranges PEER HISTORY HOLDOUT TARGET SECONDS"""

import sys
import tempfile
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.tables import labels, plain_inputs, read

CONFORMAL_SHARE = 0.15


def recipe(sales: pd.DataFrame, items: pd.DataFrame) -> Any:
    from benchmarks.peers.recipe import Recipe

    return Recipe(sales).log_ranges(items)


def mapie(sales: pd.DataFrame, items: pd.DataFrame) -> Any:
    from mapie.regression import ConformalizedQuantileRegressor

    from benchmarks.peers.recipe import Recipe

    cut = round(len(sales) * (1 - CONFORMAL_SHARE))
    fitted, last = Recipe(sales[:cut]), sales[cut:]
    low, middle, high = fitted.models
    model = ConformalizedQuantileRegressor([low, high, middle], confidence_level=0.8, prefit=True)
    middles, ends = model.conformalize(fitted.matrix(last), np.log(last["price"])).predict_interval(
        fitted.matrix(items)
    )
    return np.column_stack([ends[:, 0, 0], middles, ends[:, 1, 0]])


def catboost(sales: pd.DataFrame, items: pd.DataFrame) -> Any:
    from catboost import CatBoostRegressor

    names, loss = labels(sales), "MultiQuantile:alpha=0.1,0.5,0.9"
    both = plain_inputs(pd.concat([sales, items], ignore_index=True))
    both[names] = both[names].astype(str).fillna("")
    model = CatBoostRegressor(1000, 0.08, loss_function=loss, cat_features=names, verbose=0, allow_writing_files=False)
    return model.fit(both[: len(sales)], np.log(sales["price"])).predict(both[len(sales) :])


def autogluon(sales: pd.DataFrame, items: pd.DataFrame, seconds: float) -> Any:
    from autogluon.tabular import TabularPredictor

    kinds = dict.fromkeys(labels(sales), "category")
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("price", "quantile", path=folder, quantile_levels=[0.1, 0.5, 0.9], verbosity=2)
        table = sales.astype(kinds).assign(price=np.log(sales["price"]))
        model.fit(table, presets="medium_quality", time_limit=seconds, excluded_model_types=["RF", "XT"])
        return model.predict(items.astype(kinds)).to_numpy()


if __name__ == "__main__":
    peer, history, holdout, target, limit = sys.argv[1:]
    fit = partial(autogluon, seconds=float(limit)) if peer == "autogluon" else globals()[peer]
    np.save(target, np.exp(np.sort(fit(read(history), read(holdout).drop(columns="price")))))
