"""The steps that span several packages, as the functions that users call."""
