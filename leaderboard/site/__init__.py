"""The static site and its tables."""
