"""Monte Carlo cross-validation: how wrong a model can be on a new row, and where."""
