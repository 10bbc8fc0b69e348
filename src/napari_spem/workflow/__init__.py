"""Recipes, and the run folders that hold their results and a person's verdicts."""
