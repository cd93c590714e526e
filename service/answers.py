"""The shapes of the answers, as /openapi.json shows them."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11


class Adjustment(TypedDict):
    """What the sales since training did to the range: 0.03 is 3% on q50, and a width of 1.1 is 10% wider."""

    adjustment: float
    width: float
    sales: int


class Evidence(TypedDict):
    """The finest group with sales that the item belongs to; an empty group is the whole market."""

    group: dict[str, Any]
    sales: int
    last_sale: str | None
    market: Adjustment


class Comparable(TypedDict):
    price: float
    sold_at: str | None
    item: dict[str, Any]


class Effect(TypedDict):
    column: str
    factor: float


class Explanation(TypedDict):
    """`base` times every factor times `market` is q50."""

    base: float
    effects: list[Effect]
    market: float


class Prediction(TypedDict):
    """One sale in ten goes below q10, half below q50 and one in ten above q90."""

    q10: float
    q50: float
    q90: float
    prediction_id: str
    model_version: int
    evidence: Evidence
    warnings: list[str]
    comparables: NotRequired[list[Comparable]]
    explanation: NotRequired[Explanation]


class Predictions(TypedDict):
    predictions: list[Prediction]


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
    history: list[dict[str, Any]]


class LiveModel(TypedDict):
    """The card holds the data's range, the scores beside the baselines, an example and suggestions."""

    version: int
    created_at: str
    age_days: float
    price: str
    date: str | None
    currency: str | None
    fields: list[ItemField]
    card: dict[str, Any]
    market: MarketSince


class Version(TypedDict):
    version: int
    live: bool
    created_at: str
    verdict: str
    card: dict[str, Any]


class Versions(TypedDict):
    models: list[Version]


class Promoted(TypedDict):
    version: int
    live: bool


class Health(TypedDict):
    status: str
