"""The files that one step hands to the next. Each carries a format version."""
