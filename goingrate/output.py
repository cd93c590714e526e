"""Results go to stdout, progress and warnings to stderr. The user's text is never markup or a terminal command."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import typer

Report = TypeVar("Report")
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

FAILED, BAD_INPUT, ANSWER_IS_NO = 1, 2, 3  # exit codes
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def emit(report: Report, as_json: bool, render: Callable[[Report], object]) -> None:
    """Print a report as JSON, or let `render` print it with `say` and `table`."""
    if as_json:
        print(json.dumps(report, indent=2))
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
