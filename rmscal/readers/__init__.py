"""Data files as people save them, to clean data frames."""
