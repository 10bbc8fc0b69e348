"""The default picker: it learns templates from the micrographs, with no labels."""
