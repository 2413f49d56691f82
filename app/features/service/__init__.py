"""The service's own pages: health, readiness, metrics and the home page."""
