"""The shapes of the answers, as /openapi.json shows them."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from pricing.cautions import Caution
from pricing.comparables import Comparable
from pricing.evidence import Evidence
from pricing.explanation import Explanation
from pricing.market import DailyAdjustment
from pricing.suggestions import Suggestion
from pricing.version import Card
from store.registry import Entry


class Prediction(TypedDict):
    """One sale in ten goes below q10, half below q50 and one in ten above q90."""

    q10: float
    q50: float
    q90: float
    prediction_id: str
    model_version: int
    matched: dict[str, Any]  # each field that was respelled or filled in, with the value used
    evidence: Evidence
    cautions: list[Caution]
    warnings: list[str]
    comparables: NotRequired[list[Comparable]]
    explanation: NotRequired[Explanation]


class Predictions(TypedDict):
    predictions: list[Prediction]


class Suggestions(TypedDict):
    values: list[Suggestion]


class Withdrawn(TypedDict):
    sale_id: str
    withdrawn: bool


class FeatureEntry(TypedDict):
    name: str
    kind: str
    about: str
    columns: list[str]
    importance: float


class Features(TypedDict):
    model_version: int
    features: list[FeatureEntry]


class ItemField(TypedDict):
    name: str
    type: str
    unit: str | None
    levels: list[str]
    within: str | None
    used: bool


class MarketSince(TypedDict):
    """The sales recorded since training; `history` has the adjustment on each day with any."""

    sales: int
    days_since_last_sale: int
    history: list[DailyAdjustment]


class LiveModel(TypedDict):
    version: int
    created_at: str
    age_days: float
    price: str
    date: str | None
    currency: str | None
    fields: list[ItemField]
    card: Card
    market: MarketSince


class Versions(TypedDict):
    models: list[Entry]


class Promoted(TypedDict):
    version: int
    live: bool


class Health(TypedDict):
    status: str
