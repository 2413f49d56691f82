"""Time to an event: Cox regression, its checks and its predictions."""
