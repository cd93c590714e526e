"""The errors that users see. The command line and the service each translate them in one place."""


class GoingrateError(Exception):
    """A failure whose message names the cause and the remedy."""


class BadInput(GoingrateError):
    """A file, request or spec that the user has to correct."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFound(BadInput):
    """A version, import or sale that does not exist."""


class Unavailable(GoingrateError):
    """The database or the model cannot be used now; the same call may work later."""
