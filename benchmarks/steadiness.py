"""How far quotes move when they should not: with a few more sales, or a few more words. And a refresh's time."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import PEERS, QUANTILES, peer_fit
from benchmarks.bench import Bench, compare, heading, row
from benchmarks.markets import Market, write_market
from benchmarks.shop import Shop
from features.items import Array

SALES, ITEMS = 8_000, 1_500
SAME = 0.001  # of a price; a smaller fall is rounding


def steadiness(bench: Bench) -> None:
    peers = [peer for peer in ("recipe", "catboost") if peer in bench.peers]
    heading("Market", "Added", "goingrate", "goingrate, fitted anew", *(PEERS[peer] for peer in peers))
    for market in bench.markets:
        sales = pd.read_csv(market.history).tail(SALES).sample(frac=1, random_state=0)
        sales, items = sales.assign(sale_id=[f"s{n}" for n in range(len(sales))]), pd.read_csv(market.holdout)[:ITEMS]
        start = len(sales) - len(sales) // 100
        first = write_market(market.folder / "steady", sales[:start].drop(columns="sale_id"), items)
        for name, stop in (("One sale", start + 1), ("1% more sales", len(sales))):
            grown = write_market(market.folder / f"steady-{stop}", sales[:stop].drop(columns="sale_id"), items)
            shop = _trained_on(bench, first, sales[:start])
            before = _quote(shop, items)
            _import(shop, sales[start:stop])
            cells = []
            for words in (["train"], ["train", "--full"]):
                shop.run(*words)
                cells.append(_moves(before, _quote(shop, items)))
            cells += [_moves(*(peer_fit(peer, each, bench.scale)[0] for each in (first, grown))) for peer in peers]
            row(market.folder.name, name, *cells)


def words(bench: Bench) -> None:
    shop, items = bench.shop(bench.served), pd.read_csv(bench.served.holdout)
    if "title" in items:
        _ = shop.training
        plain, boxed, padded = (
            _quote(shop, items.assign(title=items["title"].fillna("") + added))[:, 1]
            for added in ("", " box and papers", " watch")
        )
        heading("Market", 'Quotes that "box and papers" lowers', 'Move by "watch", one in twenty')
        lowered, moved = np.mean(boxed < plain * (1 - SAME)), np.quantile(np.abs(padded / plain - 1), 0.95)
        row(bench.served.folder.name, f"{lowered:.1%}", f"{moved:.1%}")


def refresh(bench: Bench) -> None:
    for market in bench.markets:
        sales = pd.read_csv(market.history)
        sales = sales.assign(sale_id=[f"s{n}" for n in range(len(sales))])
        night = len(sales) - max(1, len(sales) // 300)
        shop = _trained_on(bench, market, sales[:night])
        _import(shop, sales[night:])
        nightly, full = shop.run("train").seconds, shop.run("train", "--full").seconds
        compare(f"`train` with 0.3% more sales, {market.folder.name}", "s", nightly, "`--full`", full)


def _trained_on(bench: Bench, market: Market, sales: pd.DataFrame) -> Shop:
    shop = Shop(market, bench.new_database("SQLite"))
    _import(shop, sales)
    shop.run("train")
    return shop


def _import(shop: Shop, sales: pd.DataFrame) -> None:
    sales.to_csv(shop.folder / "sales.csv", index=False)
    shop.run("import", "sales.csv")


def _quote(shop: Shop, items: pd.DataFrame) -> Array:
    items.drop(columns="price").to_csv(shop.folder / "items.csv", index=False)
    shop.run("predict", "items.csv", "-o", "priced.csv")
    return pd.read_csv(shop.folder / "priced.csv")[QUANTILES].to_numpy()


def _moves(before: Array, after: Array) -> str:
    """Of log q50, as a share of the log range: the median, and the 95th percentile."""
    moves = np.abs(np.log(after[:, 1] / before[:, 1])) / np.maximum(np.log(before[:, 2] / before[:, 0]), 1e-9)
    return "{:.1%}, {:.1%}".format(*np.quantile(moves, [0.5, 0.95]))
