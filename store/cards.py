"""Keeps sales that have been taken back out of the stored cards, which callers can read."""

import json
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, select, update

from features.names import plain_name
from features.spec import Spec
from features.values.parsers import to_json
from features.values.sales import stored_items
from store.database import among
from store.identities import meaning
from store.ledger import STANDS
from store.tables import models, sales

Label = tuple[str, str]  # a column's plain name, and the meaning of a value


def remove_from_cards(connection: Connection, ended_ids: Iterable[int]) -> None:
    """Replace an example that was one of these rows, and drop the labels that only they had."""
    versions = connection.execute(select(models.c.version, models.c.card, models.c.spec)).all()
    if not versions:
        return
    ended = list(_items(connection, among(connection, sales.c.id, ended_ids)))
    cards = [json.loads(card) for _, card, _ in versions]
    listed = {_label(name, value) for card in cards for name, values in card["suggestions"].items() for value in values}
    listed |= {_label(c["scores"]["group_column"], group["name"]) for c in cards for group in c["scores"]["by_group"]}
    gone = only_held_by(connection, listed & {label for item in ended for label in labels_of(item)})
    for (version, before, spec), card in zip(versions, cards, strict=True):
        example = {_label(*field) for field in card["example"].items()}
        if any(all(meaning(item.get(name)) == value for name, value in example) for item in ended):
            card["example"] = _example(connection, Spec.from_dict(json.loads(spec)), list(card["example"]))
        _drop_labels(card, gone)
        if card != json.loads(before):
            connection.execute(update(models).filter_by(version=version).values(card=json.dumps(card)))


def labels_of(item: dict[str, Any]) -> set[Label]:
    return {(name, meaning(value)) for name, value in item.items()}


def only_held_by(connection: Connection, labels: set[Label], others: ColumnElement[bool] = STANDS) -> set[Label]:
    """Those of the labels that none of the `others` has."""
    left, names = set(labels), {name for name, _ in labels}
    seen: set[tuple[str, str]] = set()
    with closing(_items(connection, others)) as items:
        while left and (item := next(items, None)) is not None:
            for name in names:
                if (key := (name, str(item.get(name)))) not in seen:
                    seen.add(key)
                    left.discard((name, meaning(item.get(name))))
    return left


def _label(name: str, value: Any) -> Label:
    return plain_name(name), meaning(value)


def _items(connection: Connection, wanted: ColumnElement[bool]) -> Generator[dict[str, Any], None, None]:
    """Newest first."""
    query = select(sales.c.item).where(wanted).order_by(sales.c.id.desc()).execution_options(yield_per=1_000)
    with connection.execute(query) as rows:
        yield from map(orjson.loads, rows.scalars())


def _example(connection: Connection, spec: Spec, names: list[str]) -> dict[str, Any]:
    newest = connection.scalars(select(sales.c.item).where(STANDS).order_by(sales.c.id.desc()).limit(100)).all()
    items = stored_items(spec, list(map(orjson.loads, newest)), np.zeros(len(newest)))
    examples = (
        {name: to_json(spec.columns[name], items[name][row]) for name in names if not items.missing(name)[row]}
        for row in range(len(items))
    )
    return max(examples, key=len, default={})


def _drop_labels(card: dict[str, Any], gone: set[Label]) -> None:
    for name, labels in card["suggestions"].items():
        kept = [position for position, label in enumerate(labels) if _label(name, label) not in gone]
        for lists in (card["suggestions"], card["parents"]):
            if name in lists:
                lists[name] = [lists[name][position] for position in kept]
    scores = card["scores"]
    scores["by_group"] = [
        each for each in scores["by_group"] if _label(scores["group_column"], each["name"]) not in gone
    ]
