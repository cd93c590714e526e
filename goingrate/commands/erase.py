"""Removing sales for good."""

from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import BadInput
from goingrate.output import ANSWER_IS_NO, AsJson, emit, note, progress_bar, say, warn

if TYPE_CHECKING:
    from training.erasing import Erased, Erasure

SHOWN = 5  # sales


def erase(
    where: Annotated[list[str], typer.Option(metavar="COLUMN=VALUE", help="Repeat it to require several.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove sales from the database, its models, its log and the set-aside files. It cannot be undone."""
    from goingrate.settings import Settings
    from ingest.spec_file import current_spec
    from training.erasing import Erasure

    settings = Settings()
    with settings.database() as database:
        erasure = Erasure(database, current_spec(settings.spec, database), settings.spec, where)
        planned = erasure.summary()
        for name in erasure.ignored_columns:
            warn(f'The spec ignores "{name}", so sales are stored without it. Name them by their id or their values.')
        if planned.sales or planned.logged_items or planned.set_aside_rows:
            _show_plan(erasure, planned)
            if not (yes or _confirmed()):
                note("Nothing was erased.")
                raise typer.Exit(ANSWER_IS_NO)
        with progress_bar() as advance:
            erased = erasure.carry_out(advance)
    emit(erased, as_json, _show_erased)


def _confirmed() -> bool:
    try:
        return typer.confirm("Erase them for good?", err=True)
    except typer.Abort:
        raise BadInput(
            "Nothing was erased, for no answer was given. To erase without being asked, add --yes."
        ) from None


def _counts(erased: "Erased") -> str:
    counts = {"sale": erased.sales, "logged request": erased.logged_items, "set-aside row": erased.set_aside_rows}
    return ", ".join(f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items())


def _show_plan(erasure: "Erasure", planned: "Erased") -> None:
    from features.values.dates import iso_day

    note(f"This erases {_counts(planned)}.")
    for sale in list(erasure.found.latest.values())[:SHOWN]:
        parts = sale.sale_id, sale.day and iso_day(sale.day), f"{sale.price:,.10g}", sale.item[:100]
        note("  " + "  ".join(str(part) for part in parts if part))
    if planned.sales > SHOWN:
        note(f"  and {planned.sales - SHOWN:,} more")
    if planned.versions:
        again = " The live one is first trained again without them." * (planned.live_version in planned.versions)
        note(f"It deletes the versions that learned from them: {', '.join(map(str, planned.versions))}.{again}")


def _show_erased(erased: "Erased") -> None:
    if not (erased.sales or erased.logged_items or erased.set_aside_rows):
        return say("Nothing matches.")
    say(f"Erased {_counts(erased)}. Your backups and your own files still have them.")
    if erased.versions:
        left = (
            f"Version {erased.live_version} is live." if erased.live_version else "Too few sales are left for a model."
        )
        say(left)
    return None
