"""The noise floor: the loss that is left when like items sell for different prices."""

from dataclasses import dataclass

import numpy as np

from audit.association import column_lines
from features.items import Array, Sales
from features.spec import Spec
from pricing.quantiles import LEVELS
from training.scoring import pinball

FEWEST_PAIRS = 30
BINS = 20  # two numbers are alike if they fall in the same twentieth of the sales


@dataclass(frozen=True)
class Floor:
    pairs: int
    pinball: float
    model: float  # its loss on the held-out sale of each pair


def noise_floor(spec: Spec, columns: list[str], earlier: Sales, held_out: Sales, losses: Array) -> Floor | None:
    """Pairs each held-out sale with the one before it that is alike in these columns. None if few have one."""
    sales = Sales.join([earlier, held_out])
    bins = [line.bins(BINS) for name, line in column_lines(spec, sales.items).items() if name in columns]
    if not bins:
        return None
    kinds = np.unique(bins, axis=1, return_inverse=True)[1].ravel()
    ties = np.random.default_rng(len(sales)).random(len(sales))
    order = np.lexsort((ties, sales.days if spec.date else ties, kinds))
    before, after = order[:-1], order[1:]
    paired = (kinds[before] == kinds[after]) & (after >= len(earlier))
    if paired.sum() < FEWEST_PAIRS:
        return None
    noise = np.log(sales.prices[after] / sales.prices[before])[paired] / np.sqrt(2)  # both prices have their own
    floor = pinball(noise, np.quantile(noise, LEVELS)).mean()
    return Floor(len(noise), float(floor), float(losses[after[paired] - len(earlier)].mean()))
