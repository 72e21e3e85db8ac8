"""The benchmark's cases. Each takes a `Setting` and yields the lines of its result."""
