"""A typed client for a goingrate service."""

from goingrate_client.answers import Prediction, Recorded, SkewReport
from goingrate_client.client import Client
from goingrate_client.errors import GoingrateError, Refused, Unavailable

__all__ = ["Client", "GoingrateError", "Prediction", "Recorded", "Refused", "SkewReport", "Unavailable"]
