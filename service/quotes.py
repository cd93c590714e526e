"""What a caller is told about each item."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from features.items import Items, Value
from pricing.comparables import comparables
from pricing.evidence import evidence, warnings
from pricing.explanation import explain
from pricing.predictor import Ranges, predict
from service import limits
from service.live import Live

Answer = dict[str, Any]
Row = list[Value]


class Details(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    comparables: int = Field(0, ge=0, le=limits.COMPARABLES, description="How many similar past sales to list")
    explain: bool = Field(False, description="Whether to give each column's effect on q50")

    @property
    def wanted(self) -> bool:
        return self.explain or self.comparables > 0


def quote(live: Live, rows: list[Row], details: Details) -> tuple[Ranges, list[Answer]]:
    model, market = live.model, live.market
    items = Items.from_rows(model.spec.fields, rows)
    ranges = predict(model, items, market)
    parts = zip(ranges.prices.tolist(), evidence(model, items, ranges), warnings(model, items, ranges), strict=True)
    answers: list[Answer] = [
        {
            "q10": q10,
            "q50": q50,
            "q90": q90,
            "prediction_id": None,  # given once it is logged
            "model_version": live.version,
            "evidence": grounds,
            "warnings": cautions,
        }
        for (q10, q50, q90), grounds, cautions in parts
    ]
    if details.comparables:
        for answer, sales in zip(answers, comparables(model, market, items, details.comparables), strict=True):
            answer["comparables"] = sales
    if details.explain:
        for answer, explanation in zip(answers, explain(model, market, items), strict=True):
            answer["explanation"] = explanation
    return ranges, answers
