"""Watch a stream of errors for extreme values and for a tail that gets worse."""
