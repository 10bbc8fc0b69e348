"""The dock widgets, one a step, and their parts."""
