"""A file to read, and what the user has said about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from features.errors import BadInput

MOST_BYTES = 2 << 30  # also once decompressed


@dataclass(frozen=True)
class Source:
    path: Path
    sheet: str | None = None
    encoding: str | None = None
    warn: Callable[[str], None] = field(default=lambda text: None)

    @property
    def name(self) -> str:
        return self.path.name

    def check_size(self, size: int) -> None:
        if size > MOST_BYTES:
            raise BadInput(f"{self.name} holds more than the limit of {MOST_BYTES / 2**30:g} GiB. Split it.")
