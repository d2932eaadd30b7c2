"""A user's columns as checked vectors, and the account of rows left out."""
