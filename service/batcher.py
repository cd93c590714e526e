"""Where pricing runs: lone items together on the event loop, longer work in slices beside it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from features.errors import BadInput
from service import limits
from service.answers import Prediction
from service.bodies import Body
from service.live import Live
from service.prediction_log import PredictionLog
from service.problems import overloaded
from service.quotes import Details, Quotes, Row, quote
from service.serving import Serving

Waiting = tuple[Body, "asyncio.Future[Prediction]"]

# A slice is some 10 ms of work: the longest that one long request keeps another waiting.
SLICE_ITEMS = 500
DETAILED_SLICE_ITEMS = 10
QUIET_TURNS = 2  # of the event loop, which a request takes from its socket to here
ENOUGH_ITEMS = 32  # for a batch's own cost to be small beside theirs


class Batcher:
    def __init__(self, serving: Serving, log: PredictionLog, count_priced: Callable[[int], None]) -> None:
        self._serving, self._log, self._count_priced = serving, log, count_priced
        self._waiting: list[Waiting] = []
        # One thread, because each further one would take its turn at the interpreter lock ahead of lone items.
        self._thread = ThreadPoolExecutor(1, "pricing")

    def one(self, body: Body) -> "asyncio.Future[Prediction]":
        """Prices the item with any others that are on their way through the event loop."""
        loop = self._waiting[0][1].get_loop() if self._waiting else asyncio.get_running_loop()  # a system call
        if not self._waiting:
            loop.call_soon(self._answer_waiting, loop, 0, QUIET_TURNS)
        elif len(self._waiting) >= limits.WAITING_ITEMS:
            raise overloaded()
        answer = loop.create_future()
        self._waiting.append((body, answer))
        return answer

    async def many(
        self, live: Live, bodies: list[Body], rows: list[Row], details: Details
    ) -> AsyncIterator[list[Prediction]]:
        loop = asyncio.get_running_loop()
        size = DETAILED_SLICE_ITEMS if details.wanted else SLICE_ITEMS
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            quotes = await loop.run_in_executor(self._thread, quote, live, rows[part], details)
            yield self._logged(live, bodies[part], quotes)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _answer_waiting(self, loop: asyncio.AbstractEventLoop, before: int, turns_left: int) -> None:
        """It waits while the batch grows, but never for a clock: a turn with nothing to do takes microseconds."""
        turns_left = QUIET_TURNS if len(self._waiting) > before else turns_left - 1
        if turns_left and len(self._waiting) < ENOUGH_ITEMS:
            loop.call_soon(self._answer_waiting, loop, len(self._waiting), turns_left)
            return
        waiting, self._waiting = self._waiting, []
        self._answer(waiting)

    def _answer(self, waiting: Sequence[Waiting]) -> None:
        try:
            self._answer_together(waiting)
        except Exception as error:
            # Each is tried alone, so that whichever item caused this fails no other.
            for body, answer in waiting:
                if len(waiting) > 1:
                    self._answer([(body, answer)])
                elif not answer.done():
                    answer.set_exception(error)

    def _answer_together(self, waiting: Sequence[Waiting]) -> None:
        served = self._serving.require()
        bodies, rows, futures = [], [], []
        for body, future in waiting:
            if future.done():  # refused already, or cancelled at shutdown
                continue
            try:
                rows.append(served.reader.read(body))
            except BadInput as error:
                future.set_exception(error)
            else:
                bodies.append(body)
                futures.append(future)
        if rows:
            answers = self._logged(served.live, bodies, quote(served.live, rows))
            for future, answer in zip(futures, answers, strict=True):
                future.set_result(answer)

    def _logged(self, live: Live, bodies: list[Body], quotes: Quotes) -> list[Prediction]:
        ids = self._log.record(live.version, live.revision, bodies, quotes.priced)
        for answer, prediction_id in zip(quotes.answers, ids, strict=True):
            answer["prediction_id"] = prediction_id
        self._count_priced(len(ids))
        return quotes.answers
