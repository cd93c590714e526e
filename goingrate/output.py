"""Results go to stdout, progress and warnings to stderr. The user's text is never markup or a terminal command."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from pricing.scores import Scores

Report = TypeVar("Report")
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

FAILED, BAD_INPUT, ANSWER_IS_NO = 1, 2, 3  # exit codes
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


# The heading and the format of each score.
SCORES = {
    "pinball": ("Pinball", ".4f"),
    "coverage": ("Coverage", ".1%"),
    "width": ("Width", ".0%"),
    "mae": ("MAE", ",.2f"),
    "mape": ("MAPE", ".1%"),
    "median_error": ("Median error", ".1%"),
    "within_10": ("Within 10%", ".1%"),
}
HOW_TO_READ_SCORES = "\nPinball is the loss of the whole range: lower is better. Coverage should be near 80%."


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def emit(report: Report, as_json: bool, render: Callable[[Report], object]) -> None:
    """Print a report as JSON, or let `render` print it with `say` and `table`."""
    if as_json:
        print(json.dumps(report, indent=2, default=asdict))
    else:
        render(report)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()) -> None:
    """`right` lists the positions of the columns that hold figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid, figures = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True), set(right)
    for position, heading in enumerate(headings):
        grid.add_column(Text(printable(heading)), justify="right" if position in figures else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(grid)  # a pipe gets one line a row


def figures(scores: "Scores", *names: str) -> list[str]:
    return [format(getattr(scores, name), SCORES[name][1]) for name in names]


def scores_table(rivals: Mapping[str, "Scores"]) -> None:
    rows = [[name.capitalize(), *figures(scores, *SCORES)] for name, scores in rivals.items()]
    table(["", *(heading for heading, _ in SCORES.values())], rows, right=range(1, len(SCORES) + 1))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields `advance(step, share done)`. The bar shows on a terminal only."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, share: bar.update(task, description=printable(step), completed=share)


def show_spec_changes(changes: Sequence[str]) -> None:
    if changes:
        say("The spec has changed:")
        for change in changes:
            say(f"  {change}")
