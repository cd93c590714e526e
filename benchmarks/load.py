"""Single predictions under load: each server on one core, and wrk on another."""

import json
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import pandas as pd

from benchmarks.bench import Bench, compare
from benchmarks.environments import program
from benchmarks.markets import Market, records
from benchmarks.processes import HOST, ROOT, free_port, run_peer, server, timed
from benchmarks.shop import SETTLE_SECONDS, Shop

SERVER_CORE, LOAD_CORE = (("taskset", "-c", str(pick(os.sched_getaffinity(0)))) for pick in (min, max))
ROUNDS, ROUND_SECONDS, CONNECTIONS = 3, 3, 16
SALES_A_SECOND = 10  # each in a request of its own


class Target(NamedTuple):
    client: httpx.Client
    path: str
    bodies: Path


def serve(bench: Bench) -> None:
    shop = bench.shop(bench.served)
    with ExitStack() as running:
        ours = running.enter_context(goingrate_server(shop))
        targets = {"goingrate": ours}
        if "empty" in bench.peers:
            targets["Empty endpoint"] = running.enter_context(_empty_server(ours.bodies))
        if "mlserver" in bench.peers:
            targets["MLServer"] = running.enter_context(_mlserver(shop.market))
        sent = int(_load(bench, ours, CONNECTIONS)["requests"])
        time.sleep(SETTLE_SECONDS)
        logged = ours.client.get("/v1/skew", params={"last": sent}).raise_for_status().json()["rows"]
        loaded, alone = rounds(bench, targets, CONNECTIONS), rounds(bench, targets, 1)
        shop.run("train", "--seed", "1")
        busy = pd.DataFrame([_while_busy(bench, ours, shop, version) for version in (1, 2, 1)]).median()

    for path, unit, figures, own in (
        ("16 connections", "a second", loaded["rate"], loaded["rate"]["goingrate"]),
        ("one connection, median", "ms", alone["p50"], alone["p50"]["goingrate"]),
        ("16 connections, p99", "ms", loaded["p99"], loaded["p99"]["goingrate"]),
        ("16 connections, p99, during sales and a promotion", "ms", loaded["p99"], busy["p99"]),
    ):
        for peer in list(targets)[1:] or [""]:
            compare(f"`/v1/predict`, {path}", unit, own, peer, figures.get(peer))
    compare("`/v1/predict`, logged under load", "requests", logged, "Sent", sent)


def rounds(bench: Bench, targets: dict[str, Target], connections: int) -> pd.DataFrame:
    """Each target's median figures. They take turns, so that a slow spell falls on them all."""
    turns = [{"name": name, **_load(bench, targets[name], connections)} for name in list(targets) * ROUNDS]
    return pd.DataFrame(turns).groupby("name").median()


@contextmanager
def goingrate_server(shop: Shop) -> Iterator[Target]:
    bodies = shop.folder / "bodies.jsonl"
    shop.market.items(10_000).to_json(bodies, orient="records", lines=True)
    with shop.serve(*SERVER_CORE) as client:
        yield Target(client, "/v1/predict", bodies)


@contextmanager
def _empty_server(bodies: Path) -> Iterator[Target]:
    port = free_port()
    uvicorn = [sys.executable, "-m", "uvicorn", "benchmarks.peers.empty:app", "--no-access-log", "--port", port]
    with server([*SERVER_CORE, *uvicorn], port, "/openapi.json", ROOT) as client:
        yield Target(client, "/", bodies)


@contextmanager
def _mlserver(market: Market) -> Iterator[Target]:
    folder, port = market.folder / "mlserver", free_port()
    run_peer("recipe", "tasks", "for_mlserver", market.history, market.holdout, folder)
    # Its quickest form on one core: no pool of workers, access log, metrics or compression.
    settings = {"host": HOST, "http_port": int(port), "grpc_port": int(free_port()), "parallel_workers": 0}
    settings |= {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
    (folder / "settings.json").write_text(json.dumps(settings))
    command = [*SERVER_CORE, program("mlserver", "mlserver"), "start", folder]
    with server(command, port, "/v2/models/median/ready", folder) as client:
        yield Target(client, "/v2/models/median/infer", folder / "bodies.jsonl")


def _seconds(bench: Bench) -> int:
    return max(round(ROUND_SECONDS * bench.scale), 1)


def _load(bench: Bench, target: Target, connections: int) -> dict[str, float]:
    url = target.client.base_url.join(target.path)
    options = ["-t1", f"-c{connections}", f"-d{_seconds(bench)}s", "--timeout", "30s", "-s", "benchmarks/load.lua"]
    printed = timed([*LOAD_CORE, "wrk", *options, url, target.bodies]).printed
    figures: dict[str, float] = json.loads(printed.splitlines()[-1])
    if figures["failed"] or not figures["requests"]:
        sys.exit(f"{url} answered {figures['requests']} requests, and {figures['failed']} failed.")
    time.sleep(0.5)  # so that one server's log is not written in another's turn
    return figures


def _while_busy(bench: Bench, target: Target, shop: Shop, version: int) -> dict[str, float]:
    sales = records(shop.market.later(SALES_A_SECOND * _seconds(bench)))
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(_load, bench, target, CONNECTIONS)
        for at, sale in enumerate(sales):
            time.sleep(1 / SALES_A_SECOND)
            target.client.post("/v1/sales", json={"sales": [sale]}).raise_for_status()
            if at == len(sales) // 4:
                target.client.post(f"/v1/models/{version}/promote").raise_for_status()
    return load.result()
