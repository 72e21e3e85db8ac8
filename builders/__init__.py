"""Datasets: from upstream's files to a folder in the Hub's layout, and back into memory."""
