"""One module a step: its parameters, in Å, its function, and its declaration, `STEP`."""
