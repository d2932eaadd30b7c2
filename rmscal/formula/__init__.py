"""An R formula and a data frame become a design matrix whose coding is frozen."""
