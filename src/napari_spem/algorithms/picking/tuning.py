"""The hand-set constants that steer the default picker and the junk mask.

`benchmarks/tuning.py` moves each by a fifth, to show what it is worth. What defines an input of
the network or of the scoring is not here, since their training has fixed it.
"""

# A patch is junk if the network thinks it likely somewhere, and it reaches as far as any doubt.
JUNK_LIKELY = 0.8
JUNK_DOUBTFUL = 0.6
FILM_MARGIN = 1.5  # diameters of ice beside the film that are masked with it

SPACING = 0.5  # the least distance between two picks, in diameters

# Both are in log odds. Real grids hold look-alikes that simulations lack, so these two were set on
# real micrographs.
TOLERANCE = 2.0  # how far below the typical particle the threshold lies
OVERRUN_COST = 1.0  # of each unit by which a match runs on further than is usual

# These trade time for detail.
MOST_TEMPLATES = 5
ROUNDS = 6  # of aligning and averaging the seeds
MOST_COMPONENTS = 16  # the singular vectors of the turned templates that search a micrograph

LIKENESS = 0.6  # the least correlation with a template that was given, over the best matches'
