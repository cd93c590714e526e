"""The replay of history."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from goingrate.commands.audit import Cluster, Seed
from goingrate.output import HOW_TO_READ_SCORES, SCORES, AsJson, emit, figures, progress_bar, say, scores_table, table

if TYPE_CHECKING:
    from audit.backtest import Backtest

METHODS = {
    "rolling": "Replayed {sales:,} sales. Each period was priced by a model trained before it began.\n"
    "Live follows the market from the sales of earlier days; frozen is the same model told of none.",
    "folds": "These sales have no dates to replay, or too few, so this is a cross-validation: each of the {sales:,}\n"
    "was priced by a model of the other folds. It cannot show how the ranges hold as the market moves.",
}


def backtest(
    refits: Annotated[int, typer.Option(min=1, max=100, help="Periods or folds, each with a model of its own.")] = 5,
    since: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="The first day to replay; by default, that of the middle sale."),
    ] = None,
    seed: Seed = 0,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Replay history: what would have been quoted, against what it sold for. Stores nothing."""
    from audit.backtest import backtest
    from features.items import SECONDS_A_DAY
    from goingrate.settings import Settings
    from ingest.spec_file import spec_to_learn_by
    from training.copies import sales_to_learn_from

    settings = Settings()
    with settings.database() as database:
        spec = spec_to_learn_by(settings.spec, database)
        sales = sales_to_learn_from(database, spec)
    first_day = since.replace(tzinfo=UTC).timestamp() / SECONDS_A_DAY if since else None
    with progress_bar() as advance:
        advance("Refitting", 0)
        report = backtest(spec, sales, refits, first_day, seed, cluster, advance)
    emit(report, as_json, _show)


def _show(report: "Backtest") -> None:
    is_rolling = report.method == "rolling"
    own = "live" if is_rolling else "model"
    say(METHODS[report.method].format(sales=report.model.sales) + "\n")
    scores_table({own: report.model} | report.baselines)

    # Beside each segment stands only the last baseline, the best informed, so that the table fits a terminal.
    beside = [("frozen", "pinball"), ("frozen", "coverage")] * is_rolling + [(list(report.baselines)[-1], "pinball")]
    columns = [(own, "pinball"), (own, "coverage"), (own, "median_error"), *beside]
    headings = [f"{name.capitalize()}\n{SCORES[key][0].lower()}".replace(" ", "\n") for name, key in columns]
    for title, segments in (
        ("Period" if is_rolling else "Fold", report.by_round),
        (report.group_column or "", report.by_group),
        ("Quoted q50", report.by_band),
    ):
        rows = [
            [part.name, f"{part.sales:,}", *(figures(part.baselines.get(name, part), key)[0] for name, key in columns)]
            for part in segments
        ]
        if rows:
            say()
            table([title, "Sales", *headings], rows, right=range(1, len(columns) + 2))
    say(HOW_TO_READ_SCORES)
