"""Training, and choosing the version that is served."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from goingrate.output import ANSWER_IS_NO, AsJson, emit, progress_bar, say, table

SCORES = {
    "pinball": ("Pinball", ".4f"),
    "coverage": ("Coverage", ".1%"),
    "width": ("Width", ".0%"),
    "mae": ("MAE", ",.2f"),
    "mape": ("MAPE", ".1%"),
    "median_error": ("Median error", ".1%"),
    "within_10": ("Within 10%", ".1%"),
}


def train(
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="The same sales and seed give the same model.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Promote even though a rollback holds.")] = False,
    as_json: AsJson = False,
) -> None:
    """Learn from the stored sales, and promote the model if it is sound. Exits 3 if it is not promoted."""
    from goingrate.settings import Settings
    from ingest.spec_file import current_spec
    from training import job

    settings = Settings()
    with settings.database() as database, progress_bar() as advance:
        trained = job.train(database, current_spec(settings.spec, database), seed, resume, advance)
    emit(asdict(trained), as_json, show_training)
    if not trained.promoted:
        raise typer.Exit(ANSWER_IS_NO)


def models(as_json: AsJson = False) -> None:
    """List the stored versions."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        report = {"models": registry.list_models(database), "held": registry.standing(database).held}
    emit(report, as_json, _show_models)


def promote(version: Annotated[int, typer.Argument(help="From `goingrate models`.")], as_json: AsJson = False) -> None:
    """Serve this version. An older one than the live one holds, as a rollback does."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        registry.promote(database, version)
        emit({"live_version": version, "held": registry.standing(database).held}, as_json, _show_live)


def rollback(as_json: AsJson = False) -> None:
    """Serve the version that was live before, and keep training from replacing it."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        emit({"live_version": registry.rollback(database), "held": True}, as_json, _show_live)


def show_training(report: dict[str, Any]) -> None:
    card, version = report["card"], report["version"]
    scores = card["scores"]
    which = "the newest" if scores["held_out"] == "newest" else "a random"
    say(f"Learned from {card['sales']:,} sales. Scores on {which} {scores['model']['sales']:,}, while held out:\n")
    rivals = {f"Version {version}": scores["model"]} | {
        name.replace("_", " ").capitalize(): figures for name, figures in scores["baselines"].items()
    }
    rows = [[name, *_figures(figures, *SCORES)] for name, figures in rivals.items()]
    table(["", *(heading for heading, _ in SCORES.values())], rows, right=range(1, len(SCORES) + 1))
    say("\nPinball is the loss of the whole range: lower is better. Coverage should be near 80%.")
    if report["promoted"]:
        say(f"Version {version} is live. {report['verdict']}")
    else:
        say(f"Version {version} is stored but not promoted; version {report['live_version']} stays live.")
        say(report["verdict"])
        say(f"To serve it all the same: goingrate promote {version}")


def _figures(scores: dict[str, Any], *names: str) -> list[str]:
    return [format(scores[name], SCORES[name][1]) for name in names]


def _show_models(report: dict[str, Any]) -> None:
    if not report["models"]:
        return say("There is no model yet. Make one with: goingrate train")
    rows = [
        [
            f"{'live ' if model['live'] else ''}{model['version']}",
            model["created_at"][:16].replace("T", " "),
            f"{model['card']['sales']:,}",
            *_figures(model["card"]["scores"]["model"], "pinball", "coverage"),
            model["verdict"],
        ]
        for model in report["models"]
    ]
    table(["Version", "Trained (UTC)", "Sales", "Pinball", "Coverage", "Verdict"], rows, right=(0, 2, 3, 4))
    return _show_hold(report)


def _show_live(report: dict[str, Any]) -> None:
    say(f"Version {report['live_version']} is live.")
    _show_hold(report)


def _show_hold(report: dict[str, Any]) -> None:
    if report["held"]:
        say("Training will not replace the live version until you promote a newer one or run: goingrate train --resume")
