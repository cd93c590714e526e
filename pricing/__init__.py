"""A fitted model and all that it answers: ranges, evidence, comparables, skew. No I/O."""
