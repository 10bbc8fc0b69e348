"""Finding the pose of each particle against a map (Sorzano et al., problem 4)."""
