"""The estimate."""
