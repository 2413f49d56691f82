"""Risk that changes with time: a GARCH filter with a generalised Pareto tail."""
