"""What a call can raise."""


class GoingrateError(Exception):
    """`status` is None if no answer came. `request_id` finds the request in the service's log."""

    def __init__(
        self, message: str, status: int | None = None, field: str | None = None, request_id: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.field = field
        self.request_id = request_id


class Refused(GoingrateError):
    """The request has to be corrected; nothing was changed."""


class Unavailable(GoingrateError):
    """The service failed or could not be reached. A write may or may not have been made."""
