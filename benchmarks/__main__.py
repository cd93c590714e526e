"""python -m benchmarks [PART...]: prints Markdown tables."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import accuracy, load, matching, speed, steadiness
from benchmarks.bench import FEWEST_ROWS, Bench, heading
from benchmarks.environments import REQUIREMENTS

# They run in this order: a part that records sales comes after those that need the bare history.
ACCURACY: dict[str, Callable[[Bench], None]] = {
    "accuracy": accuracy.accuracy,
    "titles": matching.titles,
    "words": steadiness.words,
    "steadiness": steadiness.steadiness,
    "live": accuracy.live,
}
SPEED: dict[str, Callable[[Bench], None]] = {
    "train": accuracy.train,
    "refresh": steadiness.refresh,
    "start": speed.start,
    "skew": speed.skew,
    "text": matching.text,
    "suggest": matching.suggest,
    "serve": load.serve,
    "batch": speed.batch,
    "import": speed.importing,
    "growth": speed.growth,
    "export": speed.command("export", "-o", "sales.csv"),
    "backtest": speed.command("backtest"),
    "audit": speed.command("audit"),
    "requests": speed.requests,
}
PARTS, PEERS = ACCURACY | SPEED, [*REQUIREMENTS, "empty"]


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"By default all: {', '.join(PARTS)}.")] = None,
    markets: Annotated[
        Path | None, typer.Option(exists=True, help="A folder of markets, or one market. By default a synthetic one.")
    ] = None,
    peer: Annotated[list[str] | None, typer.Option(help=f"Repeatable. By default all: {', '.join(PEERS)}.")] = None,
    no_peers: Annotated[bool, typer.Option("--no-peers", help="Measure goingrate alone.")] = False,
    postgres: Annotated[str | None, typer.Option(metavar="URL", help="A server to make scratch databases on.")] = None,
    scale: Annotated[float, typer.Option(min=0.001, max=1, help="Shrinks the inputs, for a smoke run.")] = 1,
) -> None:
    """Measure the installed goingrate beside its peers."""
    for given, known in (parts, PARTS), (peer, PEERS):
        if unknown := set(given or ()) - set(known):
            raise typer.BadParameter(f"{', '.join(sorted(unknown))}: choose among {', '.join(known)}.")
    sources = sorted(file.parent for file in markets.resolve().rglob("history.csv.gz")) if markets else []
    if markets and not sources:
        raise typer.BadParameter(f"{markets} has no history.csv.gz in it or in its folders.")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        bench = Bench(sources, [] if no_peers else peer or PEERS, postgres, scale, Path(scratch), cleanup)
        first = bench.shop(bench.synthetic(FEWEST_ROWS - 1))
        first.predict(first.market.holdout)  # the first use after an installation compiles the kernels
        chosen = [name for name in PARTS if name in (parts or PARTS)]
        for name in chosen:
            if name == next((part for part in chosen if part in SPEED), None):
                heading("Path", "goingrate", "Beside", "Ratio")
            PARTS[name](bench)


if __name__ == "__main__":
    typer.run(main)
