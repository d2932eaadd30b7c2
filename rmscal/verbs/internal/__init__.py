"""Validation by resampling a model's own rows."""
