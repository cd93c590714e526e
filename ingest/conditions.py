"""`COLUMN=VALUE` conditions, which hold alike for a stored sale, a logged request and a row of a file."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import orjson

from features.errors import BadInput
from features.names import Names, did_you_mean, plain_name
from features.spec import Spec
from features.values.dates import iso_day
from features.values.parsers import parser, quoted, to_json
from features.values.readers import aliases
from features.values.sales import LABEL
from store.erasure import DATE, PRICE, SALE_ID
from store.identities import meaning


class Fields:
    """Gives each field the key that a stored sale has it under, and each value its meaning under the spec."""

    def __init__(self, spec: Spec) -> None:
        roles = {spec.price: PRICE, spec.date: DATE, spec.sale_id or "sale_id": SALE_ID}
        own = {name: name for name in (*spec.columns, "prediction_id")} | aliases(spec)
        self._spec, self._names = spec, Names(own)
        self._keys = {spelling: roles.get(name, plain_name(name)) for spelling, name in own.items()}
        self._columns = {self._keys[name]: column for name, column in spec.columns.items()}
        self.key, self._cached_meaning = cache(self._key), cache(self._meaning)

    def conditions(self, texts: Sequence[str]) -> dict[str, str]:
        wanted = {}
        for text in texts:
            name, _, value = text.partition("=")
            if self._names.find(name) is None:
                raise BadInput(f"There is no column {quoted(name)}.{did_you_mean(name, self._spec.columns)}")
            if self.key(name) in wanted:
                raise BadInput("A sale has to meet every --where, so name each column once. Erase one value at a time.")
            wanted[self.key(name)] = self.meaning(self.key(name), value)
            if not wanted[self.key(name)]:
                raise BadInput(f"--where takes a column and a value, as in --where sale_id=1041, not {quoted(text)}.")
        return wanted

    def by_key(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {self.key(name): value for name, value in row.items()}

    def meanings(self, sale: Mapping[str, Any], keys: Iterable[str]) -> dict[str, str]:
        return {key: self.meaning(key, sale.get(key)) for key in keys}

    def meaning(self, key: str, value: Any) -> str:
        return self._cached_meaning(key, str(value) if isinstance(value, list | dict) else value)

    def _key(self, name: str) -> str:
        return self._keys.get(self._names.find(name) or "", plain_name(name))

    def _meaning(self, key: str, value: Any) -> str:
        column = self._columns.get(key, LABEL)
        with suppress(BadInput):
            parsed: Any = parser(key, column)(value)
            value = iso_day(parsed) if key == DATE and isinstance(parsed, float) else to_json(column, parsed)
        return meaning(value)


def digest_of(conditions: Mapping[str, str]) -> str:
    return hashlib.sha256(orjson.dumps(conditions, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
