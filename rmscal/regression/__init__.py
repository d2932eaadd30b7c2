"""Regressions on arrays: solving, covariance, penalty and step-down."""
