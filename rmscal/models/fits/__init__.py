"""What `lrm` and `ols` return."""
