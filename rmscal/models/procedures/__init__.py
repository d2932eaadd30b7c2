"""A user's own way of modelling."""
