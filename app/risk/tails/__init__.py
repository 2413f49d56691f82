"""GPD and GEV tails, with intervals."""
