"""Assignment and reconstruction in turn (Sorzano et al., problem 9)."""
