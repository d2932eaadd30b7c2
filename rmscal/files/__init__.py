"""Saved files, and writing that is whole or not at all."""
