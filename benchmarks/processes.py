"""Timing commands, and running servers on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.environments import program

ROOT = Path(__file__).resolve().parents[1]
HOST = "127.0.0.1"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("GOINGRATE_")}
ENVIRONMENT |= {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
PATIENCE = 300  # seconds, for a server to start or to answer


class Timing(NamedTuple):
    seconds: float
    mib: float
    printed: str


def timed(command: Sequence[object], folder: Path = ROOT, answers: Sequence[int] = (0,), **settings: str) -> Timing:
    """`answers` are the exit codes that are no failure."""
    words = [sys.executable, "-I", str(ROOT / "benchmarks/stopwatch.py"), *map(str, command)]
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT | settings, capture_output=True, text=True)
    if done.returncode not in answers:
        sys.exit(f"{' '.join(words[3:])} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    printed, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, mib = map(float, figures.split())
    return Timing(seconds, mib, printed)


def run_peer(environment: str, module: str, *arguments: object) -> Timing:
    return timed([program(environment), "-m", f"benchmarks.peers.{module}", *arguments])


def free_port() -> str:
    with socket.create_server((HOST, 0)) as free:
        return str(free.getsockname()[1])


@contextmanager
def server(command: Sequence[object], port: str, ready: str, folder: Path, **settings: str) -> Iterator[httpx.Client]:
    """Yields a client once the path `ready` answers."""
    with (
        tempfile.TemporaryFile("w+") as log,
        httpx.Client(base_url=f"http://{HOST}:{port}", timeout=PATIENCE, trust_env=False) as client,
        subprocess.Popen(
            list(map(str, command)), cwd=folder, env=ENVIRONMENT | settings, stdout=log, stderr=log
        ) as child,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while not _answers(client, ready):
                if child.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{' '.join(map(str, command))} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.02)
            yield client
        finally:
            child.kill()


def _answers(client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False
