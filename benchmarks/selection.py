"""python -m benchmarks.selection: grades each way of ranking columns on sales whose real columns are known."""

import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import typer

from audit.association import column_variables, explained, near_copies
from audit.importance import Shuffler, shap_sizes, tree_use
from audit.study import study
from audit.trials import SHAP_ROWS
from features.columns import Column
from features.items import Array, Items, Sales
from features.spec import Spec
from ingest.inference.default_features import default_features
from training.fitting import fit_model
from training.splits import hold_out

EFFECTS = (0.5, 0.35, 0.25, 0.15, 0.1)  # on the log price, whose noise is 0.3


def planted(rows: int, noise: int, seed: int) -> tuple[Spec, Sales, set[str]]:
    """Five real columns and two near copies of the first, whose names are returned; a random id; plain noise."""
    rng = np.random.default_rng(seed)
    real = rng.random((len(EFFECTS), rows)) < 0.5
    columns = {f"real_{at}": values for at, values in enumerate(real)}
    columns |= {f"copy_{at}": real[0] ^ (rng.random(rows) < 0.03) for at in range(2)}
    relevant = set(columns)
    columns |= {"id": rng.integers(3000, size=rows)} | {f"noise_{at}": rng.random(rows) < 0.5 for at in range(noise)}
    items = Items({str(name): columns[name].astype(float) for name in rng.permutation(list(columns))}, rows)
    prices = np.exp(5 + np.array(EFFECTS) @ real + rng.normal(0, 0.3, rows))
    spec = Spec(price="price", columns={name: Column(type="number") for name in (*items.columns, "price")})
    sales = Sales(items, prices, np.zeros(rows), np.arange(rows) + 1, np.ones(rows, np.int64), np.full(rows, None))
    return spec.with_features(default_features(spec, items)), sales, relevant


def rankings(spec: Spec, sales: Sales) -> tuple[dict[str, tuple[Array, float]], set[str]]:
    """Each method's score for each column and its CPU seconds, with the fit that it needs; what the audit keeps."""
    names, (earlier, held_out) = list(spec.inputs), hold_out(spec, sales)
    prices, new_prices = np.log(earlier.prices), np.log(held_out.prices)
    known, new = column_variables(spec, earlier.items), column_variables(spec, held_out.items)
    start = time.process_time()
    fit = fit_model(spec, earlier, 0)
    fitting = time.process_time() - start
    own = [list(spec.features).index(name) for name in names]  # each column has a feature of the same name
    shuffler = Shuffler(fit.model, 2, np.random.default_rng(0))

    def permuted(groups: list[tuple[str, ...]], on: Sales) -> Array:
        rises = shuffler.columns(groups, on.items, np.log(on.prices)).mean(axis=1)
        return np.array(
            [next(rise for rise, group in zip(rises, groups, strict=True) if name in group) for name in names]
        )

    singly: list[tuple[str, ...]] = [(name,) for name in names]
    after_a_fit: dict[str, Callable[[], Array]] = {
        "Gain": lambda: tree_use(fit).gains.mean(axis=1)[own],
        "Split count": lambda: tree_use(fit).splits.mean(axis=1)[own],
        "Gain × splits": lambda: np.prod(tree_use(fit), axis=0).mean(axis=1)[own],
        "Tree SHAP": lambda: shap_sizes(fit, held_out.items.take(slice(SHAP_ROWS)))[own],
        "Permutation, training": lambda: permuted(singly, earlier.take(slice(len(held_out)))),
        "Permutation, held out": lambda: permuted(singly, held_out),
        "Permutation, held out, grouped": lambda: permuted(near_copies(names, known), held_out),
    }
    alone = {"Univariate": lambda: np.array([explained(known[n], prices, new[n], new_prices) for n in names])}
    found = {}
    for method, measure in (after_a_fit | alone).items():
        start = time.process_time()
        found[method] = measure(), time.process_time() - start + fitting * (method in after_a_fit)
    start = time.process_time()
    importance = study(spec, sales).columns.by_name
    found["The audit's verdicts"] = np.array([importance[name].held_out for name in names]), time.process_time() - start
    return found, {name for name in names if importance[name].survives}


def main(rows: int = 5000, noise: int = 40, seeds: int = 3) -> None:
    fit_model(*planted(300, 0, 0)[:2], 0)  # loads the kernels
    grades, missed, false = defaultdict(list), 0, 0
    for seed in range(seeds):
        spec, sales, relevant = planted(rows, noise, seed)
        found, kept = rankings(spec, sales)
        missed, false = missed + len(relevant - kept), false + len(kept - relevant)
        for method, (scores, seconds) in found.items():
            order = [spec.inputs[at] for at in np.argsort(-scores, kind="stable")]
            recovered = [len(relevant.intersection(order[:k])) for k in (7, 14)]
            grades[method].append((*recovered, order.index("id") + 1, seconds))
    print(
        "| Method | Of 7, in the top 7 | In the top 14 | Rank of the random id | CPU seconds |\n|---|--:|--:|--:|--:|"
    )
    for method, figures in grades.items():
        print(f"| {method} | {' | '.join(f'{mean:.1f}' for mean in np.mean(figures, axis=0))} |")
    print(f"\nIn all, the verdicts missed {missed} planted columns and kept {false} noise columns.")


if __name__ == "__main__":
    typer.run(main)
