"""Rank alternatives by extreme risk, and say how sure the order is."""
