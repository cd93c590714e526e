"""The live model as this worker holds it, kept in step with the database."""

import gc
import logging
import threading
from dataclasses import dataclass, replace
from datetime import datetime

from features.errors import GoingrateError, Unavailable
from features.values.readers import ItemReader
from monitoring.logged_report import logged_report
from monitoring.report import Report
from pricing.version import Card
from service.live import Live, current
from service.quotes import EVERY_DETAIL, quote
from store.database import Database
from store.registry import Loaded, list_models, load_card

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.4  # leaves most of the promised 2 s for loading what changed
RETRY_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Served:
    """Never changes, so a request that holds one is answered by one model throughout."""

    live: Live
    reader: ItemReader
    created_at: str
    card: Card  # as it may be shown


class Serving:
    def __init__(self, database: Database) -> None:
        self.served: Served | None = None
        self.trouble: str | None = None  # why the last refresh failed, if it did
        self._database = database
        self._refreshing = threading.Lock()
        self._stopping = threading.Event()

    def require(self) -> Served:
        if self.served is None:
            raise Unavailable(
                self.trouble or "There is no model yet. Run `goingrate import FILE`, then `goingrate train`."
            )
        return self.served

    def skew_report(self, last: int | None = None, since: datetime | None = None) -> Report:
        live = self.require().live
        return logged_report(self._database, Loaded(live.version, live.model), live.market, last, since)

    def start(self) -> None:
        self.refresh()
        threading.Thread(target=self._poll, name="serving", daemon=True).start()

    def close(self) -> None:
        self._stopping.set()

    def refresh(self) -> None:
        """Whatever goes wrong, the model in hand goes on serving."""
        with self._refreshing:
            try:
                self._catch_up()
            except Exception as error:
                expected = isinstance(error, GoingrateError)
                trouble = str(error) if expected else "The live model could not be loaded. The log has the cause."
                if trouble != self.trouble:
                    logger.error("Cannot refresh the model: %s", trouble, exc_info=not expected)
                self.trouble = trouble
            else:
                if self.trouble:
                    logger.info("In step with the database again")
                self.trouble = None

    def _poll(self) -> None:
        while not self._stopping.wait(RETRY_SECONDS if self.trouble else POLL_SECONDS):
            self.refresh()

    def _catch_up(self) -> None:
        before = self.served
        live = current(self._database, before.live if before else None)
        if live is None:
            self.served = None  # an erasure has left too few sales for a model
        if live is None or (before and live is before.live):
            return
        if before and live.model is before.live.model and live.known_columns == before.live.known_columns:
            self.served = replace(before, live=live, card=load_card(self._database, live.version))
            return
        self.served = self._prepare(live)
        if before is None:
            gc.freeze()  # the libraries' objects stay for good; scanning them would pause requests
        logger.info("Serving version %d", live.version)

    def _prepare(self, live: Live) -> Served:
        """Pricing the example proves the model before it takes traffic, and loads the compiled kernels."""
        model = live.model
        reader = ItemReader(model.spec, live.known_columns)
        quote(live, [reader.read(model.card.example)], EVERY_DETAIL)
        made = {entry.version: entry.created_at for entry in list_models(self._database)}
        return Served(live, reader, made[live.version], load_card(self._database, live.version))
