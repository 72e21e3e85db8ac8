"""Checks, publishes and freezes versions of a dataset."""
