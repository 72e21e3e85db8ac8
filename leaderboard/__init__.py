"""Scores for people to read: tables and reports."""
