"""The one engine that compares images with references over rotations and shifts."""
