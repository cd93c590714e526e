"""Database migrations, run by `goingrate migrate`."""
