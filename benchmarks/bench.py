"""One run's settings, and the markets and shops that its parts share."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmarks.markets import PARTS, Market, synthetic_sales, write_market
from benchmarks.shop import Shop, empty_database

FEWEST_ROWS = 400  # however small the scale
SMALL, TYPICAL, LARGE = 2_000, 20_000, 200_000  # sales


@dataclass
class Bench:
    sources: Sequence[Path]  # the folders of the markets
    peers: Sequence[str]
    postgres: str | None
    scale: float
    scratch: Path
    cleanup: ExitStack
    _shops: dict[tuple[Market, str], Shop] = field(default_factory=dict)

    def rows(self, full: int) -> int:
        return max(round(full * self.scale), min(full, FEWEST_ROWS))

    @property
    def databases(self) -> list[str]:
        return ["SQLite", "PostgreSQL"] if self.postgres else ["SQLite"]

    @cached_property
    def markets(self) -> list[Market]:
        """Those given, or else a synthetic one."""
        markets = []
        for source in self.sources:
            parts = (pd.read_csv(source / f"{part}.csv.gz") for part in PARTS)
            scaled = (part.sample(self.rows(len(part)), random_state=0).sort_index() for part in parts)
            markets.append(write_market(self.scratch / source.name, *scaled))
        return markets or [self.synthetic(TYPICAL)]

    @property
    def served(self) -> Market:
        """The market for the parts that need only one: `watches` if it is there."""
        return min(self.markets, key=lambda market: market.folder.name != "watches")

    def synthetic(self, full: int) -> Market:
        rows = self.rows(full)
        folder = self.scratch / f"synthetic-{rows}"
        if not folder.exists():
            sales = synthetic_sales(rows + min(rows // 4, 10_000))
            write_market(folder, sales[:rows], sales[rows:])
        return Market(folder)

    def shop(self, market: Market, database: str = "SQLite") -> Shop:
        if (market, database) not in self._shops:
            self._shops[market, database] = Shop(market, self.new_database(database))
        return self._shops[market, database]

    def new_database(self, kind: str) -> str:
        return self.cleanup.enter_context(empty_database(self.postgres if kind == "PostgreSQL" else None))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def compare(path: str, unit: str, ours: float, other: str = "", theirs: float | None = None) -> None:
    """A row of the speed table. `theirs` is None where that peer was left out."""

    def shown(figure: float) -> str:
        return f"{figure:,.0f} {unit}" if figure >= 100 else f"{figure:.3g} {unit}"

    row(path, shown(ours), *(("", "") if theirs is None else (f"{other}: {shown(theirs)}", f"{ours / theirs:.3f}")))
