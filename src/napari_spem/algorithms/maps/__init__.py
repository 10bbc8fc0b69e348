"""Measuring and filtering finished maps."""
