"""What the benchmark is: YAML definitions, their schemas and typed loader, and the text rules."""
