"""The batch side: reading files, inferring a spec, fitting, scoring, the gate, backtest and audit."""
