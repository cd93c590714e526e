"""Accuracy and speed beside the peers. docs/benchmarks.md has the method and the results."""
