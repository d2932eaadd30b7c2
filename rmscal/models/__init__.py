"""Models: fitted once for the user, and refitted in batches for the resampling engine."""
