"""A market to try everything on, in a folder of its own."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from features.errors import BadInput
from goingrate.commands.models import show_training
from goingrate.output import progress_bar, say

if TYPE_CHECKING:
    from store.database import Database

NOTICE = "This is goingrate's demo market. It is synthetic: every brand, sale and price is made up."
FOLDER = Path("goingrate-demo")
HISTORY, PRICED, SOLD = 5_000, 400, 200  # sales to train on; items priced since; those of them that have sold
OUTCOME = ("price", "sold_at", "sale_id")


def demo(
    folder: Annotated[Path, typer.Option(help="Where to keep it; a later run carries on there.")] = FOLDER,
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="GOINGRATE_HTTP_PORT")] = 8000,
    serve: Annotated[bool, typer.Option(help="Serve it once it is made.")] = True,
) -> None:
    """Make a synthetic watch market, train on it and serve it."""
    from goingrate.commands.serve import run_server
    from goingrate.settings import Settings
    from store.database import open_database
    from store.registry import list_models

    _claim(folder)
    say(f"{NOTICE}\nIt is kept in {folder}.\n")
    url = f"sqlite:///{folder / 'goingrate.db'}"  # never the database that the environment names
    with open_database(url) as database:
        if not list_models(database):
            _make_market(database, folder)
        example = next(entry.card.example for entry in list_models(database) if entry.live)
    if serve:
        address, settings = f"http://127.0.0.1:{port}", Settings()
        key = "GOINGRATE_API_KEY" if settings.api_key else "GOINGRATE_ADMIN_KEY" if settings.admin_key else None
        headers = "-H 'Content-Type: application/json'" + (f' -H "Authorization: Bearer ${key}"' if key else "")
        say(f"\nOpen {address} or ask for a range:\n")
        say(f"curl {address}/v1/predict {headers} -d {shlex.quote(json.dumps(example))}\n")
        run_server(url, "127.0.0.1", port)


def _claim(folder: Path) -> None:
    notice = folder / "SYNTHETIC.txt"
    if folder.exists() and not notice.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} holds other files. Give the demo a new folder with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    notice.write_text(f"{NOTICE}\nDelete this folder to start again.\n")


def _make_market(database: "Database", folder: Path) -> None:
    from features.items import today
    from goingrate.demo_market import watch_market
    from ingest.importing import import_sales
    from ingest.spec_file import read_spec
    from training.job import train

    market = watch_market(HISTORY + PRICED, today())
    market[:HISTORY].to_csv(folder / "sales.csv", index=False)
    import_sales(database, folder / "goingrate.toml", [folder / "sales.csv"])
    with progress_bar() as advance:
        trained = train(database, read_spec(folder / "goingrate.toml"), progress=advance)
    show_training(trained)
    _trade(database, json.loads(market[HISTORY:].to_json(orient="records")))


def _trade(database: "Database", sales: list[dict[str, Any]]) -> None:
    """Price these items as the service would, and report some as sold, most with their prediction id."""
    from features.values.readers import ItemReader, SaleReader
    from service.live import current
    from service.prediction_log import PredictionLog
    from service.quotes import EVERY_DETAIL, quote
    from store.sales import add_sales

    live = current(database)
    assert live is not None
    reader, log = ItemReader(live.model.spec), PredictionLog(database)
    bodies = [{name: value for name, value in sale.items() if name not in OUTCOME} for sale in sales]
    # With every detail, so that each kernel that the service needs is compiled and cached by now.
    priced = quote(live, [reader.read(body) for body in bodies], EVERY_DETAIL).priced
    ids = log.record(live.version, live.revision, bodies, priced)
    log.close()
    sold = [sale | {"prediction_id": ids[n] if n % 3 else None} for n, sale in enumerate(sales)][:: PRICED // SOLD]
    add_sales(database, map(SaleReader(live.model.spec).read, sold), "demo", live.model.spec)
