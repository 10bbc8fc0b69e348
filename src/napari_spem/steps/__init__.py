"""One module a step: its parameters, in Å, and the function that runs it."""
