"""What a pandas user would write in place of each command: tasks NAME ARGUMENT..."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.tables import read


def to_sql(source: str, database_url: str) -> None:
    pd.read_csv(source).to_sql("sales", database_url, index=False)


def save_recipe(history: str, model: str) -> None:
    from benchmarks.peers.recipe import Recipe

    Path(model).write_bytes(pickle.dumps(Recipe(read(history))))


def price_file(model: str, source: str, target: str) -> None:
    items, recipe = read(source), pickle.loads(Path(model).read_bytes())
    items[["q10", "q50", "q90"]] = np.exp(recipe.log_ranges(items)).round(2)
    items.to_csv(target, index=False)


def for_mlserver(history: str, holdout: str, target: str) -> None:
    """A folder with the recipe's median model, and requests whose features are already computed."""
    from benchmarks.peers.recipe import Recipe

    recipe, folder = Recipe(read(history)), Path(target)
    folder.mkdir()
    recipe.models[1].booster_.save_model(folder / "model.bst")
    settings = {"name": "median", "implementation": "mlserver_lightgbm.LightGBMModel", "parameters": {"uri": "."}}
    (folder / "model-settings.json").write_text(json.dumps(settings))
    rows = np.nan_to_num(recipe.matrix(read(holdout)), nan=-1).tolist()  # JSON has no NaN
    bodies = ({"inputs": [{"name": "item", "shape": [1, len(row)], "datatype": "FP64", "data": row}]} for row in rows)
    (folder / "bodies.jsonl").write_text("\n".join(map(json.dumps, bodies)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
