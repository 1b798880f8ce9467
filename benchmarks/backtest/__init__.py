"""This benchmark judges the backtest's advice on simulated teams that it has never seen."""
