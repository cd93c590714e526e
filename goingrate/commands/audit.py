"""Which features earn their place: the audit, and the comparison of variants of a spec."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from features.errors import BadInput
from goingrate.output import SCORES, AsJson, emit, figures, progress_bar, say, table

if TYPE_CHECKING:
    from audit.ablation import Ablation, Variant
    from audit.report import Audit
    from audit.suggestions import Suggestion

Seed = Annotated[int, typer.Option(min=0, max=2**30, help="The same sales and seed give the same report.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the refits on.")]
FIGURES = SCORES | {"mse": ("MSE", ",.0f"), "r2": ("R²", ".3f")}


def audit(
    suggest: Annotated[bool, typer.Option("--suggest", help="Also write a proposed spec beside yours.")] = False,
    html: Annotated[Path, typer.Option(dir_okay=False, help="The report with plots.")] = Path("goingrate-audit.html"),
    seed: Seed = 0,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Judge every feature and column on held-out sales: keep, drop or suspect."""
    from audit import page, report, suggestions
    from goingrate.settings import Settings
    from ingest.spec_file import spec_to_learn_by, write_spec
    from training.copies import sales_to_learn_from

    if html.suffix.lower() not in (".html", ".htm") or not html.parent.is_dir():
        raise BadInput(f"--html {html} must end in .html, and be in a folder that exists.")
    settings, suggestion = Settings(), None
    proposed = settings.spec.with_name(f"{settings.spec.stem}.suggested.toml")
    with settings.database() as database:
        spec = spec_to_learn_by(settings.spec, database)
        sales = sales_to_learn_from(database, spec)
    with progress_bar() as advance:
        found = report.audit(spec, sales, seed, cluster, advance)
        page.write_page(found, html)
        if suggest:
            proposal, suggestion = suggestions.suggest(spec, sales, seed, cluster, advance)
            write_spec(proposal, proposed, f"Proposed by goingrate audit --suggest.\n{suggestion.sentence}")

    def show(_: object) -> None:
        _show_audit(found)
        if suggestion:
            _show_suggestion(suggestion)
            say(f"To adopt it, copy {proposed} over {settings.spec} and run: goingrate train")
        say(f"\nEvery measure, with plots: {html}")

    offered = suggestion and asdict(suggestion) | {"file": str(proposed)}
    emit(asdict(found) | {"html": str(html), "suggestion": offered}, as_json, show)


def ablate(
    drop: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Try without this feature.")] = None,
    drop_column: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Try without any use of it.")] = None,
    add: Annotated[
        list[str] | None, typer.Option(metavar="LINE", help="Try with this line among the features.")
    ] = None,
    encode: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=ENCODING", help="Try native, ordinal, one_hot or target.")
    ] = None,
    other: Annotated[list[Path] | None, typer.Option("--spec", metavar="FILE", help="Try another spec.")] = None,
    seeds: Annotated[int, typer.Option(min=4, max=100, help="Refits of each variant.")] = 4,
    seed: Seed = 0,
    cluster: Cluster = None,
    as_json: AsJson = False,
) -> None:
    """Refit a variant of the spec for each option given. By default, each family of features is left out."""
    from audit import ablation
    from audit import variants as edit
    from audit.report import families
    from goingrate.settings import Settings
    from ingest.same_market import require_recorded_columns
    from ingest.spec_file import read_spec, spec_to_learn_by
    from store.sales import load_sales, revision

    settings = Settings()
    with settings.database() as database, progress_bar() as advance:
        spec, variants = spec_to_learn_by(settings.spec, database), {}
        for name in drop or ():
            variants[f"without {name}"] = edit.without_features(spec, [edit.known_as(name, spec.features, "feature")])
        for name in drop_column or ():
            column = edit.known_as(name, spec.inputs, "feature that reads the column")
            variants[f"without column {name}"] = edit.without_columns(spec, [column])
        for line in add or ():
            variants[f"with {line}"] = edit.with_written(spec, line)
        for choice in encode or ():
            name, _, encoding = choice.rpartition("=")
            if not name:
                raise BadInput(f"--encode takes a column and an encoding, as in --encode {choice}=target")
            variants[f"{name} as {encoding}"] = edit.with_encoding(
                spec, edit.known_as(name, spec.fields, "column"), encoding
            )
        variants |= {str(path): read_spec(path) for path in other or ()}
        for variant in variants.values() if other else ():
            require_recorded_columns(variant, database)
        variants = variants or {
            f"without {name}": edit.without_features(spec, own) for name, own in families(spec).items()
        }
        load = partial(load_sales, database, revision=revision(database))
        compared = ablation.ablate(spec, variants, load, seed, seeds, cluster, advance)
    emit(compared, as_json, lambda _: _show_ablation(compared, *("mae", "mse", "r2", "within_10") * bool(encode)))


def _show_audit(found: "Audit") -> None:
    say(f"{found.sales:,} sales, of which {found.judged:,} were judged while held out.")
    say("Held-out is the rise in pinball loss when it is shuffled. Gain is what the trees won with it in training.\n")
    for heading, findings in (("Column", found.columns), ("Feature", found.features)):
        rows = [
            [f.name, f.verdict, f"{f.held_out:z.4f} ± {f.held_out_spread:.4f}", f"{f.mean_gain:.1%}", f.reason]
            for f in findings
        ]
        table([heading, "Verdict", "Held-out", "Gain", "Why"], rows, right=(2, 3))
        say()
    for heading, names in (("No gain at all", found.zero_gain), ("Read by no feature, so not judged", found.unread)):
        if names:
            say(f"{heading}: {', '.join(names)}.\n")
    shown = ("pinball", "coverage", "mae", "mape")
    rungs = [["+ " * bool(rung.features) + rung.name, *figures(rung, *shown)] for rung in found.ladder]
    table(["Ladder", *(FIGURES[key][0] for key in shown)], rungs, right=range(1, 5))
    say(f"\n{found.floor_sentence}")


def _show_suggestion(suggestion: "Suggestion") -> None:
    say(f"\nProposal: {len(suggestion.added)} of {suggestion.candidates} candidates survived.")
    changes = {
        "Added": suggestion.added,
        "Features pruned": suggestion.pruned_features,
        "Columns pruned": suggestion.pruned_columns,
    }
    for heading, names in changes.items():
        say(f"{heading}: {', '.join(names) or 'none'}.")
    _show_ablation(suggestion.judgement)
    say(f"\n{suggestion.sentence}")


def _show_ablation(compared: "Ablation", *more: str) -> None:
    shown = ("pinball", "mape", "coverage", *more)

    def row(variant: "Variant") -> list[str]:
        cells = [
            " ± ".join(format(each[key], FIGURES[key][1]) for each in (variant.mean, variant.spread)) for key in shown
        ]
        if change := variant.change:
            cells += [f"{change.mean:+.4f} ({change.low:+.4f} to {change.high:+.4f})", change.verdict]
        return [variant.name, *cells]

    say(f"Mean ± standard deviation over {compared.seeds} seeds, on the same {compared.held_out:,} held-out sales:\n")
    headings = ["", *(FIGURES[key][0] for key in shown), "Change in pinball (95%)", "Verdict"]
    table(headings, map(row, [compared.current, *compared.variants]), right=range(1, len(shown) + 2))
