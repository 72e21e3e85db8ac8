"""Finds and downloads upstream's files."""
