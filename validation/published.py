"""Figures that other people printed, and how rmscal arrives at each."""

from __future__ import annotations

import hashlib
import io
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import rmscal as rc
from validation.published_survival import mclernon, vangeloven

FIGURES = Path(__file__).parent / "reference" / "published.txt"
_NOTES = "THOMASELOVE/432-notes/b9676e8d7912a18a25e8718100bce452f42f4a2d/data"
_SLIDES = "THOMASELOVE/432-2021/c779add48062d243a70d81e13b74dbc841186c65/classes/class07/data"
_COMPETING = "survival-lumc/ValidationCompRisks/426fb5d4a5aa43d0302bc7f42bc9dc4bed3a07d4/Data"
FILES = {
    "rdata.rds": (_COMPETING, "0e213f718f27a05a409426891b82529ff1395ec17c6eca117ca359389d400bda"),
    "vdata.rds": (_COMPETING, "16006994a963dad458203c9fde1b178fa54add975b1c3409a3567f955ced71db"),
    "resect": (_NOTES, "92c95faadcac3666c0193d87d087df7102f0e51793dfedd97d55c21153775d4a"),
    "pollution": (_NOTES, "8106065ac9c0d82c4e5477c1707ca4b07659943319475c2f1a6aa6506d0e0622"),
    "leukem": (_NOTES, "be7828c3961861231a21866f18dd8bce11f1affec6ce01aa3a4d1dcfbfc38b79"),
    "hem": (_NOTES, "85da443e707e7440db16ce627e880be86684d70eab5873a16715a8d55c797a54"),
    "maleptsd": (_SLIDES, "07cad4958c8cacf04e1a62789ceb6c5663c8c7dcdfc53cba46deec882e4f6b97"),
}
_VALIDATED = ["index.orig", "training", "test", "optimism", "index.corrected", "n"]

Results = Iterator[tuple[str, Any]]
Reader = Callable[[str], pd.DataFrame]


class Unavailable(Exception):
    """A data file could not be had, so its case is skipped."""


@dataclass(frozen=True)
class Figure:
    """One row of printed numbers, beside ours."""

    case: str
    source: str
    label: str
    printed: list[str]
    ours: list[float]

    @property
    def difference(self) -> float:
        return max(abs(value - float(text)) for text, value in self._pairs())

    @property
    def passes(self) -> bool:
        """Whether each of ours rounds to what was printed."""
        return all(
            abs(value - float(text)) <= 0.5000001 * 10.0 ** Decimal(text).as_tuple().exponent
            for text, value in self._pairs()
        )

    def _pairs(self) -> list[tuple[str, float]]:
        return [pair for pair in zip(self.printed, self.ours, strict=True) if pair[0] != "-"]


def reader(folder: Path | None, site: str = "https://raw.githubusercontent.com") -> Reader:
    """Reads from `folder` if one is given, else from the pinned public address."""

    def read(name: str) -> pd.DataFrame:
        (place, checksum), file = FILES[name], name if "." in name else f"{name}.csv"
        address = (folder.resolve() / file).as_uri() if folder else f"{site}/{place}/{file}"
        try:
            with urllib.request.urlopen(address, timeout=20) as response:
                content = response.read()
        except OSError as error:
            raise Unavailable(f"{file} could not be read: {error}") from None
        if hashlib.sha256(content).hexdigest() != checksum:
            raise ValueError(f"{address} is not the published file: its checksum differs.")
        if file.endswith(".csv"):
            return pd.read_csv(io.BytesIO(content))
        with tempfile.TemporaryDirectory() as kept:
            Path(kept, file).write_bytes(content)
            return rc.read(Path(kept, file))

    return read


def printed() -> dict[str, tuple[str, dict[str, list[str]]]]:
    """Per case, its source and its rows."""
    cases = {}
    for block in FIGURES.read_text(encoding="utf-8").split("\n# ")[1:]:
        heading, *lines = block.strip().splitlines()
        case, source = heading.split(": ", 1)
        rows = (line.rsplit(" | ", 1) for line in lines)
        cases[case] = source, {label.strip(): numbers.split() for label, numbers in rows}
    return cases


def reproduce(case: str, read: Reader) -> list[Figure]:
    ours = {}
    for name, result in CASES[case](read):
        if isinstance(result, pd.DataFrame):
            ours |= {f"{name} {place + 1}": row for place, row in enumerate(result.to_numpy(float))}
            ours |= {
                f"{name} {label}": row.to_numpy(float)
                for label, row in result.iterrows()
                if isinstance(label, str)
            }
        else:
            ours[name] = np.atleast_1d(np.asarray(result, float))
    source, rows = printed()[case]
    return [Figure(case, source, label, row, list(ours[label])) for label, row in rows.items()]


def _errors(calibration: Any) -> list[float]:
    return [calibration.n, calibration.mae, calibration.mse, calibration.q90]


def _coefficients(fit: Any) -> pd.DataFrame:
    return pd.DataFrame({"coef": fit.params, "se": fit.bse, "z": fit.params / fit.bse})


def insteval(read: Reader) -> Results:
    rng, data = rc.RRandom(124), rc.datasets.insteval()
    fit = rc.lrm(
        "y > 3 ~ studage + lectage + service + dept", data.iloc[rng.sample(len(data), 1000)]
    )
    yield "calibrate errors", _errors(rc.calibrate(fit, B=400, seed=rng))


def naive_bayes(read: Reader) -> Results:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.datasets import make_classification
    from sklearn.model_selection import train_test_split
    from sklearn.naive_bayes import GaussianNB

    x, y = make_classification(20_000, 20, n_informative=4, n_redundant=10, random_state=0)
    x, new_x, y, new_y = train_test_split(x, y, random_state=0)
    isotonic = CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=5)
    for name, model in (("raw", GaussianNB()), ("isotonic", isotonic)):
        table = rc.assess(model.fit(x, y).predict_proba(new_x)[:, 1], new_y, seed=1).table
        yield f"{name} Brier and AUC", table.loc[["Brier", "AUC"], "estimate"]


def resect(read: Reader) -> Results:
    data = read("resect")
    fit = rc.lrm("died ~ resection", data)
    yield "C coefficient", _coefficients(fit)
    yield "C stats", fit.stats.iloc[[2, 4, 9, 11, 13, 14, 5, 6, 7, 8]]
    yield "C validate", rc.validate(fit, B=100, seed=432001, as_rms=True).table[_VALIDATED]
    formula = "died ~ age + prior + rcs(resection, 3) + intubated + intubated %ia% resection"
    fit, stream = rc.lrm(formula, data), rc.RRandom(432002)
    yield "D coefficient", _coefficients(fit)
    yield "D stats", fit.stats.iloc[[2, 9, 11, 13, 14]]
    yield "D anova", fit.anova().table
    yield "D summary", fit.effects().table
    rc.validate(fit, B=100, seed=stream)
    stream.sample(2**31 - 1, 1)  # the page draws a jittered plot here
    fit = rc.lrm("died ~ intubated + resection", data)
    yield "E validate", rc.validate(fit, B=40, seed=stream, as_rms=True).table[_VALIDATED]


def pollution(read: Reader) -> Results:
    fit = rc.ols("y ~ rcs(x9, 5) + rcs(x6, 3) + pol(x14, 2) + x1 + x13", read("pollution"))
    yield "coefficient", _coefficients(fit)
    yield "stats", fit.stats
    yield "anova", fit.anova().table
    yield "summary", fit.effects().table
    yield "Predict", fit.partial_effect("x9", range(5, 16)).table
    yield "validate", rc.validate(fit, B=40, seed=432002).table[_VALIDATED]


def maleptsd(read: Reader) -> Results:
    data = read("maleptsd")
    fit = rc.ols("log(ptsd.raw + 1) ~ over2 + over3", data)
    yield "first validate", rc.validate(fit, seed=432010).table[_VALIDATED]
    yield "first calibrate errors", _errors(rc.calibrate(fit, seed=432))
    fit = rc.ols("log(ptsd.raw + 1) ~ rcs(neg, 4) + rcs(over3, 3) + cons + aff", data)
    yield "second calibrate errors", _errors(rc.calibrate(fit, seed=432))


def leukem(read: Reader) -> Results:
    data = read("leukem")
    fit = rc.cph("Surv(months, alive == 0) ~ age", data)
    yield "A validate", rc.validate(fit, seed=432410).table[_VALIDATED]
    fit = rc.cph("Surv(months, alive == 0) ~ rcs(age, 3) + plab + maxtemp", data)
    shown = ["Events", "Model L.R.", "Score", "R2", "R2(4,51)", "R2(4,45)", "Dxy"]
    yield "C stats", fit.stats[shown]
    yield "C coefficient", _coefficients(fit)[["coef", "se"]]
    yield "C validate", rc.validate(fit, B=100, seed=43234).table[_VALIDATED]
    fit = rc.cph("Surv(time, recur) ~ genotype", read("hem"))
    yield "H validate", rc.validate(fit, seed=43201, as_rms=True).table[_VALIDATED]


def calibrationcurves(read: Reader) -> Results:
    def simulate(n: int) -> pd.DataFrame:
        x = rng.rnorm(4 * n).reshape(4, n).T
        y = rng.rbinom(n, 1, expit(0.1 + x @ [0.5, 1.2, -0.75, 0.8]))
        return pd.DataFrame(x, columns=list("abcd")).assign(y=y)

    rng = rc.RRandom(1782)
    train, test = simulate(1000), simulate(500)
    p, y = rc.lrm("y ~ .", train).predict(test), test["y"]
    stats, table = rc.val_prob(p, y, as_rms=True).stats, rc.assess(p, y, seed=1).table["estimate"]
    line, grid = rc.lrm("y ~ qlogis(p)", {"p": p, "y": y}), np.linspace(0, 1, 2001)
    d = (line.stats["Model L.R."] - 1) / len(y)
    yield from stats[["Dxy", "C (ROC)", "U", "U:Chi-sq", "U:p", "Brier", "Slope"]].items()
    yield from {
        "R2": line.stats["R2"],
        "D": d,
        "D:Chi-sq": line.stats["Model L.R."],
        "D:p": line.stats["P"],
        "Q": d - stats["U"],
        "Intercept": table["Calibration-in-the-large"],
        "Emax": np.abs(grid - expit(table["Intercept"] + table["Slope"] * logit(grid))).max(),
        "Brier scaled": table["Scaled Brier"],
        "Eavg": table["ICI"],
        "ECI": table["ECI"],
    }.items()


CASES = {
    "InstEval": insteval,
    "Naive Bayes": naive_bayes,
    "resect": resect,
    "pollution": pollution,
    "maleptsd": maleptsd,
    "leukem": leukem,
    "mclernon": mclernon,
    "vangeloven": vangeloven,
    "CalibrationCurves": calibrationcurves,
}
