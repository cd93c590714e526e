"""The audit as one HTML file that needs no network."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from audit.report import Audit
from audit.verdicts import Assessment
from ingest.files.writing import replacing
from monitoring.charts import COLOURS, CONFIG, TEMPLATE, as_text, plotly_js

Figure = dict[str, Any]
VERDICTS = {"keep": COLOURS["main"], "suspect": COLOURS["against"], "drop": COLOURS["plain"]}
MOST_BARS = 20
MEASURES = {"held_out": "Rise in held-out loss", "gain": "Share of gain", "shap": "SHAP", "univariate": "R² alone"}


def write_page(audit: Audit, path: Path) -> None:
    figures = {"ladder": _ladder(audit), "gain": _gain_against_held_out(audit.features)}
    for subject, found in (("columns", audit.columns), ("features", audit.features)):
        figures |= {
            f"{subject}-{key}": _against_nulls(found[:MOST_BARS], key, audit.shadows[subject][key]) for key in MEASURES
        }
    pages = Environment(loader=PackageLoader("audit", "."), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("page.html").render(
        audit=audit,
        figures=figures,
        measures=MEASURES,
        colours=COLOURS,
        config=CONFIG,
        template=TEMPLATE,
        plotly=plotly_js().read_text(encoding="utf-8"),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _ladder(audit: Audit) -> Figure:
    names = [as_text(f"+ {rung.name}" if rung.features else rung.name) for rung in audit.ladder]
    losses = [rung.pinball for rung in audit.ladder]
    bars = {"type": "bar", "orientation": "h", "y": names, "x": losses, "texttemplate": "%{x:.4f}", "hoverinfo": "skip"}
    return {"data": [bars], "layout": _rows(names, "Pinball loss on held-out sales", 38)}


def _gain_against_held_out(features: list[Assessment]) -> Figure:
    leading = sorted(features, key=lambda feature: -feature.mean_gain)[:3]
    data = [
        {
            "name": verdict,
            "mode": "markers+text",
            "x": [feature.mean_gain for feature in own],
            "y": [feature.held_out for feature in own],
            "hovertext": [as_text(feature.name) for feature in own],
            "text": [as_text(feature.name) if feature in leading else "" for feature in own],
            "textposition": "top center",
            "cliponaxis": False,
            "marker": {"size": 10, "color": colour},
        }
        for verdict, colour in VERDICTS.items()
        if (own := [feature for feature in features if feature.verdict == verdict])
    ]
    axes = {
        "xaxis": {"title": {"text": MEASURES["gain"]}, "tickformat": ".0%"},
        "yaxis": {"title": {"text": MEASURES["held_out"]}},
    }
    return {"data": data, "layout": axes | {"showlegend": True, "height": 380}}


def _against_nulls(found: list[Assessment], measure: str, shadow: float | None) -> Figure:
    names = [as_text(assessment.name) for assessment in found]
    band = {
        "name": "prices shuffled",
        "type": "bar",
        "orientation": "h",
        "y": names,
        "x": [assessment.shuffled[measure] for assessment in found],
        "marker": {"color": COLOURS["tint"]},
    }
    points = {
        "name": "as measured",
        "mode": "markers",
        "y": names,
        "x": [assessment.mean_gain if measure == "gain" else getattr(assessment, measure) for assessment in found],
        "error_x": {
            "array": [2 * assessment.held_out_spread for assessment in found],
            "visible": measure == "held_out",
        },
        "marker": {"size": 8, "color": [VERDICTS[assessment.verdict] for assessment in found]},
    }
    line = {"type": "line", "x0": shadow, "x1": shadow, "yref": "paper", "y0": 0, "y1": 1}
    shapes = [] if shadow is None else [line | {"line": {"dash": "dot", "width": 1.5, "color": COLOURS["ink"]}}]
    return {"data": [band, points], "layout": _rows(names, MEASURES[measure], 20) | {"shapes": shapes}}


def _rows(names: list[str], title: str, pitch: int) -> dict[str, Any]:
    return {
        "height": 70 + pitch * len(names),
        "xaxis": {"title": {"text": title}},
        "yaxis": {"type": "category", "autorange": "reversed", "dtick": 1, "ticksuffix": " "},
    }
