"""Tail risk of a model that is expensive to call."""
