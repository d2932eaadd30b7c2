"""Estimates with their covariance, and the limits and tests that follow from them."""
