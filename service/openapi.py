"""The OpenAPI document, with the live model's own fields and an example that works."""

from copy import deepcopy
from typing import Any

from pydantic import TypeAdapter

from features.columns import QUERY_COLUMN, Column
from features.values.parsers import LONGEST_QUERY
from service import limits
from service.access import is_open
from service.problems import MEDIA_TYPE, Problem
from service.quotes import quote
from service.serving import Served

Schema = dict[str, Any]

_CELL = ["string", "number", "boolean", "null"]
_FAILURES = {
    "4XX": "Refused: `detail` has the cause and the remedy, and `field` the field where there is one",
    "503": "No model yet, the database is away or the worker is full; try again after Retry-After",
}


def body(name: str) -> Schema:
    """A route's `openapi_extra`, for a body of the shape Item, Items or Sales."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": _reference(name)}}}}


def document(routes: Schema, served: Served | None, keyless: bool) -> Schema:
    """`routes` is FastAPI's own document, which knows nothing of the model, the keys or problem documents."""
    whole = deepcopy(routes)
    schemas = whole["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    schemas |= _bodies(served) | {"Problem": TypeAdapter(Problem).json_schema()}
    if not keyless:
        whole["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    content = {MEDIA_TYPE: {"schema": _reference("Problem")}}
    for path, operations in whole["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                code: {"description": why, "content": content} for code, why in _FAILURES.items()
            }
            if not (keyless or is_open(path)):
                operation["security"] = [{"key": []}]
    return whole


def _bodies(served: Served | None) -> dict[str, Schema]:
    item: Schema = {"type": "object", "description": "Names match whatever their case or spacing. Any may be left out."}
    sale = dict(item)
    if served:
        spec, example = served.live.model.spec, served.card.example
        fields = {name: _field(column) for name, column in spec.readable.items()}
        outcome: Schema = {name: {"type": _CELL} for name in (spec.sale_id or "sale_id", "prediction_id")}
        outcome[spec.price] = {
            "type": ["number", "string", "null"],
            "description": "What it sold for; a new sale needs it",
        }
        item["properties"], sale["properties"] = fields, fields | outcome
        if example:
            [answer] = quote(served.live, [served.reader.read(example)]).answers
            item["examples"], sale["examples"] = [example], [example | {spec.price: round(answer["q50"], 2) or 0.01}]
    return {"Item": item, "Sale": sale, "Items": _list("items", "Item", item), "Sales": _list("sales", "Sale", sale)}


def _list(name: str, kind: str, entry: Schema) -> Schema:
    entries = {"type": "array", "items": _reference(kind), "minItems": 1, "maxItems": limits.BATCH_ITEMS}
    schema = {"type": "object", "properties": {name: entries}, "required": [name], "additionalProperties": False}
    return schema | ({"examples": [{name: entry["examples"]}]} if "examples" in entry else {})


def _field(column: Column) -> Schema:
    if column.type == "vector":
        numbers = {"items": {"type": "number"}, "minItems": column.size, "maxItems": column.size}
        return {"type": ["array", "string", "null"], **numbers}
    if column is QUERY_COLUMN:
        return {
            "type": _CELL,
            "maxLength": LONGEST_QUERY,
            "description": "The item in one line; it fills the fields left out",
        }
    kinds = {
        "number": f"A number{f', in {column.unit}' if column.unit else ''}",
        "date": "A date, as in 2026-11-03",
        "grade": f"From worst to best: {', '.join(column.levels)}",
        "category": "A label",
    }
    return {"type": _CELL, "description": kinds.get(column.type, "Free text")}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
