"""What a fit says about its predictors."""
