"""The service's answers. They are plain dicts, so a newer service may add fields."""

from typing import Any, Literal, NotRequired, TypedDict


class Prediction(TypedDict):
    q10: float
    q50: float
    q90: float
    prediction_id: str
    model_version: int
    matched: dict[str, Any]
    evidence: dict[str, Any]
    cautions: list[dict[str, Any]]
    warnings: list[str]
    comparables: NotRequired[list[dict[str, Any]]]
    explanation: NotRequired[dict[str, Any]]


class Recorded(TypedDict):
    import_id: int
    added: int
    unchanged: int
    corrected: int
    withdrawn: int
    refunded: int


class SkewReport(TypedDict):
    status: Literal["ok", "drift", "skew", "not_enough_data"]
    rows: int
    model_version: int
    columns: list[dict[str, Any]]
    features: list[dict[str, Any]]
    predictions: list[dict[str, Any]]
    replay: dict[str, Any]
    outcomes: dict[str, Any]
