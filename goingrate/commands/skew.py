"""The skew check, for a person or for cron."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import BadInput
from goingrate.output import ANSWER_IS_NO, AsJson, emit, note, say, table

if TYPE_CHECKING:
    from monitoring.report import Report


def skew(
    file: Annotated[Path | None, typer.Argument(help="Items to check, in place of the logged traffic.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="The newest items priced; 1,000 by default.")] = None,
    since: Annotated[datetime | None, typer.Option(help="Items priced and sales made from then on, in UTC.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare traffic with the training sales, and reported sales with their ranges. Exits 3 on drift or skew."""
    from goingrate.settings import Settings
    from monitoring.logged_report import logged_report
    from monitoring.report import items_report
    from service.live import current
    from store.registry import Loaded

    if file and (last or since):
        raise BadInput("--last and --since choose among logged items. Give them or a file, not both.")
    with Settings().database() as database:
        live = current(database)
        if live is None:
            raise BadInput("There is no model to check against. Make one with: goingrate train")
        if file:
            from ingest.item_file import read_items

            report = items_report(live.model, live.version, read_items(file, live.model.spec, note))
        else:
            report = logged_report(database, Loaded(live.version, live.model), live.market, last, since)
    emit(report, as_json, _show)
    if report.status in ("drift", "skew"):
        raise typer.Exit(ANSWER_IS_NO)


def _show(report: "Report") -> None:
    replay, outcomes = report.replay, report.outcomes
    say(f"Status: {report.status.replace('_', ' ')} (items: {report.rows:,}, version {report.model_version})\n")
    if replay.checked:
        say(f"Serving: {replay.mismatched:,} of {replay.checked:,} items differ when recomputed.")
    if outcomes.sales:
        say(f"Outcomes ({outcomes.status.replace('_', ' ')}): {outcomes.reason}.")
    if report.dropped:
        say(f"The log could not keep {report.dropped:,} more items.")
    by_role = {"column": report.columns, "feature": report.features, "prediction": report.predictions}
    findings = [(role, finding) for role, own in by_role.items() for finding in own]
    if any(finding.status == "not_enough_data" for _, finding in findings):
        say("Traffic: too few items to compare with the training sales.")
    else:
        steady = sum(finding.status == "ok" for finding in report.columns)
        say(f"Traffic: {steady} of {len(report.columns)} columns are as in training.")
    if notable := [(role, finding) for role, finding in findings if finding.status in ("skew", "drift", "moved")]:
        say()
        rows = [[finding.status, role, f"{finding.psi:.2f}", finding.reason] for role, finding in notable]
        table(["Status", "Of", "PSI", "What changed"], rows, right=[2])
