"""Jobs: the database decides, a message only wakes a worker."""
