"""The hand-set constants that steer the default picker and the junk mask.

`benchmarks/tuning.py` moves each by a fifth, to show what it is worth. What defines an input of
the network or of the scoring is not here, since their training has fixed it.
"""

# A patch is junk if the network thinks it likely somewhere, and it reaches as far as any doubt.
JUNK_LIKELY = 0.8
JUNK_DOUBTFUL = 0.6
FILM_EXCESS = 0.2  # the further mean chance of junk that marks the film's side of an edge
FILM_MARGIN = 1.5  # diameters of ice beside the film that are masked with it

SPACING = 0.5  # the least distance between two picks, in diameters

# Real grids hold look-alikes that simulations lack, so these were set on real micrographs.
ENOUGH_CHANCE = 0.3  # of being a particle, for a match to be picked
TOLERANCE = 2.3  # or else it is within this many log odds of the typical particle
OVERRUN_COST = 1.0  # log odds, for each unit of oddness by which a match runs on
OPEN_RIM = 1.0  # the oddness of overrun and rim together, past which a barrel is a stack's piece

# These trade time for detail.
MOST_TEMPLATES = 5
MOST_SEEDS = 1000
ROUNDS = 9  # of aligning and averaging the seeds
MOST_COMPONENTS = 16  # the singular vectors of the turned templates that search a micrograph

LIKENESS = 0.6  # the least correlation with a template that was given, over the best matches'
