"""The workflow dock and its micrograph browser."""
