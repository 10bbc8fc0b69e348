"""From micrographs to a map in one folder, by a recipe."""
