"""The service's own routes: health, metrics, and the pages that belong to no analysis."""
