"""The hazard as a function of the prediction, which draws the curve and completes censored rows."""
