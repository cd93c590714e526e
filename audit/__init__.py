"""Studies that refit a spec and store nothing: which features earn their place, ablations and the backtest."""
