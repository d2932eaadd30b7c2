"""What `cph` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.surv import Surv
from rmscal.display import latex
from rmscal.display.numbers import significant
from rmscal.errors import RmscalError, choice, confidence_level, flag, listing
from rmscal.files.writing import StrPath, write_text
from rmscal.formula.design import evaluate_rows
from rmscal.formula.surv_call import surv_parts, to_surv
from rmscal.models.fits.fit import Fit
from rmscal.models.summaries.effects import PartialEffect, partial_effect
from rmscal.models.summaries.equation import Equation, in_stratum
from rmscal.models.survival.curves import SurvivalCurves, survival_curves
from rmscal.models.survival.proportional import ProportionalHazards, proportional_hazards
from rmscal.regression.cox.family import Cox
from rmscal.regression.cox.hazards import horizons
from rmscal.regression.cox.regression import CoxRegression
from rmscal.regression.fitted import linear_predictor

_ALIKE = {"TRUE": "1", "FALSE": "0"}
_ROWS_COMPARED = 2000


@dataclass(frozen=True, repr=False, eq=False)
class CoxFit(Fit):
    """A Cox model. It has all that a `Fit` has, with hazard ratios for effects."""

    family: Cox

    saved_kind = "cox model"

    @property
    def y(self) -> Surv:  # type: ignore[override]
        """The outcome of each row used."""
        regression, outcome = self.regression("Reading the outcome"), self.family.outcome
        entry, time, code = (regression.rows.by_record(each) for each in regression.rows.y[:3])
        index, censored = regression.origin.used_index, outcome.censored or "0"
        status = pd.Categorical.from_codes(code.astype(int), pd.Index([censored, *outcome.causes]))
        return Surv(
            pd.Series(time, index, name=outcome.time_name),
            pd.Series(status, index, name=outcome.name),
            entry=entry if entry.any() else None,
            cause=outcome.causes[0],
            censored=censored if (code == 0).any() else 0,
        )

    @property
    def resid(self) -> pd.Series:
        """Martingale residuals: each row's events less those that the model expects of it."""
        regression = self._regression("Taking residuals")
        values = regression.rows.by_record(regression.residuals.martingale())
        return pd.Series(values, regression.origin.used_index, name="residual")

    @property
    def results(self) -> None:  # type: ignore[override]
        """None: statsmodels does not fit it."""

    @property
    def competing(self) -> pd.DataFrame:
        """The coefficients of each competing cause's own model, a column for each."""
        outcome, hazards = self.family.outcome, self.family.known_hazards
        causes = [outcome.event_of(code) for code in range(2, len(outcome.causes) + 1)]
        return pd.DataFrame(hazards.competing.T, self.names, causes, copy=True)

    def outcomes(self, data: Any) -> Surv:  # type: ignore[override]
        """The outcome of new rows, read as the fitted rows' was.

        Args:
            data: A pandas or Polars frame, or a dict of columns.

        Returns:
            The censored outcome, for `assess` and the other verbs.
        """
        frame = Frame(data)
        columns = {name: frame.vector(name) for name in self.response.names()}
        return self._read_outcome(columns, frame.index)

    def predict(  # type: ignore[override]
        self,
        data: Any = None,
        type: str = "fitted",
        *,
        u: Any = None,
        conf_int: float | None = None,
    ) -> Any:
        """Predict the rows used, or new ones.

        The risk by u is 1 - exp(-H0(u) exp(lp)), with rms's limits. With competing causes it is the
        absolute risk, from every cause's model.

        Args:
            data: A pandas or Polars frame, or a dict of columns. By default, the rows used.
            type: "fitted" for the risk of the event by `u`, "survival" for 1 less that, or "lp" for
                the linear predictor, which is 0 at the fitted rows' means.
            u: The horizon, in the unit of the times; or several, for a column each.
            conf_int: The level of confidence limits, such as 0.95.

        Returns:
            A Series with the rows' index, and NaN where a predictor is missing. With `conf_int`, a
                frame of `predicted`, `lower` and `upper`.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.cph("Surv(rfstime, status) ~ log(nodes) + hormon", rc.datasets.gbsg())
            >>> fit.predict({"nodes": 3, "hormon": 1}, u=1825, conf_int=0.95).round(3)
               predicted  lower  upper
            0      0.406  0.335  0.469
        """
        if not np.ndim(u):
            return self._predict(data, self.family.options_at(type, u, conf_int))
        columns = {
            time: self.predict(data, type, u=time, conf_int=conf_int) for time in horizons(u)
        }
        return pd.concat(columns, axis=1, names=["u"])

    def survival_curve(
        self, data: Any, times: Any = None, *, type: str = "survival", conf_int: float | None = 0.95
    ) -> SurvivalCurves:
        """Each row's prediction over time, as rms's `survest` and `survplot` give.

        Args:
            data: A frame or a dict of columns, with a row for each curve.
            times: When to predict; by default throughout follow-up.
            type: "survival", or "fitted" for the risk. With competing causes the first is 1 less
                the risk of the event, which counts those who had another as free of it.
            conf_int: The level of pointwise limits, if the model can give them; None for no limits.

        Returns:
            The curves, which `.plot()` draws.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.cph("Surv(rfstime, status) ~ hormon", rc.datasets.gbsg())
            >>> fit.survival_curve({"hormon": [0, 1]}, 1000).table["predicted"].round(3).tolist()
            [0.623, 0.72]
        """
        type = choice("type", type, ("survival", "fitted"))
        level = None if conf_int is None else confidence_level(conf_int)
        chosen = None if times is None else np.sort(horizons(times, "times"))
        return survival_curves(self, data, chosen, type, level)

    def proportional_hazards(self, transform: str = "km") -> ProportionalHazards:
        """Test whether each term's effect stays the same over time, as R's `cox.zph` does.

        It is the score test of c = 0 where the coefficient is b + c g(time). With clusters or
        sampling weights its variance is robust.

        Args:
            transform: g: "km" for the share who have had the event, "rank", "identity" or "log".

        Returns:
            The tests. `.plot(term=)` draws an effect over time.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.cph("Surv(rfstime, status) ~ grade + hormon", rc.datasets.gbsg())
            >>> fit.proportional_hazards().table["P"].round(3).to_dict()
            {'grade': 0.002, 'hormon': 0.651, 'GLOBAL': 0.007}

        References:
            Grambsch and Therneau (1994). Proportional hazards tests and diagnostics based on
            weighted residuals. Biometrika 81, 515-526.
        """
        return proportional_hazards(self._regression("Testing proportional hazards"), transform)

    def partial_effect(  # type: ignore[override]
        self,
        variable: str,
        values: Any = None,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        u: float | None = None,
        type: str | None = None,
        conf_int: float | None = 0.95,
        ref_zero: bool = False,
    ) -> PartialEffect:
        """rms's `Predict`: predictions along one variable, with the others held typical.

        Args:
            variable: The name of the one to vary.
            values: Where to predict; by default across the variable's range, less its extremes.
            by: A second variable, with a curve for each level or quartile.
            at: Values to hold other variables at; for `by`, the values to draw.
            u: The horizon, for risks.
            type: As in `predict`. By default the risk if there is a `u`, and otherwise "lp".
            conf_int: The level of the confidence limits; None for no limits.
            ref_zero: Give the hazard ratio against a subject who is typical in every variable, or
                for "lp" its log.

        Returns:
            The predictions, which `.plot()` draws.
        """
        if flag("ref_zero", ref_zero):
            if u is not None:
                raise RmscalError(
                    "ref_zero=True gives hazard ratios, which need no u. Leave it out."
                )
            options = self.family.options_at("lp", None, conf_int)
            options = replace(options, type=choice("type", type or "fitted", ("fitted", "lp")))
        else:
            options = self.family.options_at(type or ("lp" if u is None else "fitted"), u, conf_int)
        if u is None and isinstance(variable, str) and variable in self.design.only_in_strata:
            raise RmscalError(
                f"{variable} is in strat(), so it has no hazard ratio. For risks, give u=."
            )
        typical = self._typical()
        return partial_effect(self, typical, variable, values, by, at or {}, options, ref_zero)

    def equation(self, digits: int = 10, *, u: float | None = None) -> Equation:
        """The model in full: `.text` is R code, and `.latex` is for a paper.

        Args:
            digits: As for any fit.
            u: A horizon, for the baseline survival and the risk. Without it there is only `lp`.

        Returns:
            The equation.
        """
        written, family = super().equation(digits), self.family
        if u is None:
            return written
        hazards, outcome = family.known_hazards, family.outcome.at(u=u)
        if len(hazards.competing):
            raise RmscalError(
                "With competing causes the risk is a sum over every event time, and has no short "
                "equation. Leave out u=, and share the model with .save()."
            )
        times, code, maths = np.array([outcome.horizon]), [], []
        for number, label in enumerate(family.strata):
            hazards.check(number, times)
            survival = significant(
                float(np.exp(-hazards.baseline(number, times)[0])), min(digits + 3, 17)
            )
            code.append(" * ".join([survival, *in_stratum(self.design, label)]))
            where = rf"\quad\text{{if }} {latex.words(label)}" if label else ""
            maths.append(rf"S_0 ={{}}& {latex.number(survival)}{where}")
        family.warn_of_start(np.arange(len(family.strata)), times[0])
        shift = f" - {significant(hazards.offset_centre, 17)}" if hazards.offset_centre else ""
        shift = shift.replace("- -", "+ ")
        text = f"{written.text}\nS0 <- " + " +\n  ".join(code)
        text += f"\nrisk <- 1 - S0^exp(lp{shift})  # of {' '.join(outcome.label.split())}"
        risk = rf"\Pr({latex.words(outcome.label)}) ={{}}& 1 - S_0^{{\exp(\mathrm{{lp}}{shift})}}"
        first, rest = written.latex.split("\n", 1)
        return Equation(text, f"{first}\n" + " \\\\\n".join([risk, *maths, rest]))

    def save(self, path: StrPath, *, u: Any = None) -> None:
        """Write the model as JSON for `load`, without any subject's row or time.

        The baseline hazard is kept at round times only, while at least 5 subjects of its stratum
        are followed. Risks at those times are exact; others are interpolated, with a warning.

        Args:
            path: The file.
            u: Horizons at which risks must be exact too.
        """
        write_text(path, self.to_json(u))

    def to_json(self, u: Any = None) -> str:
        stated = np.empty(0) if u is None else horizons(u)
        kept, notes = self.family.tabulated(stated), self.notes
        if self.data is not None and len(self.family.outcome.causes) > 1:
            notes = (*notes, self._cost_of(kept))
        return Fit.to_json(replace(self, family=kept, notes=notes))

    def _cost_of(self, kept: Cox) -> str:
        """How far a tabulated model of competing causes lies from this one, in the fitted rows."""
        columns = self._used_columns()
        n = int(self._regression("").origin.used.sum())
        chosen = np.unique(np.linspace(0, n - 1, _ROWS_COMPARED).astype(int))
        columns = {name: column.take(chosen) for name, column in columns.items()}
        x, linear, complete = linear_predictor(self, columns, len(chosen))
        baselines, strata = kept.known_hazards.baselines, self.design.strata_of(columns, complete)
        known = baselines.ends[kept.stratum_numbers(strata, len(x))]
        times = baselines.times(int(baselines.ends.argmax()))
        times = times[times <= np.median(known)]
        rows = np.flatnonzero(known >= np.median(known))
        if not len(times):
            return "Too few subjects were followed to save any baseline."
        x, linear, strata = x[rows], linear[rows], strata and strata.take(rows)
        exact, saved = (
            family.over_time(self, x, linear, strata, times, "fitted", None)["predicted"]
            for family in (self.family, kept)
        )
        gap = np.abs(exact - saved)
        return (
            "Saving lost the order of the causes' events between the kept times. In the fitted rows "
            f"that moved risks by {significant(gap.mean(), 1)} on average, and at most "
            f"{significant(gap.max(), 1)}."
        )

    def _read_outcome(self, columns: Any, index: pd.Index) -> Surv:
        outcome, parts = self.family.outcome, surv_parts(self.response).items()
        values = {role: evaluate_rows(node, columns, len(index)) for role, node in parts}
        known = [_ALIKE.get(level, level) for level in (outcome.censored or "0", *outcome.causes)]
        seen = values["status"].as_factor().levels if "status" in values else ()
        if unknown := [level for level in seen if _ALIKE.get(level, level) not in known]:
            raise RmscalError(
                f"The status {outcome.name} has the value {listing(unknown)} here, but "
                f"{listing(known)} in the model, where the event is {outcome.event}. Code it alike."
            )
        seen = tuple(_ALIKE.get(level, level) for level in seen)
        if seen and known[1] not in seen:
            raise RmscalError(f"No row has {outcome.event}, so there is nothing to judge.")
        censored = outcome.censored if known[0] in seen else 0
        return to_surv(self.response, values, index, outcome.causes[0], censored)

    def _regression(self, purpose: str) -> CoxRegression:
        return cast(CoxRegression, self.regression(purpose))

    def _notes(self) -> list[str]:
        own = self._regression("").notes() if self.data else []
        return [*super()._notes(), *own]

    def printout(self) -> Any:
        hazards = self.family.hazards
        if hazards is None or (note := hazards.baselines.note()) is None:
            return super().printout()
        return Fit.printout(replace(self, notes=(*self.notes, note)))
