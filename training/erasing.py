"""The erasure job. It is here because a model that has learned from a sale has to be trained again without it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import BadInput
from features.spec import Spec
from features.values.sales import stored_columns
from ingest.conditions import Fields, digest_of
from ingest.set_aside import find_set_aside, remove_set_aside
from pricing.version import ModelVersion
from store import registry
from store.database import Database, compact
from store.erasure import DATE, PRICE, SALE_ID, Found, ended_for_good, erase_sales, find_sales, record_conditions
from store.predictions import erase_logged, find_logged
from store.sales import learned_at, load_sales
from training.copies import without_copies
from training.learning import learn
from training.parallel import Progress, no_progress


@dataclass(frozen=True)
class Erased:
    sales: int
    logged_items: int
    set_aside_rows: int
    versions: list[int]  # deleted, since they had learned from these sales
    live_version: int | None


class Erasure:
    """Finds all that `COLUMN=VALUE` conditions describe, and changes nothing until `carry_out`."""

    def __init__(self, database: Database, spec: Spec, spec_path: Path, conditions: Sequence[str]) -> None:
        self._database, self._spec_path, self._fields = database, spec_path, Fields(spec)
        self._wanted = self._fields.conditions(conditions)
        unstored = spec.columns.keys() - {*stored_columns(spec), spec.price, spec.date, spec.sale_id}
        self.ignored_columns = sorted(name for name in unstored if self._fields.key(name) in self._wanted)
        self.found: Found = find_sales(database, self._meets)
        self._logged = find_logged(database, self._is_a_trace, self.found.prediction_ids)
        self._set_aside = find_set_aside(spec_path, self._is_a_trace)
        self._holding = {entry.version: self._holds(entry.version) for entry in registry.list_models(database)}

    def summary(self) -> Erased:
        logged, set_aside = (sum(map(len, found.values())) for found in (self._logged, self._set_aside))
        versions = [version for version, holds in self._holding.items() if holds]
        return Erased(len(self.found.latest), logged, set_aside, versions, registry.status(self._database).live_version)

    def carry_out(self, progress: Progress = no_progress) -> Erased:
        """The sales go last, so that after an interruption the same conditions still find everything."""
        database, live = self._database, self.summary().live_version
        replacement = self._without_them(live, progress) if live and self._holding.get(live) else None
        progress("Erasing", 1)
        self._logged = find_logged(database, self._is_a_trace, self.found.prediction_ids)  # the service has gone on
        self._set_aside = find_set_aside(self._spec_path, self._is_a_trace)
        if self.found.latest or self._set_aside:
            record_conditions(database, sorted(self._wanted), digest_of(self._wanted))
        remove_set_aside(self._set_aside)
        erase_logged(database, self._logged)
        if self.found.latest:
            of_the_item = not {SALE_ID, "predictionid"} & self._wanted.keys()
            columns = [key for key in self._wanted if of_the_item and key not in (PRICE, DATE)]
            erase_sales(database, self.found, columns, self._holding, replacement)
        compact(database)
        return self.summary()

    def _meets(self, sale: Mapping[str, Any]) -> bool:
        return self._fields.meanings(sale, self._wanted) == self._wanted

    def _is_a_trace(self, row: Mapping[str, Any]) -> bool:
        """Whether a logged item or a row set aside meets the conditions, or has a value of these sales alone."""
        sale = self._fields.by_key(row)
        labels = self._fields.meanings(sale, (key for key, value in sale.items() if isinstance(value, str)))
        is_theirs = str(sale.get(SALE_ID)) in self.found.sale_ids or not self.found.own_labels.isdisjoint(
            labels.items()
        )
        return is_theirs or self._meets(sale)

    def _holds(self, version: int) -> bool:
        try:
            return (
                bool(self.found.row_ids)
                and registry.load_model(self._database, version).last_id >= self.found.row_ids[0]
            )
        except registry.Damaged:
            return True

    def _without_them(self, version: int, progress: Progress) -> ModelVersion | None:
        """The live model over again, from the sales that it learned. So no sale passes the gate unchecked."""
        database, spec = self._database, registry.load_spec(self._database, version)
        with suppress(registry.Damaged, BadInput):  # too few of them are left
            model = registry.load_model(database, version)
            sales = load_sales(database, spec, revision=learned_at(database, model.last_id))
            is_gone = np.isin(sales.ids, [*self.found.row_ids, *ended_for_good(database, model.last_id)])
            return learn(spec, without_copies(sales.take(~is_gone)), model.card.seed, progress).model
        with suppress(BadInput):
            sales = load_sales(database, spec)
            sales = sales.take(~np.isin(sales.ids, self.found.row_ids))
            return learn(spec, without_copies(sales), progress=progress).model
        return None
