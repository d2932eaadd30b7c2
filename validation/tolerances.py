"""Every tolerance in a comparison with R, and its reason.

A difference is measured against the larger of 1 and R's value.
"""

TOLERANCES = {
    "exact": (0.0, "Whole numbers, and uniform draws, which are exact in binary."),
    "normal draws": (1e-14, "SciPy's and R's normal quantiles differ in the last two bits."),
    "converged": (1e-8, "R stops Newton's method about this near to the maximum."),
    "R stops early": (
        1e-6,
        "R's rule (-2LL fell by under 5e-4) can stop it this far from a weakly determined maximum, "
        "and on a separated resample, which has none, rounding differences grow along the path.",
    ),
    "loess band": (1e-3, "R interpolates the residual degrees of freedom; rmscal computes them."),
}
