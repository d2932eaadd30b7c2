"""Repairs of predictions and models."""
