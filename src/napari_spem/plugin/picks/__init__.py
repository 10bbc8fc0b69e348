"""Picks in the viewer: one table, shown as a Points and a Shapes layer."""
