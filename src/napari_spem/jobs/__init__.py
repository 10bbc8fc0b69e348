"""Running steps from files to files: skipping what is finished, and sparing what is not ours."""
