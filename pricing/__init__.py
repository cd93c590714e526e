"""A fitted model and all that it answers: ranges, the market, evidence, comparables. No I/O."""
