"""Runs the workers."""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from uvicorn import Config, Server
from uvicorn.supervisors import Multiprocess

from features.errors import GoingrateError
from service.json_logging import log_settings

DRAIN_SECONDS = 25  # orchestrators commonly kill 30 s after SIGTERM
SILENT_WORKER_SECONDS = 60  # before it is replaced; a first start on a busy machine compiles for many
_MEMORY = Path("/dev/shm")


def run(factory: str, host: str, port: int, workers: int, verbose: bool) -> None:
    """`factory` is the "module:function" that each worker calls for its app. Returns once they have drained."""
    config = Config(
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
    try:
        sockets = [config.bind_socket()]
    except SystemExit as stop:  # with 3, which from this command would mean "the answer is no"
        raise GoingrateError(f"Cannot listen on {host}:{port}. Choose another --host or --port.") from stop
    if workers == 1:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises the signal again when it has drained
        with suppress(KeyboardInterrupt):
            Server(config).run(sockets)
        return
    # The counters are memory-mapped, and a write to a mapped file on a full disk kills the process.
    with tempfile.TemporaryDirectory(prefix="goingrate-", dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _Supervisor(config, sockets).run()


class _Supervisor(Multiprocess):
    """uvicorn does not document this class, so pyproject.toml bounds its version and a test drains two workers."""

    def terminate_all(self) -> None:
        for listener in self.sockets:
            listener.close()  # or callers would queue on it through the drain, and not turn to another replica
        super().terminate_all()
