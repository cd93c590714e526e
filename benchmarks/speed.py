"""The time that whole commands and large requests take."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from timeit import repeat

import httpx
import orjson

from benchmarks.bench import LARGE, SMALL, TYPICAL, Bench, compare
from benchmarks.load import CONNECTIONS, goingrate_server, rounds
from benchmarks.markets import records
from benchmarks.processes import run_peer, timed
from benchmarks.shop import SETTLE_SECONDS, Shop
from service.limits import BATCH_ITEMS


def start(bench: Bench) -> None:
    shop = bench.shop(bench.served)
    _ = shop.training

    def until_ready() -> float:
        began = time.perf_counter()
        with shop.serve():
            return time.perf_counter() - began

    def bare(code: str) -> float | None:
        words = [sys.executable, "-c", code, "--help"]
        return median(timed(words).seconds for _ in range(5)) if "empty" in bench.peers else None

    helped, ready = median(shop.run("--help").seconds for _ in range(5)), median(until_ready() for _ in range(5))
    compare("`--help`", "s", helped, "Bare Typer app", bare("import typer; typer.run(lambda: None)"))
    libraries = "fastapi, pandas, lightgbm"
    compare("`serve`, to ready", "s", ready, f"`import {libraries}`", bare(f"import {libraries}"))


def skew(bench: Bench) -> None:
    market, rows, theirs = bench.served, bench.rows(10_000), None
    items = market.items(rows)
    if "evidently" in bench.peers:
        items.to_csv(market.folder / "traffic.csv", index=False)
        timing = run_peer("evidently", "drift", market.history, market.folder / "traffic.csv")
        theirs = float(timing.printed.split()[-1])
    with bench.shop(market).serve() as client:
        body = orjson.dumps({"items": records(items)})
        posted = _median_seconds(partial(_post, client, "/v1/skew", body))
        _post(client, "/v1/predict/batch", body)
        time.sleep(SETTLE_SECONDS)
        logged = _median_seconds(lambda: client.get("/v1/skew", params={"last": rows}).raise_for_status())
    compare(f"`POST /v1/skew`, {rows:,} items", "s", posted, "Evidently", theirs)
    compare(f"`GET /v1/skew`, {rows:,} logged items, with their replay", "s", logged, "Evidently", theirs)


def batch(bench: Bench) -> None:
    market, rows, theirs = bench.synthetic(TYPICAL), bench.rows(1_000_000), None
    shop, items = bench.shop(market), market.items(rows)
    whole, quarter, model = (market.folder / name for name in ("whole.csv", "quarter.csv", "recipe.pickle"))
    items.to_csv(whole, index=False)
    items[: rows // 4].to_csv(quarter, index=False)
    if "recipe" in bench.peers:
        run_peer("recipe", "tasks", "save_recipe", market.history, model)
        theirs = run_peer("recipe", "tasks", "price_file", model, whole, market.folder / "priced.csv").seconds
    ours, peer = shop.predict(whole), "pandas and `Booster.predict`"
    compare(f"`predict`, {rows:,} rows", "s", ours.seconds, peer, theirs)
    compare(f"`predict`, {rows:,} rows, peak memory", "MiB", ours.mib, f"{rows // 4:,} rows", shop.predict(quarter).mib)
    bodies = [orjson.dumps({"items": records(items[at : at + BATCH_ITEMS])}) for at in range(0, rows, BATCH_ITEMS)]
    for workers in sorted({1, os.cpu_count() or 1}):
        with shop.serve(workers=workers) as client, ThreadPoolExecutor(2 * workers) as pool:
            time.sleep(SETTLE_SECONDS)  # ready means one worker, not all
            client.headers["Connection"] = "close"  # or one worker could be left holding every connection
            began = time.perf_counter()
            list(pool.map(partial(_post, client, "/v1/predict/batch"), bodies))
            seconds = time.perf_counter() - began
        compare(f"`/v1/predict/batch`, {rows:,} items, `--workers {workers}`", "s", seconds, peer, theirs)


def importing(bench: Bench) -> None:
    market = bench.synthetic(LARGE)
    for database in bench.databases:
        ours, theirs = bench.shop(market, database).importing.seconds, None
        if "recipe" in bench.peers:
            theirs = run_peer("recipe", "tasks", "to_sql", market.history, bench.new_database(database)).seconds
        compare(f"`import`, {bench.rows(LARGE):,} sales, {database}", "s", ours, "`read_csv` and `to_sql`", theirs)


def growth(bench: Bench) -> None:
    usual, huge = (bench.shop(bench.synthetic(rows)) for rows in (LARGE, 10 * LARGE))
    size, other = f"{bench.rows(10 * LARGE):,} sales", f"{bench.rows(LARGE):,} sales"
    for name, ours, theirs in ("import", huge.importing, usual.importing), ("train", huge.training, usual.training):
        compare(f"`{name}`, {size}", "s", ours.seconds, other, theirs.seconds)
        compare(f"`{name}`, {size}, peak memory", "MiB", ours.mib, other, theirs.mib)
    with goingrate_server(usual) as first, goingrate_server(huge) as second:
        rates = rounds(bench, {other: first, size: second}, CONNECTIONS)["rate"]
    compare(f"`/v1/predict`, 16 connections, {size}", "a second", rates[size], other, rates[other])


def requests(bench: Bench) -> None:
    def milliseconds(shop: Shop) -> dict[str, float]:
        sales = shop.market.later(1_000)
        item = records(sales[:1].drop(columns="price"))[0]
        with shop.serve() as client:
            return {
                name: 1000 * _median_seconds(partial(_post, client, path, orjson.dumps(body)), times)
                for name, path, body, times in (
                    ("`/v1/predict?comparables=5`", "/v1/predict?comparables=5", item, 51),
                    ("`/v1/predict?explain=true`", "/v1/predict?explain=true", item, 51),
                    ("`POST /v1/sales`, one sale", "/v1/sales", {"sales": records(sales[:1])}, 21),
                    ("`POST /v1/sales`, 1,000 sales", "/v1/sales", {"sales": records(sales)}, 3),
                )
            }

    _large_beside_small(bench, "ms", milliseconds)


def command(*words: str) -> Callable[[Bench], None]:
    """A part that times one command."""

    def seconds(shop: Shop) -> dict[str, float]:
        _ = shop.importing
        return {f"`{words[0]}`": shop.run(*words).seconds}

    return partial(_large_beside_small, unit="s", measure=seconds)


def _large_beside_small(bench: Bench, unit: str, measure: Callable[[Shop], dict[str, float]]) -> None:
    for database in bench.databases:
        small, large = (measure(bench.shop(bench.synthetic(rows), database)) for rows in (SMALL, LARGE))
        for name in large:
            path = f"{name}, {bench.rows(LARGE):,} stored, {database}"
            compare(path, unit, large[name], f"{bench.rows(SMALL):,} stored", small[name])


def _post(client: httpx.Client, path: str, body: bytes) -> None:
    client.post(path, content=body, headers={"Content-Type": "application/json"}).raise_for_status()


def _median_seconds(work: Callable[[], object], times: int = 3) -> float:
    return median(repeat(work, number=1, repeat=times))
