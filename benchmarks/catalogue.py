"""python -m benchmarks.catalogue FOLDER: writes the long-tail catalogue of docs/audit.md, and specs to compare."""

from pathlib import Path

import numpy as np
import pandas as pd
import typer

BRANDS, CATEGORIES = 900, 40
COLUMNS = """\
price = "price"

[columns]
brand = { type = "category" }
category = { type = "category" }
condition = { type = "number" }
winter = { type = "number" }
photos = { type = "number" }
price = { type = "number" }

[features]
"""
RUNGS = {  # each has the features of those before it
    "median": [],
    "ids": [
        f'{name} = {{ kind = "category", column = "{name}", encoding = "ordinal" }}' for name in ("brand", "category")
    ],
    "raw": [f'{name} = {{ kind = "number", column = "{name}" }}' for name in ("condition", "winter", "photos")],
    "brand": ['brand_median_sold = { kind = "group", by = "brand" }'],
    "both": ['category_median_sold = { kind = "group", by = "category" }'],
}


def catalogue(rows: int, seed: int = 0) -> pd.DataFrame:
    """Brands have Zipf popularity, and their ids say nothing of their price."""
    rng = np.random.default_rng(seed)
    popularity = rng.permutation(np.arange(1, BRANDS + 1) ** -1.1)
    brand, category = rng.choice(BRANDS, rows, p=popularity / popularity.sum()), rng.integers(CATEGORIES, size=rows)
    condition, winter, photos = rng.integers(1, 6, rows), rng.integers(2, size=rows), rng.integers(1, 9, rows)
    level = rng.lognormal(3.2, 1.0, BRANDS)[brand] * rng.lognormal(0, 0.6, CATEGORIES)[category]
    price = level * (0.55 + 0.11 * condition) * (1 + 0.18 * winter) + 1.5 * photos + rng.normal(0, 6, rows)
    labels = {"brand": [f"B{n:03}" for n in brand], "category": [f"C{n:02}" for n in category]}
    numbers = {"condition": condition, "winter": winter, "photos": photos, "price": np.maximum(price, 5).round(2)}
    return pd.DataFrame(labels | numbers)


def main(folder: Path, rows: int = 10_000) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    catalogue(rows).to_csv(folder / "sales.csv", index=False)
    lines: list[str] = []
    for name, features in RUNGS.items():
        lines += features
        (folder / f"{name}.toml").write_text(COLUMNS + "".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    typer.run(main)
