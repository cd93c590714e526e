"""The database: sales, the model registry and the prediction log."""
