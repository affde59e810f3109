"""Running attempts, in a worker process on any backend."""
