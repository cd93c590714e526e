"""Loss and coverage on each market's holdout: priced all at once, and period by period as its sales come in."""

import time
from functools import cache
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, compare, heading, row
from benchmarks.markets import Market, records, write_market
from benchmarks.processes import run_peer
from benchmarks.shop import SETTLE_SECONDS, Shop
from features.items import Array
from pricing.scores import Scores, score
from service.limits import BATCH_ITEMS

PEERS = {"recipe": "Usual recipe", "mapie": "MAPIE", "catboost": "CatBoost", "autogluon": "AutoGluon"}
QUANTILES = ["q10", "q50", "q90"]
AUTOGLUON_SECONDS = 300
MOST_PERIODS = 31


def accuracy(bench: Bench) -> None:
    peers, ratios = [peer for peer in PEERS if peer in bench.peers], []
    heading("Market", "goingrate", *(PEERS[peer] for peer in peers), "Ratio to the best peer", "goingrate's MAE")
    for market in bench.markets:
        shop, sales = bench.shop(market), pd.read_csv(market.holdout)
        sales.drop(columns="price").to_csv(shop.folder / "items.csv", index=False)
        shop.predict(shop.folder / "items.csv")
        ours = _score(sales, pd.read_csv(shop.folder / "priced.csv")[QUANTILES].to_numpy())
        theirs = [_score(sales, peer_fit(peer, market, bench.scale)[0]) for peer in peers]
        ratios += [ours.pinball / min(scores.pinball for scores in theirs)] if peers else []
        row(market.folder.name, *map(_cell, [ours, *theirs]), f"{ratios[-1]:.3f}" if peers else "", f"{ours.mae:,.2f}")
    if peers:
        row("Geometric mean", *[""] * (1 + len(peers)), f"{geometric_mean(ratios):.3f}", "")


def live(bench: Bench) -> None:
    heading("Market", "Periods", "goingrate, never retrained", "Usual recipe, retrained each period", "Ratio")
    for market in bench.markets:
        holdout = pd.read_csv(market.holdout)
        if "sold_at" in holdout:
            periods = _periods(holdout)
            sales, cells = pd.concat(periods), ["", ""]
            ours = _score(sales, _followed(bench.shop(market), periods))
            if "recipe" in bench.peers:
                theirs = _score(sales, _retrained(market, periods))
                cells = [_cell(theirs), f"{ours.pinball / theirs.pinball:.3f}"]
            row(market.folder.name, len(periods), _cell(ours), *cells)


def train(bench: Bench) -> None:
    ours = {market.folder.name: bench.shop(market).training.seconds for market in bench.markets}
    rivalled = bench.markets if "catboost" in bench.peers else []
    theirs = {market.folder.name: peer_fit("catboost", market, bench.scale)[1] for market in rivalled}
    for name, seconds in ours.items():
        compare(f"`train`, {name}", "s", seconds, "CatBoost", theirs.get(name))
    compare("`train`, summed", "s", sum(ours.values()), "CatBoost", sum(theirs.values()) or None)


@cache
def peer_fit(peer: str, market: Market, scale: float) -> tuple[Array, float]:
    """A peer's ranges for the holdout, and its seconds. `accuracy` and `train` share one fit."""
    target, limit = market.folder / f"{peer}.npy", max(AUTOGLUON_SECONDS * scale, 20)
    timing = run_peer(peer, "ranges", peer, market.history, market.holdout, target, limit)
    return np.load(target), timing.seconds


def _periods(sales: pd.DataFrame) -> list[pd.DataFrame]:
    """By day or, if that makes too many, by week or by month."""
    steps = (pd.to_datetime(sales["sold_at"]).dt.to_period(step) for step in "DWM")
    for periods in steps:
        if periods.nunique() <= MOST_PERIODS:
            break
    return [part for _, part in sales.groupby(periods)]


def _followed(shop: Shop, periods: list[pd.DataFrame]) -> Array:
    answers = []
    with shop.serve() as client:
        for sales in periods:
            batches = [sales[start : start + BATCH_ITEMS] for start in range(0, len(sales), BATCH_ITEMS)]
            for batch in batches:
                reply = client.post("/v1/predict/batch", json={"items": records(batch.drop(columns="price"))})
                answers += reply.raise_for_status().json()["predictions"]
            for batch in batches:
                client.post("/v1/sales", json={"sales": records(batch)}).raise_for_status()
            time.sleep(SETTLE_SECONDS)
    return pd.DataFrame(answers)[QUANTILES].to_numpy()


def _retrained(market: Market, periods: list[pd.DataFrame]) -> Array:
    history, ranges = pd.read_csv(market.history), []
    for at, sales in enumerate(periods):
        known = write_market(market.folder / f"period-{at}", pd.concat([history, *periods[:at]]), sales)
        ranges.append(peer_fit("recipe", known, 1)[0])
    return np.concatenate(ranges)


def _score(sales: pd.DataFrame, ranges: Array) -> Scores:
    return score(sales["price"].to_numpy(float), ranges)


def _cell(scores: Scores) -> str:
    return f"{scores.pinball:.4f} ({scores.coverage:.0%})"
