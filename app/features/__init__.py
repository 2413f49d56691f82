"""One package per capability: its spec, how it runs, its own routes and its report."""
