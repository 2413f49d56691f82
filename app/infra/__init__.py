"""Settings, the database and the HTTP conventions that every route shares."""
