"""`lrtest`: the likelihood ratio test of nested models."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rmscal.display.numbers import significant
from rmscal.display.printout import Part, Printable, Table, Verbatim
from rmscal.errors import RmscalError
from rmscal.measures.uncertainty import chi_square_p
from rmscal.models.adapt import with_likelihood
from rmscal.models.fits.fit import Fit
from rmscal.regression.regression import Regression


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest(Printable):
    """What `lrtest` returns.

    Attributes:
        table: One row: `L.R. Chisq`, `d.f.` and `P`.
        formulas: Of the two models, in the order given.
    """

    table: pd.DataFrame
    formulas: tuple[str, str]

    def printout(self) -> list[Part]:
        models = Verbatim("Model 1: {}\nModel 2: {}".format(*self.formulas))
        return [models, Table.of(self.table, default=significant)]


def lrtest(fit1: Fit, fit2: Fit) -> LikelihoodRatioTest:
    """The likelihood ratio test of two nested models of the same rows.

    The statistic is twice the gain in log likelihood, which for `ols` is `n log(RSS0 / RSS1)`. It
    is referred to chi-square, with as many d.f. as there are extra coefficients.

    Args:
        fit1: A fit with its data, and without a penalty, sampling weights or clusters.
        fit2: Another, with terms added or taken away.

    Returns:
        The statistic, its d.f. and P.

    Raises:
        RmscalError: If the models are not nested, or differ in their outcome or rows.

    Examples:
        >>> import rmscal as rc
        >>> data = rc.datasets.rotterdam()
        >>> line, curve = rc.lrm("chemo ~ age", data), rc.lrm("chemo ~ rcs(age, 4)", data)
        >>> rc.lrtest(line, curve).table.round(3).iloc[0].to_dict()
        {'L.R. Chisq': 141.936, 'd.f.': 2.0, 'P': 0.0}

    References:
        Wilks SS (1938). The large-sample distribution of the likelihood ratio for testing composite
        hypotheses. Annals of Mathematical Statistics 9, 60-62.
    """
    small, large = sorted(
        (with_likelihood(fit, "lrtest") for fit in (fit1, fit2)), key=lambda r: len(r.names)
    )
    if fit1.penalty or fit2.penalty:
        raise RmscalError("lrtest needs unpenalised fits. Use .anova() for a penalised one.")
    y = [each.rows.y[..., each.rows.of_subject] for each in (small, large)]
    alike = replace(small.family, outcome=replace(small.outcome, name=large.outcome.name))
    if alike != large.family or not np.array_equal(y[0], y[1]):
        raise RmscalError(
            "The two models must have the same outcome and rows; they have "
            f"{small.rows.n_subjects:,} and {large.rows.n_subjects:,}. Missing values in an extra "
            "predictor are the usual cause."
        )
    df = len(large.names) - len(small.names)
    if df == 0 or not _nested(small, large):
        raise RmscalError("The models are not nested: one must be the other with terms added.")
    chi_square = small.family.nested_chi_square(small, large)
    test = {"L.R. Chisq": chi_square, "d.f.": df, "P": chi_square_p(chi_square, df)}
    return LikelihoodRatioTest(pd.DataFrame(test, [""]), (fit1.formula, fit2.formula))


def _nested(small: Regression, large: Regression) -> bool:
    """Whether the large model can reproduce any linear predictor of the small one."""
    mix = np.random.default_rng(0).normal(size=(1, len(small.names)))
    target = small.predict(mix)[0][small.rows.of_subject] / large.scaling.y_spread
    rows = large.rows.of_subject
    target -= 0 if large.offset is None else large.offset[rows]
    x = large.columns.values[rows]
    x, target = x - x.mean(axis=0), target - target.mean()
    residual = target - x @ np.linalg.lstsq(x, target)[0]
    return bool(np.abs(residual).max() < 1e-6 * (1 + np.abs(target).max()))
