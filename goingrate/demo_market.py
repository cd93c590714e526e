"""A synthetic watch market: every brand, watch and price in it is made up."""

import numpy as np
import pandas as pd

BRANDS = {  # with a typical price
    "Aldane": 9_000, "Brevik": 2_400, "Castell & Roe": 21_000, "Dorval": 4_800, "Eskel": 900,
    "Fenwright": 6_500, "Galdini": 1_500, "Halvard": 3_300, "Isenau": 14_000, "Jorrel": 600,
}  # fmt: skip
LINES = ["Diver", "Pilot", "Chronograph", "Dress"]
MATERIALS = {"Steel": 0.0, "Titanium": 0.12, "Two-tone": 0.3, "Gold": 0.85}  # these and the next add to the log price
CONDITIONS = {"Fair": -0.25, "Good": -0.08, "Very good": 0.0, "Unworn": 0.14}
EXTRAS = {"": 0.0, "box and papers": 0.1, "just serviced": 0.05, "limited edition": 0.22, "needs service": -0.15}
DIALS = ["black", "blue", "silver", "green", "white"]
REFERENCES, DAYS = 240, 730


def watch_market(rows: int, last_day: float, seed: int = 0) -> pd.DataFrame:
    """Two years of sales up to `last_day`, oldest first."""
    rng = np.random.default_rng(seed)
    catalogue = _catalogue(rng)
    popularity = 1 / np.arange(5, REFERENCES + 5)
    sales = catalogue.iloc[rng.choice(REFERENCES, rows, p=popularity / popularity.sum())].reset_index(drop=True)
    day = np.sort(rng.integers(DAYS, size=rows))
    dates = pd.to_datetime(last_day - DAYS + 1 + day, unit="D")
    condition = pd.Series(rng.choice(list(CONDITIONS), rows, p=[0.08, 0.3, 0.45, 0.17]))
    extra = pd.Series(rng.choice(list(EXTRAS), rows, p=[0.45, 0.3, 0.12, 0.05, 0.08]))
    age = 1 + rng.gamma(2, 4, rows).round()
    trend = np.cumsum(rng.normal(0.0002, 0.003, DAYS))[day]
    noise = rng.standard_t(6, rows) * np.where(condition == "Fair", 0.13, 0.07)
    log_price = sales.pop("level") + condition.map(CONDITIONS) + extra.map(EXTRAS) - 0.01 * age + trend + noise
    title = sales["brand"] + " " + sales["model"] + " " + rng.choice(DIALS, rows) + " dial " + extra
    return sales.assign(
        condition=condition,
        year=(dates.year - age).astype(int),
        title=title.str.strip(),
        price=np.exp(log_price).round(-1),
        sold_at=dates.strftime("%Y-%m-%d"),
        sale_id=[f"synthetic-{number}" for number in range(1, rows + 1)],
    )


def _catalogue(rng: np.random.Generator) -> pd.DataFrame:
    brand, line = rng.integers(len(BRANDS), size=REFERENCES), rng.integers(len(LINES), size=REFERENCES)
    names = pd.Series(np.array(list(BRANDS))[brand])
    material = pd.Series(rng.choice(list(MATERIALS), REFERENCES, p=[0.6, 0.15, 0.15, 0.1]))
    appeal = rng.normal(0, 0.25, (len(BRANDS), len(LINES)))[brand, line] + rng.normal(0, 0.12, REFERENCES)
    return pd.DataFrame(
        {
            "brand": names,
            "model": np.array(LINES)[line] + pd.Series(100 * (brand + 1)).map(" {}".format),
            "reference": names.str[0] + pd.Series(rng.permutation(9_000)[:REFERENCES] + 1_000).astype(str),
            "material": material,
            "size_mm": rng.integers(36, 45, REFERENCES),
            "level": np.log(names.map(BRANDS)) + material.map(MATERIALS) + appeal,
        }
    )
