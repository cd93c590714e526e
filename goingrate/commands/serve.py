"""The HTTP service."""

import gc
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from starlette.types import ASGIApp


# A lone prediction gives up the interpreter lock a dozen times. Beside a busy thread, it waits this long to
# get it back each time; Python's default is 5 ms.
SWITCH_SECONDS = 0.0002
COLLECT_EVERY = 50_000  # new objects. A batch makes as many and frees them itself; Python would scan them every 700


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="GOINGRATE_HTTP_PORT")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one for each core.")] = 1,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log successful predictions and probes too.")] = False,
) -> None:
    """Serve price ranges over HTTP."""
    from goingrate.settings import Settings

    run_server(Settings().database_url, host, port, workers, verbose)


def run_server(database_url: str, host: str, port: int, workers: int = 1, verbose: bool = False) -> None:
    from goingrate.settings import Settings
    from service import server
    from service.access import Access

    os.environ["GOINGRATE_DATABASE_URL"] = database_url  # workers are new processes, and read their settings afresh
    settings = Settings()
    Access(settings.api_key, settings.admin_key).check_listening(host)
    settings.database().close()  # migrated here, once
    server.run(f"{__name__}:worker", host, port, workers, verbose)


def worker() -> "ASGIApp":
    from goingrate.settings import Settings
    from service.access import Access
    from service.app import create_app
    from store.database import Database

    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(COLLECT_EVERY)
    settings = Settings()
    return create_app(Database(settings.database_url), Access(settings.api_key, settings.admin_key))
