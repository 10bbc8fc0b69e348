"""Grouping feature vectors."""
