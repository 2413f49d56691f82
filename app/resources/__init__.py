"""What features share: the caller's project, names and tags, and references to stored things."""
