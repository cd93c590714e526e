"""The sales to measure on: markets from a folder, and seeded synthetic ones."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from goingrate.demo_market import REFERENCES, watch_market

PARTS = ("history", "holdout")
LAST_DAY = 20_000  # of the synthetic sales: 2024-10-04
SALES_A_GROUP = 40  # so 2,000,000 synthetic sales have 50,000 references


@dataclass(frozen=True)
class Market:
    """A folder with history.csv and holdout.csv. Both have `price`, and may have `sold_at` and `title`."""

    folder: Path

    @property
    def history(self) -> Path:
        return self.folder / "history.csv"

    @property
    def holdout(self) -> Path:
        return self.folder / "holdout.csv"

    def later(self, rows: int) -> pd.DataFrame:
        """Held-out sales, repeated if there are too few."""
        sales = pd.read_csv(self.holdout)
        return sales.iloc[np.resize(np.random.default_rng(0).permutation(len(sales)), rows)]

    def items(self, rows: int) -> pd.DataFrame:
        return self.later(rows).drop(columns="price")


def write_market(folder: Path, history: pd.DataFrame, holdout: pd.DataFrame) -> Market:
    market = Market(folder)
    folder.mkdir(exist_ok=True)
    history.to_csv(market.history, index=False)
    holdout.to_csv(market.holdout, index=False)
    return market


def synthetic_sales(rows: int) -> pd.DataFrame:
    """The demo's market, with each reference split into variants that have price levels of their own."""
    sales, rng = watch_market(rows, LAST_DAY).drop(columns="sale_id"), np.random.default_rng(1)
    variants = 1 + rows // SALES_A_GROUP // REFERENCES
    references = sales["reference"] + "-" + rng.integers(variants, size=rows).astype(str)
    groups, names = pd.factorize(references)
    prices = sales["price"] * rng.lognormal(0, 0.1, len(names))[groups]
    return sales.assign(reference=references, price=prices.round())


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(frame.to_json(orient="records")))
