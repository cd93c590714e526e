"""The installed `goingrate`, driven from outside in a working folder of its own."""

import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import psycopg
from sqlalchemy import make_url

from benchmarks.markets import Market
from benchmarks.processes import Timing, free_port, server, timed

COMMAND = Path(sys.executable).with_name("goingrate")
SETTLE_SECONDS = 2.1  # a recorded sale or a logged request shows within 2 s


class Shop:
    """A market's history is imported, and learned from, the first time that something needs it."""

    def __init__(self, market: Market, database_url: str) -> None:
        self.market, self.settings = market, {"GOINGRATE_DATABASE_URL": database_url}
        self.folder = Path(tempfile.mkdtemp(dir=market.folder))

    def run(self, *words: object) -> Timing:
        return timed([COMMAND, *words], self.folder, (0, 3), **self.settings)

    @cached_property
    def importing(self) -> Timing:
        return self.run("import", self.market.history)

    @cached_property
    def training(self) -> Timing:
        _ = self.importing
        return self.run("train")

    def predict(self, items: Path) -> Timing:
        """Writes priced.csv."""
        _ = self.training
        return self.run("predict", items, "-o", "priced.csv")

    def serve(self, *prefix: str, workers: int = 1) -> AbstractContextManager[httpx.Client]:
        _, port = self.training, free_port()
        command = [*prefix, COMMAND, "serve", "--port", port, "--workers", str(workers)]
        return server(command, port, "/health/ready", self.folder, **self.settings)


@contextmanager
def empty_database(postgres: str | None) -> Iterator[str]:
    """The URL of a new SQLite file or, given a PostgreSQL server, of a new database on it."""
    if postgres is None:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/sales.db"
        return
    name = f"goingrate_benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(postgres).set(drivername="postgresql+psycopg", database=name).render_as_string(False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
