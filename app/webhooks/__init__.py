"""Signed delivery of events from an outbox."""
