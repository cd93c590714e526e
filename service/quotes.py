"""What a caller is told about each item."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from features.items import Items, Value
from pricing.cautions import told
from pricing.comparables import find_comparables
from pricing.evidence import evidence
from pricing.explanation import explain
from pricing.predictor import Priced, predict
from service import limits
from service.answers import Prediction
from service.live import Live

Row = list[Value]


class Details(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    comparables: int = Field(0, ge=0, le=limits.COMPARABLES, description="How many similar past sales to list")
    explain: bool = Field(False, description="Whether to give each column's effect on q50")

    @property
    def wanted(self) -> bool:
        return self.explain or self.comparables > 0


PLAIN, EVERY_DETAIL = Details(comparables=0, explain=False), Details(comparables=1, explain=True)


class Quotes(NamedTuple):
    answers: list[Prediction]
    priced: Priced  # for the prediction log


def quote(live: Live, rows: list[Row], details: Details = PLAIN) -> Quotes:
    model, market = live.model, live.market
    items = Items.from_rows(model.spec.readable, rows)
    priced = predict(model, items, market)
    parts = zip(priced.ranges.tolist(), evidence(model, priced), *told(model, priced), strict=True)
    answers: list[Prediction] = [
        {
            "q10": q10,
            "q50": q50,
            "q90": q90,
            "prediction_id": "",  # given once it is logged
            "model_version": live.version,
            "matched": matched,
            "evidence": grounds,
            "cautions": cautions,
            "warnings": warnings,
        }
        for (q10, q50, q90), grounds, matched, cautions, warnings in parts
    ]
    if details.comparables:
        for answer, sales in zip(
            answers, find_comparables(model.comparables, priced, details.comparables), strict=True
        ):
            answer["comparables"] = sales
    if details.explain:
        for answer, explanation in zip(answers, explain(model, market, items), strict=True):
            answer["explanation"] = explanation
    return Quotes(answers, priced)
