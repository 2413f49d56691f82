"""API keys, and the router that demands them."""
