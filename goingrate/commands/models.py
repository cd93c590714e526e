"""Training, and choosing the version that is served."""

from typing import TYPE_CHECKING, Annotated

import typer

from goingrate.output import (
    ANSWER_IS_NO,
    HOW_TO_READ_SCORES,
    AsJson,
    emit,
    figures,
    progress_bar,
    say,
    scores_table,
    show_spec_changes,
    table,
    warn,
)

if TYPE_CHECKING:
    from features.spec import Spec
    from store.registry import Entry
    from training.job import Trained
    from training.moves import Moves


def train(
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="The same sales and seed give the same full fit.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Promote even though a rollback holds.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Fit everything anew, however few sales are new.")] = False,
    as_json: AsJson = False,
) -> None:
    """Learn from the stored sales, and promote the model if it is sound. Exits 3 if it is not promoted."""
    from goingrate.settings import Settings
    from ingest.spec_file import amend_spec, spec_to_learn_by
    from training import job

    def keep_spec(followed: "Spec") -> None:
        try:
            amend_spec(settings.spec, spec, followed)
        except FileNotFoundError:  # the database has it
            pass
        except OSError as error:
            warn(
                f"{settings.spec} could not be brought up to date ({error.strerror}), so each training infers it anew."
            )

    settings = Settings()
    with settings.database() as database, progress_bar() as advance:
        spec = spec_to_learn_by(settings.spec, database)
        trained = job.train(database, spec, seed, resume, advance, keep_spec, full)
    emit(trained, as_json, show_training)
    if not trained.promoted:
        raise typer.Exit(ANSWER_IS_NO)


def models(as_json: AsJson = False) -> None:
    """List the stored versions."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        entries, held = registry.list_models(database), registry.standing(database).held
    emit({"models": entries, "held": held}, as_json, lambda _: _show_models(entries, held))


def promote(version: Annotated[int, typer.Argument(help="From `goingrate models`.")], as_json: AsJson = False) -> None:
    """Serve this version. An older one than the live one holds, as a rollback does."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        registry.promote(database, version)
        _emit_live(version, registry.standing(database).held, as_json)


def rollback(as_json: AsJson = False) -> None:
    """Serve the version that was live before, and keep training from replacing it."""
    from goingrate.settings import Settings
    from store import registry

    with Settings().database() as database:
        _emit_live(registry.rollback(database), True, as_json)


def show_training(trained: "Trained") -> None:
    card, version, scores = trained.card, trained.version, trained.card.scores
    which = "the newest" if scores.held_out == "newest" else "a random"
    show_spec_changes(trained.spec_changes)
    if trained.copies:
        say(f"{trained.copies:,} stored rows repeat another sale, and count once.")
    if trained.refreshed:
        say(f"Refreshed with {card.sales:,} sales. So few are new that the trees of the last full fit are kept.")
        say(f"That fit's scores, on {which} {scores.model.sales:,} of its sales, while held out:\n")
    else:
        say(f"Learned from {card.sales:,} sales. Scores on {which} {scores.model.sales:,}, while held out:\n")
    scores_table({f"Version {version}": scores.model} | scores.baselines)
    say(HOW_TO_READ_SCORES)
    if trained.baseline_share:
        say(f"By itself the model lost to the median, so that now makes {trained.baseline_share:.0%} of each range.")
    if trained.moves:
        _show_moves(trained.moves)
    if trained.promoted:
        say(f"Version {version} is live. {trained.verdict}")
    else:
        live = f"version {trained.live_version} stays" if trained.live_version else "none is"
        say(f"Version {version} is stored but not promoted; {live} live.")
        say(trained.verdict)
        say(f"To serve it all the same: goingrate promote {version}")


def _show_moves(moves: "Moves") -> None:
    say(
        f"Beside version {moves.since_version}, it moves the price of the {moves.items:,} newest items by "
        f"{moves.median:.1%} at the median, and one in twenty by {moves.one_in_twenty:.1%} or more."
    )
    if moves.groups:
        say(f"Furthest by {moves.group_column}: {', '.join(f'{each.name} {each.move:+.1%}' for each in moves.groups)}.")


def _show_models(entries: list["Entry"], held: bool) -> None:
    if not entries:
        return say("There is no model yet. Make one with: goingrate train")
    rows = [
        [
            f"{'live ' if entry.live else ''}{entry.version}",
            entry.created_at[:16].replace("T", " "),
            f"{entry.card.sales:,}",
            *figures(entry.card.scores.model, "pinball", "coverage"),
            entry.verdict,
        ]
        for entry in entries
    ]
    table(["Version", "Trained (UTC)", "Sales", "Pinball", "Coverage", "Verdict"], rows, right=(0, 2, 3, 4))
    return _show_hold(held)


def _emit_live(version: int, held: bool, as_json: bool) -> None:
    def show(_: object) -> None:
        say(f"Version {version} is live.")
        _show_hold(held)

    emit({"live_version": version, "held": held}, as_json, show)


def _show_hold(held: bool) -> None:
    if held:
        say("Training will not replace the live version until you promote a newer one or run: goingrate train --resume")
