"""Faster forms of a model's layers, which compute what its own do."""
