"""Run a case through rmscal, giving the tables that `r/run_cases.R` gives for it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import rmscal as rc
from validation.cases import Case

DATA = Path(__file__).parent / "data"

Tables = dict[str, Any]


def run_case(case: Case, folder: Path = DATA) -> Tables:
    """A step that raises gives its message, under "<step> error"."""
    tables = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rc.RmscalWarning)
        try:
            session = Session.open(case, folder)
        except rc.RmscalError as error:
            return {"fit error": str(error)}
        for step in case["steps"]:
            options = {name: value for name, value in step.items() if name != "call"}
            try:
                made = getattr(session, f"step_{step['call']}")(**options)
            except rc.RmscalError as error:
                made = {"error": str(error)}
            tables |= {f"{step['call']} {name}": table for name, table in made.items()}
    return tables


@dataclass
class Session:
    case: Case
    data: pd.DataFrame
    fit: Any
    stream: rc.RRandom

    @classmethod
    def open(cls, case: Case, folder: Path) -> Session:
        if case["data"] == "InstEval":
            stream, data = rc.RRandom(case["rows"]["seed"]), rc.datasets.insteval()
            data = data.iloc[stream.sample(len(data), case["rows"]["size"])]
        elif case["data"] in ("flchain", "rotterdam"):
            stream, data = rc.RRandom(case.get("seed", 0)), getattr(rc.datasets, case["data"])()
        else:
            stream = rc.RRandom(
                case.get("seed", 0), "rounding" if "rounding" in case else "rejection"
            )
            data = pd.read_csv(
                folder / f"{case['data']}.csv",
                keep_default_na=False,
                na_values="NA",
            )
        for name in data.select_dtypes(exclude=["number", "bool", "category"]):
            data[name] = data[name].astype("category")  # as R's stringsAsFactors
            data[name] = data[name].cat.reorder_categories(
                sorted(data[name].cat.categories, key=str.lower)
            )
        options = {"penalty": case.get("penalty", 0), "freq_weights": case.get("repeat_by")}
        if case["fit"] == "cph":
            options |= {"as_rms": True, **{k: case[k] for k in ("ties", "eps") if k in case}}
        if case["fit"] == "CSC":
            fit = rc.cph(case["formula"], data, cause=case["cause"], eps=1e-11)
        else:
            fit = getattr(rc, case["fit"])(case["formula"], data, **options)
        return cls(case, data, fit, stream)

    def step_fit(self) -> Tables:
        return {"coefficients": self.fit.params, "errors": self.fit.bse, "stats": self.fit.stats}

    def step_anova(self, variables: Sequence[str] = (), test: str | None = None) -> Tables:
        table = self.fit.anova(*variables, test=test, as_rms=True).table
        return {"table": table.rename(index={"REGRESSION": "TOTAL"})}

    def step_levels(self) -> Tables:
        return {
            name: self.fit.predict(type=type)[:10]
            for name, type in (("own", "fitted.ind"), ("mean", "mean"))
        }

    def step_partial(self, **options: Any) -> Tables:
        return {"table": self.fit.partial_effect(type="lp", **options).table}

    def step_effects(self) -> Tables:
        return {"table": self.fit.effects(as_rms=True).table}

    def step_predict(self) -> Tables:
        new = self.data.loc[self.fit.y.index]
        if "repeat_by" in self.case:
            new = new.loc[new.index.repeat(new[self.case["repeat_by"]])]
        return {"table": self.fit.predict(new[:10], "lp", conf_int=0.95)}

    def step_fastbw(self, **options: Any) -> Tables:
        reduced = rc.fastbw(self.fit, as_rms=True, **options)
        deleted = {"table": reduced.table} if len(reduced.table) else {}
        return {"coefficients": reduced.coefficients["Coef"], **deleted}

    def step_pentrace(self, penalty: Any) -> Tables:
        return {"table": rc.pentrace(self.fit, penalty).table}

    def step_lrtest(self, formula: str) -> Tables:
        return {
            "table": rc.lrtest(self.fit, getattr(rc, self.case["fit"])(formula, self.data)).table
        }

    def step_validate(self, **options: Any) -> Tables:
        result = rc.validate(self.fit, seed=self.stream, as_rms=True, **options)
        return {"table": result.table.drop(["AUC", "Brier"], errors="ignore")} | (
            {} if result.kept is None else {"kept": result.kept.sum()}
        )

    def step_calibrate(self, **options: Any) -> Tables:
        result = rc.calibrate(self.fit, seed=self.stream, as_rms=True, **options)
        if "cmethod" in options:
            return {"table": result.table}
        errors = pd.Series({"mae": result.mae, "mse": result.mse, "q90": result.q90})
        return {"table": result.table, "errors": errors}

    def step_survival(self, times: Sequence[float]) -> Tables:
        tables = (self.fit.predict(None, "survival", u=u, conf_int=0.95)[:10] for u in times)
        return {"table": pd.concat(tables)}

    def step_proportional(self) -> Tables:
        tests = (self.fit.proportional_hazards(g).table for g in ("km", "identity", "rank"))
        return {"table": pd.concat(tests, axis=1)}

    def step_absolute_risk(self, times: Sequence[float]) -> Tables:
        return {"table": self.fit.predict(self.data[:25], u=times)}

    def step_loess(self) -> Tables:
        return _loess(self.fit.predict(), self.fit.y)

    def step_external(self, group: str | None = None) -> Tables:
        formula, test = self.case["formula"], self.data[1::2]
        p = rc.lrm(formula, self.data[::2]).predict(test)
        y = rc.lrm(formula.split("~")[0] + "~ 1", test).y
        p = p[y.index].dropna()
        y = y[p.index]
        groups = True if group is None else test.loc[p.index, group]
        grouped = rc.val_prob(p, y, group=groups, as_rms=True)
        return {
            "given": pd.DataFrame({"p": p, "y": y}),
            "val_prob": rc.val_prob(p, y, as_rms=True).stats,
            "grouped": grouped.stats,
            "quantiles": grouped.quantiles,
            "lowess": rc.cal_curve(p, y, smoother="lowess", as_rms=True).curve["observed"],
            **_loess(p, y),
        }

    def step_next_draw(self) -> Tables:
        return {"table": pd.Series(self.stream.runif(1))}


def _loess(p: pd.Series, y: pd.Series) -> Tables:
    curve = rc.cal_curve(p, y, band="constant").curve
    return {"curve": curve[["predicted", "observed"]], "band": curve[["lower", "upper"]]}


def run_stream(seed: int, kind: str) -> dict[str, np.ndarray]:
    """The draws of `r/random_stream.R`, in its order."""
    r, tied = rc.RRandom(seed, kind), np.array([3, 1, 1, 2, 3, 0, 1, 2, 2, 5, 1])
    return {
        "runif": r.runif(5),
        "rnorm": r.rnorm(20),
        "rbinom": r.rbinom(21, 1, np.arange(21) * 0.05),
        "one": r.sample(1, 3, replace=True) + 1,
        "small": r.sample(7, 20, replace=True) + 1,
        "power_of_two": r.sample(1024, 20, replace=True) + 1,
        "below_two_words": r.sample(32768, 10, replace=True) + 1,
        "two_words": r.sample(32769, 10, replace=True) + 1,
        "largest": r.sample(2**31 - 1, 10, replace=True) + 1,
        "permutation": r.sample(40) + 1,
        "across_two_words": r.sample(33000, 400)[-10:] + 1,
        "hashed": r.sample(20_000_000, 20000)[-10:] + 1,
        "unequal": r.sample(11, 40, replace=True, prob=tied) + 1,
        "unequal_without": r.sample(11, 9, prob=tied) + 1,
        "alias": r.sample(330, 60, replace=True, prob=np.tile(tied, 30)) + 1,
        "after": r.runif(2),
        "runif_between": r.runif(4, 2, [4, 2, 6, 10]),
        "rnorm_scaled": r.rnorm(4, [1, 2, 3, 4], [1, 0, 0.5, 2]),
        "values": r.sample([10, 30, 20], 8, replace=True),
    }
