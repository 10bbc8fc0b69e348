"""Steps over many files: finding them, resuming, and going on past a bad one."""
