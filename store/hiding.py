"""Takes the columns that may name people out of what stored versions show. A migration runs it; no price changes."""

import json
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import orjson
from sqlalchemy import Connection, select, update

from features.disclosure import is_unfit_to_show
from features.errors import GoingrateError
from features.spec import Spec
from features.values.sales import stored_items
from pricing import saved
from pricing.version import Card
from store.tables import models, sales

SAMPLE = 20_000  # the newest rows of sales


def hide_people(connection: Connection) -> None:
    versions = connection.execute(select(models.c.version, models.c.spec, models.c.card)).all()
    newest = select(sales.c.price, sales.c.day, sales.c.item).where(sales.c.price > 0).order_by(sales.c.id.desc())
    rows = connection.execute(newest.limit(SAMPLE)).all() if versions else []
    prices, days = (np.array([row[at] for row in rows], np.float64) for at in (0, 1))
    values = [orjson.loads(row.item) for row in rows]
    for version, spec_text, card_text in versions:
        spec = Spec.from_dict(json.loads(spec_text))
        items, dated = stored_items(spec, values, days), days if spec.date else None
        shown = {name: spec.columns[name] for name in spec.item_fields if spec.columns[name].show}
        if names := [name for name in shown if is_unfit_to_show(shown[name], items[name], prices, dated)]:
            spec, row = spec.hiding(names), update(models).filter_by(version=version)
            card = _without(saved.load_card(card_text), names, spec)
            connection.execute(row.values(spec=json.dumps(spec.to_dict()), card=json.dumps(asdict(card))))
            with suppress(GoingrateError):  # a damaged one shows nothing
                model = saved.load(connection.execute(select(models.c.saved).filter_by(version=version)).scalar_one())
                model = replace(
                    model,
                    state=replace(model.state, spec=model.spec.hiding(names)),
                    card=card,
                    comparables=model.comparables.without(names),
                    snapshot=model.snapshot.without(names),
                )
                connection.execute(row.values(saved=saved.save(model)))


def _without(card: Card, names: list[str], spec: Spec) -> Card:
    example = {name: value for name, value in card.example.items() if name not in names}
    is_by_people = card.scores.group_column in names
    return replace(
        card,
        example=example or dict.fromkeys(card.example, "any" if spec.columns[names[0]].type == "category" else 1),
        suggestions={name: labels for name, labels in card.suggestions.items() if name not in names},
        parents={n: labels for n, labels in card.parents.items() if not {n, spec.columns[n].within} & {*names}},
        scores=replace(card.scores, by_group=[], group_column=None) if is_by_people else card.scores,
    )
