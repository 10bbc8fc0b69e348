"""One step at many settings."""
