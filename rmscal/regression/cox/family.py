"""Cox's proportional hazards model as a family of regression."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from rmscal.data.surv import to_horizon
from rmscal.display.numbers import count, fixed, p_value
from rmscal.display.printout import Panels, Part, Table
from rmscal.errors import RmscalError, choice, listing, warn
from rmscal.files.storage import numbers
from rmscal.formula.design import Design
from rmscal.inference.scales import EffectScale
from rmscal.inference.wald import wald_p, wald_statistic
from rmscal.measures.censored.cox_indexes import dxy, mean_difference
from rmscal.measures.censored.follow_up import EVENT
from rmscal.measures.censored.histories import Forecasts, SurvivalSample
from rmscal.measures.scores import nagelkerke
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox import newton
from rmscal.numerics.cox.newton import R_EPS, CoxSolution
from rmscal.outcomes.survival import Survival
from rmscal.regression.cox.baselines import FittedBaselines, TabulatedBaselines
from rmscal.regression.cox.hazards import Hazards, Profiles
from rmscal.regression.cox.partial import PartialLikelihood
from rmscal.regression.cox.regression import CoxRegression
from rmscal.regression.families.family import INDEXES, Family, Panel, PredictionOptions
from rmscal.regression.fitted import FittedModel

TIES = ("efron", "breslow")
_MOST_STRATA_SHOWN = 30


@dataclass(frozen=True)
class Cox(Family):
    """Hazards that are proportional within each stratum.

    Attributes:
        as_rms: Stop where R's rule says, take rows as subjects, and leave near ties apart.
        strata: Their labels; one empty label if there are none.
        status: The code of the cause that is modelled.
        centre: The columns' values at which the linear predictor is 0.
        late_strata: Those in which no one is at risk from time 0.
        hazards: None if the baseline is not known.
    """

    outcome: Survival
    ties: str = "efron"
    eps: float = R_EPS
    as_rms: bool = False
    strata: tuple[str, ...] = ("",)
    status: int = EVENT
    centre: Floats = field(default_factory=lambda: np.empty(0), compare=False)
    hazards: Hazards | None = field(default=None, compare=False)
    late_strata: tuple[str, ...] = field(default=(), compare=False)

    name, fitter, title = "cox", "cph", "Cox Proportional Hazards Model"
    smallest_batch = 2  # each refit needs a dozen arrays as long as the data
    words = "Cox proportional hazards"
    effect_scale, prediction_scale = EffectScale("Hazard ratio"), "mean"
    prediction_types = ("fitted", "survival", "lp")
    quantities: ClassVar = {
        "fitted": "Risk of",
        "survival": "Chance of being free of",
        "lp": "Log relative hazard of",
    }

    @property
    def intercept_names(self) -> list[str]:
        return []

    @property
    def fitter_options(self) -> dict[str, Any]:
        outcome, usual = self.outcome, Cox(self.outcome)
        options = {name: getattr(self, name) for name in ("ties", "eps", "as_rms")}
        options = {name: value for name, value in options.items() if value != getattr(usual, name)}
        if (outcome.causes, outcome.censored) not in ((("1",), "0"), (("TRUE",), "FALSE")):
            options |= {"cause": outcome.causes[0], "censored": outcome.censored or 0}
        return options

    def check_strata(self, design: Design) -> None:
        """They are welcome."""

    # Solving

    def likelihood(
        self, regression: Any, y: Floats, weight: Floats, free: Bools | None
    ) -> PartialLikelihood:
        sizes, design = (len(regression.names), 0), regression.design
        parts: Any = regression.offset, regression.penalty, free
        return PartialLikelihood(regression.columns, y, weight, *sizes, *parts, design=design)

    def maximise(self, likelihood: Any, *_: Any, **__: Any) -> CoxSolution:  # type: ignore[override]
        """Always from R's start, as the result depends on where the search stops."""
        return newton.maximise(likelihood.walked, self.eps, self.as_rms)

    def refine(self, regression: Any) -> Any:
        return regression

    def null_deviance(self, regression: Any) -> float:
        return float(regression.solution.null_deviance[0])

    # Statistics

    def statistics(self, regression: Any) -> pd.Series:
        assert isinstance(regression, CoxRegression)
        rows, width = regression.rows, len(regression.names)
        n, events = regression.n_subjects, int(rows.count[regression.events()].sum())
        chi_square, df = self.likelihood_ratio(regression)
        score, p = self._score_test(regression), wald_p(chi_square, df, None)
        if regression.is_robust:  # the likelihood ratio is then no chi-square
            wald = wald_statistic(regression.parameters, regression.covariance)
            wald = np.nan if regression.unbounded.any() else wald
            p = wald_p(wald, width, regression.origin.n_clusters)
        linear = regression.design.linear_predictor(regression.parameters[None])
        forecasts = Forecasts(linear, None, regression.resolution)
        sample = SurvivalSample(forecasts, regression.histories, rows.weight[None])
        total, g = rows.weight @ regression.histories.share, mean_difference(sample)[0]
        r2 = nagelkerke(np.array(chi_square), np.array(self.null_deviance(regression)), total)
        names = ["Obs", "Events", "Model L.R.", "d.f.", "P", "Score", "Score P", "R2"]
        values = [n, events, chi_square, df, p, score, wald_p(score, width, None), r2]
        for size in (n, events):
            names += [f"R2({size})", f"R2({width},{size})"]
            values += [-np.expm1(-chi_square / size), -np.expm1(-max(chi_square - df, 0) / size)]
        names += ["Dxy", "g", "gr"]
        values += [dxy(sample, across_strata=self.as_rms)[0], g, np.exp(g)]
        return pd.Series(np.array(values, float), names)

    @staticmethod
    def _score_test(regression: CoxRegression) -> float:
        """It needs a true likelihood."""
        if regression.is_robust or regression.penalty is not None:
            return np.nan
        assert regression.solution is not None
        return float(regression.solution.score_test[0])

    # What a fit keeps

    def fitted(self, regression: Any, stats: pd.Series) -> Self:
        assert isinstance(regression, CoxRegression)
        scaling, (_, *others) = regression.scaling, regression.causes
        each = tuple(cause.baseline for cause in regression.causes)
        subjects = regression.rows.count * regression.histories.share
        rows = regression.histories.y[1], regression.stratum, subjects
        baselines = FittedBaselines(each, scaling.to_own, regression.ends(), rows)
        competing = np.array([scaling.to_own @ cause.parameters for cause in others])
        competing = competing.reshape(len(others), len(regression.names))
        hazards = Hazards(baselines, self.strata, competing, regression.design.offset_centre)
        centre = scaling.centre + regression.centre @ scaling.from_own
        late = tuple(compress(self.strata, regression.starts() > 0))
        return replace(self, centre=centre, hazards=hazards, late_strata=late)

    def unfitted(self) -> Self:
        return replace(self, hazards=None)

    def tabulated(self, stated: Floats) -> Self:
        """Without any subject's time."""
        if (hazards := self.hazards) is None:
            return self
        if len(stated):
            hazards.check(int(hazards.baselines.ends.argmax()), np.sort(stated))
        with np.errstate(all="ignore"):
            table = hazards.baselines.tabulated(stated)
        return replace(self, hazards=replace(hazards, baselines=table))

    def to_plain(self) -> dict[str, Any]:
        plain = {key: getattr(self, key) for key in ("ties", "eps", "as_rms", "strata", "centre")}
        if (hazards := self.tabulated(np.empty(0)).hazards) is not None:
            assert isinstance(hazards.baselines, TabulatedBaselines)
            plain |= {"competing": hazards.competing, "offset_centre": hazards.offset_centre}
            plain |= {"baselines": hazards.baselines.to_plain()}
        if self.late_strata:
            plain["late_strata"] = self.late_strata
        return {"name": self.name} | plain

    @classmethod
    def from_plain(cls, outcome: Any, plain: dict[str, Any]) -> Self:
        strata, centre, hazards = tuple(plain["strata"]), numbers(plain["centre"], -1), None
        if "baselines" in plain:
            others, shape = len(plain["competing"]), (len(strata), len(centre))
            baselines = TabulatedBaselines.from_plain(plain["baselines"], 1 + others, *shape)
            competing = numbers(np.ravel(plain["competing"]), -1).reshape(others, len(centre))
            hazards = Hazards(baselines, strata, competing, float(plain["offset_centre"]))
        rule = choice("ties", plain["ties"], TIES), float(plain["eps"]), bool(plain["as_rms"])
        late = tuple(plain.get("late_strata", ()))
        return cls(outcome, *rule, strata, centre=centre, hazards=hazards, late_strata=late)

    # Predicting

    @property
    def known_hazards(self) -> Hazards:
        if self.hazards is None:
            raise RmscalError('This model has no baseline survival, so it predicts only type="lp".')
        return self.hazards

    def options_at(self, type: str, u: Any, conf_int: float | None) -> PredictionOptions:
        options = self.prediction_options(type, conf_int, "mean", None)
        if options.type != "lp":
            return replace(options, u=to_horizon(u))
        if u is not None:
            raise RmscalError('u= does not apply to type="lp", which is the same at all times.')
        return options

    def constant(self, model: FittedModel) -> float:
        return -float(self.centre @ model.slopes)

    def target(self, options: PredictionOptions) -> Survival:
        return replace(self.outcome, horizon=options.u)

    def predict(
        self, model: FittedModel, x: Floats, linear: Floats, options: PredictionOptions
    ) -> dict[str, Floats]:
        """The linear predictor, centred as in rms."""
        table = {"predicted": linear + self.constant(model)}
        if options.conf_int is not None:
            error = model.estimate.contrast(x - self.centre)[1]
            table |= model.estimate.limits(table["predicted"], error, options.conf_int)
        return table

    def predict_in_strata(
        self, model: FittedModel, x: Floats, linear: Floats, strata: Any, options: PredictionOptions
    ) -> dict[str, Floats]:
        if options.type == "lp":
            return self.predict(model, x, linear, options)
        times = np.array([options.u])
        values = self.over_time(model, x, linear, strata, times, options.type, options.conf_int)
        self.warn_of_start(np.unique(self.stratum_numbers(strata, len(x))), times[0])
        return {name: column[:, 0] for name, column in values.items()}

    def warn_of_start(self, strata: Ints, u: float) -> None:
        """Where a risk by `u` would not mean what it seems to, in these strata."""
        hazards, labels = self.known_hazards, [self.strata[number] for number in strata]
        empty = [hazards.baseline(number, np.array([u]))[0] == 0 for number in strata]
        if u > 0 and any(empty):
            warn(
                f"No fitted row{self._among(compress(labels, empty))} had {self.outcome.event} by "
                f"time {u:g}, so the risk is 0 and any limits mean nothing. The model reaches to "
                f"time {hazards.baselines.ends.max():g}: give u in that unit."
            )
        if late := [label for label in labels if label in self.late_strata]:
            warn(
                f"No fitted row{self._among(late)} was at risk from time 0, so the risks are those "
                "of a subject who is still free of events at the first entry."
            )

    def _among(self, labels: Iterable[str]) -> str:
        return f" in the stratum {listing(labels)}" if len(self.strata) > 1 else ""

    def over_time(
        self, model: FittedModel, x: Floats, linear: Floats, strata: Any, times: Floats, type: str,
        conf_int: float | None,
    ) -> dict[str, Floats]:  # fmt: skip
        """(rows, rising times): risks or 1 less them, with any limits. `strata` labels each row."""
        hazards, own, centred = self.known_hazards, linear + self.constant(model), x - self.centre
        others = own + (hazards.competing - model.slopes) @ centred.T
        who = Profiles(centred, np.vstack([own, others]), self.stratum_numbers(strata, len(x)))
        z = None if conf_int is None else model.estimate.critical_value(conf_int)
        values = hazards.risks(who, times, z)
        if z is not None and model.estimate.drift is not None:
            # Separation reaches every linear predictor, but the risks only where a limit falls to 0.
            unbounded = np.isnan(model.estimate.contrast(centred)[1])[:, None] & (values[1] == 0)
            values[1:] = np.where(unbounded, np.nan, values[1:])
        if type == "survival":
            values = 1 - values[[0, 2, 1][: len(values)]]
        return dict(zip(("predicted", "lower", "upper"), values, strict=False))

    def stratum_numbers(self, strata: Any, n: int) -> Ints:
        if strata is None:
            return np.zeros(n, np.int64)
        if unknown := [label for label in strata.levels if label not in self.strata]:
            raise RmscalError(
                f"The fitted rows had no stratum {listing(unknown)}, so it has no baseline hazard."
            )
        return np.array([self.strata.index(label) for label in strata.levels], int)[strata.codes]

    # Printing

    def outcome_notes(self) -> list[str]:
        outcome = self.outcome
        note = f"The event is {outcome.event}."
        if len(outcome.causes) > 1:
            others = ", ".join(outcome.event_of(k + 1) for k in range(1, len(outcome.causes)))
            note += (
                f" The coefficients are those of its cause-specific hazard. Risks allow for the "
                f"competing {others}, each by a Cox model of its own."
            )
        return [note + (" Ties are by Breslow's rule." if self.ties == "breslow" else "")]

    def ratio_panel(self, stats: pd.Series, regression: Any) -> Panel:
        panel = super().ratio_panel(stats, regression)
        if regression and regression.penalty is not None:
            panel.append(("Penalty", fixed(2)(float(regression.penalty_of(regression.parameters)))))
        if np.isfinite(stats["Score"]):
            panel += [("Score chi2", fixed(2)(stats["Score"]))]
            panel += [("Pr(> chi2)", p_value(stats["Score P"]))]
        return panel

    def panels(self, stats: pd.Series, regression: Any, test: dict[str, Panel]) -> list[Part]:
        sizes = [(name, count(stats[name])) for name in ("Obs", "Events")]
        parts: list[Part] = []
        if regression:
            slopes = regression.scaling.to_own @ regression.parameters
            sizes.append(("Center", fixed(4)(self.centre @ slopes)))
            if 1 < len(self.strata) <= _MOST_STRATA_SHOWN:
                parts.append(self._strata_table(regression))
        indexes = stats[stats.index.isin(["R2", "Dxy"]) | stats.index.str.contains(",")]
        tests = {"Model Tests" if "Ratio" in title else title: rows for title, rows in test.items()}
        shown = [(str(name), fixed(3)(value)) for name, value in indexes.items()]
        return [*parts, Panels({"": sizes, **tests, INDEXES: shown})]

    def _strata_table(self, regression: CoxRegression) -> Table:
        place = 2 * regression.stratum + regression.events()
        counts = np.bincount(place, regression.rows.count, 2 * len(self.strata)).reshape(-1, 2)
        frame = pd.DataFrame(counts, pd.Index(self.strata, name="Stratum"), ["No Event", "Event"])
        return Table.of(frame, default=count)

    @property
    def lp_per_unit(self) -> float:
        return math.e  # a risk moves by at most 1/e of the log of its cumulative hazard

    def equation_ending(self, intercepts: list[str]) -> tuple[str, list[str]]:
        return f"  # the log relative hazard of {' '.join(self.outcome.event.split())}", []
