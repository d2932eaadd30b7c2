"""Validation of predictions made without these outcomes."""
