"""Runs the workers."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvicorn

from features.errors import GoingrateError
from service.journal import log_settings

DRAIN_SECONDS = 25  # orchestrators commonly kill 30 s after SIGTERM
SILENT_WORKER_SECONDS = 60  # before it is replaced; a first start on a busy machine compiles for many
_MEMORY = Path("/dev/shm")


def run(factory: str, host: str, port: int, workers: int, verbose: bool) -> None:
    """`factory` is the "module:function" that each worker calls for its app. Returns once they have drained."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises the signal again when it has drained
    with ExitStack() as stack:
        if workers > 1:
            # The counters are memory-mapped, and a write to a mapped file on a full disk kills the process.
            folder = tempfile.TemporaryDirectory(prefix="goingrate-", dir=_MEMORY if _MEMORY.is_dir() else None)
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(folder)
        try:
            uvicorn.run(
                factory,
                factory=True,
                host=host,
                port=port,
                workers=workers,
                lifespan="on",
                ws="none",
                log_config=log_settings(verbose),
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=DRAIN_SECONDS,
                timeout_worker_healthcheck=SILENT_WORKER_SECONDS,
            )
        except SystemExit as stop:
            if stop.code:
                raise GoingrateError(
                    f"Cannot serve on {host}:{port}; the log above says why. Is the port free?"
                ) from stop
