"""Items as people write them: what a title alone is worth, and what slips, free text and suggestions cost in time."""

import random
import re
import string
import time
from statistics import median
from typing import Any

import httpx
import numpy as np
import pandas as pd

from benchmarks.bench import Bench, compare, heading, row
from benchmarks.load import CONNECTIONS, Target, goingrate_server, rounds
from benchmarks.markets import synthetic_sales, write_market
from features.values.parsers import LONGEST_QUERY
from pricing.scores import score

BODIES = 50_000  # each with slips of its own
LABELS, TRIES = 50_000, 200


def titles(bench: Bench) -> None:
    heading("Market", "Title alone", "Every field", "Ratio")
    for market in bench.markets:
        shop, sales = bench.shop(market), pd.read_csv(market.holdout)
        if "title" in sales:
            sales, scores = sales.dropna(subset="title"), []
            for items in (sales.filter(["title", "sold_at"]), sales.drop(columns="price")):
                items.to_csv(shop.folder / "items.csv", index=False)
                shop.predict(shop.folder / "items.csv")
                ranges = pd.read_csv(shop.folder / "priced.csv")[["q10", "q50", "q90"]].to_numpy()
                scores.append(score(sales["price"].to_numpy(float), ranges))
            cells = (f"{each.pinball:.4f} ({each.coverage:.0%})" for each in scores)
            row(market.folder.name, *cells, f"{scores[0].pinball / scores[1].pinball:.2f}")


def text(bench: Bench) -> None:
    shop, rng = bench.shop(bench.served), random.Random(0)
    with goingrate_server(shop) as clean:
        fields = clean.client.get("/v1/model").json()["fields"]
        labels = [field["name"] for field in fields if field["type"] == "category"][:3]
        items = shop.market.items(bench.rows(BODIES))
        mistyped = items.assign(
            **{name: items[name].map(lambda label: _mistyped(label, rng), "ignore") for name in labels}
        )
        lines = mistyped.drop(columns=["title", "sold_at"], errors="ignore").apply(
            lambda item: " ".join(map(str, item.dropna())), axis=1
        )
        targets = {"clean": clean}
        for name, bodies in (
            ("mistyped", mistyped),
            ("mistyped free text", lines.str[:LONGEST_QUERY].to_frame("query")),
        ):
            bodies.to_json(path := shop.folder / f"{name}.jsonl", orient="records", lines=True)
            targets[name] = Target(clean.client, clean.path, path)
        rates = rounds(bench, targets, CONNECTIONS)["rate"]
        for name in list(targets)[1:]:
            compare(f"`/v1/predict`, 16 connections, {name}", "a second", rates[name], "Clean", rates["clean"])
        known = [str(label) for name in labels for label in items[name].dropna().head(200)]
        strange = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 7))) for _ in range(50 * TRIES)]
        queries = (" ".join(rng.choices(words, k=100))[:LONGEST_QUERY] for words in [known, strange] * TRIES)
        slowest = max(_milliseconds(clean.client, "POST", "/v1/predict", json={"query": query}) for query in queries)
        compare(f"The slowest of {2 * TRIES} queries of {LONGEST_QUERY} characters", "ms", slowest)


def suggest(bench: Bench) -> None:
    count, rng = bench.rows(LABELS), np.random.default_rng(0)
    sales = synthetic_sales(2 * count)
    sales["reference"] = [f"R{number:05}" for number in rng.permutation(2 * count) // 2]
    with bench.shop(write_market(bench.scratch / "labels", sales, sales[:10])).serve() as client:
        typed = [(sale["brand"], sale["reference"][: rng.integers(1, 7)]) for sale in sales[:TRIES].to_dict("records")]
        for name, requests in (
            ("a field", [{"field": "reference", "q": start, "brand": brand} for brand, start in typed]),
            ("whole items", [{"q": f"{brand} {start}"} for brand, start in typed]),
        ):
            times = [_milliseconds(client, "GET", "/v1/suggest", params=params) for params in requests]
            compare(f"`/v1/suggest`, {name}, {count:,} labels, median", "ms", median(times))


def _mistyped(label: Any, rng: random.Random) -> Any:
    """With a letter changed inside one of its long words."""
    if not (words := list(re.finditer(r"[^\W\d_]{6,}", str(label)))):
        return label
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end())
    return label[:at] + rng.choice(string.ascii_lowercase) + label[at + 1 :]


def _milliseconds(client: httpx.Client, method: str, path: str, **request: Any) -> float:
    start = time.perf_counter()
    client.request(method, path, **request).raise_for_status()
    return 1000 * (time.perf_counter() - start)
