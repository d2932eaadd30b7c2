"""Cox's model on arrays: risk sets, the partial likelihood, its maximum, and concordance."""
