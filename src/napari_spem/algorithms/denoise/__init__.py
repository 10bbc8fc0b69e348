"""Noise removal."""
