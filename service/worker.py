"""The parts of one worker, which the routes share."""

from fastapi import Request

from service.access import Access
from service.batcher import Batcher
from service.metrics import Metrics, RecentReport
from service.prediction_log import PredictionLog
from service.serving import Serving
from store.database import Database


class Worker:
    def __init__(self, database: Database, access: Access) -> None:
        self.database, self.access = database, access
        self.metrics, self.serving = Metrics(), Serving(database)
        self.prediction_log = PredictionLog(database, count_dropped=self.metrics.dropped.inc)
        self.batcher = Batcher(self.serving, self.prediction_log, count_priced=self.metrics.priced.inc)
        self.recent_report = RecentReport(self.serving)

    def start(self) -> None:
        self.serving.start()  # first, so that a worker takes no connection while its model loads
        self.prediction_log.start()

    def close(self) -> None:
        for part in (self.serving, self.batcher, self.prediction_log, self.database):
            part.close()


def worker_of(request: Request) -> Worker:
    worker: Worker = request.app.state.worker
    return worker
