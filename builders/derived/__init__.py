"""Configs that a model computes from a dataset."""
