"""plotly.js and the look that the web page and the audit report share."""

import html
from importlib.metadata import distribution
from pathlib import Path

COLOURS = {
    "ink": "#1c2a30",
    "muted": "#5a6a70",
    "grid": "#e6e9e7",
    "main": "#14675f",
    "tint": "#d5e9e4",
    "plain": "#aab5b8",  # whatever the main series is compared with
    "against": "#b4561b",
}
_AXIS = {"gridcolor": COLOURS["grid"], "zerolinecolor": COLOURS["plain"], "automargin": True, "fixedrange": True}

# Goes in a figure's `layout.template`, so the figure's own settings win.
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": COLOURS["muted"]},
        "colorway": [COLOURS["main"], COLOURS["against"], COLOURS["plain"]],
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "hoverlabel": {"bgcolor": COLOURS["ink"], "bordercolor": COLOURS["ink"], "font": {"color": "#fff"}},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "dragmode": False,  # a finger on a chart scrolls the page
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}
CONFIG = {"displayModeBar": False, "responsive": True, "typesetMath": False}


def plotly_js() -> Path:
    """The bundle inside the `plotly` package, found without importing it."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def as_text(label: str) -> str:
    """plotly.js reads tags and links in every label. It knows `&lt;` and `&amp;`, but not `&quot;`."""
    return html.escape(label, quote=False)
