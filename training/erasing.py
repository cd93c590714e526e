"""The erasure job. It is here because a model that has learned from a sale has to be trained again without it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from features.errors import BadInput
from features.names import Names, did_you_mean, plain_name
from features.spec import Spec
from features.values.dates import iso_day
from features.values.parsers import parser, quoted, to_json
from features.values.readers import aliases
from features.values.sales import LABEL
from ingest.set_aside import find_set_aside, remove_set_aside
from pricing.version import ModelVersion
from store import registry
from store.database import Database, compact
from store.erasure import DATE, PRICE, SALE_ID, Found, ended_for_good, erase_sales, find_sales
from store.identities import meaning
from store.predictions import erase_logged, find_logged
from store.sales import learned_at, load_sales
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
        self._database, self._spec, self._spec_path = database, spec, spec_path
        roles = {spec.price: PRICE, spec.date: DATE, spec.sale_id or "sale_id": SALE_ID}
        self._own = {name: name for name in (*spec.columns, "prediction_id")} | aliases(spec)
        self._names = Names(self._own)
        self._keys = {name: roles.get(name, plain_name(name)) for name in self._own.values()}
        self._columns = {key: spec.columns.get(name, LABEL) for name, key in self._keys.items()}
        self._key_of, self._meaning = cache(self._key_of_name), cache(self._meaning_of)
        self._wanted = dict(map(self._condition, conditions))
        if len(self._wanted) < len(conditions):
            raise BadInput("A sale has to meet every --where, so name each column once. Erase one value at a time.")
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
        remove_set_aside(self._set_aside)
        erase_logged(database, self._logged)
        if self.found.latest:
            of_the_item = not {SALE_ID, "predictionid"} & self._wanted.keys()
            columns = [key for key in self._wanted if of_the_item and key not in (PRICE, DATE)]
            erase_sales(database, self.found, columns, self._holding, replacement)
        compact(database)
        return self.summary()

    def _condition(self, text: str) -> tuple[str, str]:
        name, _, value = text.partition("=")
        if not value.strip():
            raise BadInput(f"--where takes a column and a value, as in --where sale_id=1041, not {quoted(text)}.")
        if self._names.find(name) is None:
            raise BadInput(f"There is no column {quoted(name)}.{did_you_mean(name, self._spec.columns)}")
        return self._key_of(name), self._meaning(self._key_of(name), value)

    def _key_of_name(self, name: str) -> str:
        return (
            name
            if name in self._columns
            else self._keys.get(self._own.get(self._names.find(name) or "", ""), plain_name(name))
        )

    def _meaning_of(self, key: str, value: Any) -> str:
        column = self._columns.get(key, LABEL)
        with suppress(BadInput):
            parsed: Any = parser(key, column)(value)
            value = iso_day(parsed) if key == DATE and parsed is not None else to_json(column, parsed)
        return meaning(value)

    def _meets(self, sale: Mapping[str, Any]) -> bool:
        return all(self._meaning(key, _hashable(sale.get(key))) == value for key, value in self._wanted.items())

    def _is_a_trace(self, fields: Mapping[str, Any]) -> bool:
        """Whether a logged item or a row set aside meets the conditions, or has a value of these sales alone."""
        sale = {self._key_of(name): _hashable(value) for name, value in fields.items()}
        labels = {(key, self._meaning(key, value)) for key, value in sale.items() if isinstance(value, str)}
        return self._meets(sale) or sale.get(SALE_ID) in self.found.sale_ids or bool(labels & self.found.own_labels)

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
            return learn(spec, sales.take(~is_gone), model.card.seed, progress).model
        with suppress(BadInput):
            sales = load_sales(database, spec)
            return learn(spec, sales.take(~np.isin(sales.ids, self.found.row_ids)), progress=progress).model
        return None


def _hashable(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict) else value
