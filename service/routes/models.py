"""The live model, its features and the other versions."""

from datetime import UTC, datetime

from fastapi import APIRouter, Request

from features.items import SECONDS_A_DAY, today
from features.spec import Spec
from service.answers import Features, ItemField, LiveModel, Promoted, Versions
from service.worker import worker_of
from store import registry

router = APIRouter(prefix="/v1", tags=["Models"])


@router.get("/features", summary="Each feature, in plain English")
def features(request: Request) -> Features:
    live = worker_of(request).serving.require().live
    spec, shares = live.model.spec, live.model.card.importance
    return {
        "model_version": live.version,
        "features": [
            {
                "name": name,
                "kind": feature.kind,
                "about": feature.sentence,
                "columns": list(spec.columns_of(name)),
                "importance": shares.get(name, 0.0),
            }
            for name, feature in spec.features.items()
        ],
    }


@router.get("/model", summary="The live model: its fields, scores, age and market")
def live_model(request: Request) -> LiveModel:
    served = worker_of(request).serving.require()
    live = served.live
    spec, created_at = live.model.spec, served.created_at
    return {
        "version": live.version,
        "created_at": created_at,
        "age_days": round((datetime.now(UTC) - datetime.fromisoformat(created_at)).total_seconds() / SECONDS_A_DAY, 2),
        "price": spec.price,
        "date": spec.date,
        "currency": spec.currency,
        "fields": _fields(spec),
        "card": served.card,
        "market": {
            "sales": len(live.market.sales),
            "days_since_last_sale": max(int(today() - live.market.last_day // 1), 0),
            "history": live.market.history,
        },
    }


@router.get("/models", summary="Every version, oldest first")
def versions(request: Request) -> Versions:
    return {"models": registry.list_models(worker_of(request).database)}


@router.post("/models/{version}/promote", summary="Make a version the live one")
def promote(request: Request, version: int) -> Promoted:
    registry.promote(worker_of(request).database, version)
    worker_of(request).serving.refresh()  # the other workers follow at their next poll
    return {"version": version, "live": True}


def _fields(spec: Spec) -> list[ItemField]:
    return [
        {
            "name": name,
            "type": column.type,
            "unit": column.unit,
            "levels": list(column.levels),
            "within": column.within,
            "used": name in spec.inputs or name == spec.date,
        }
        for name, column in spec.fields.items()
    ]
