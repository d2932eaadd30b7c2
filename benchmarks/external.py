"""What takes predictions and outcomes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import cross_val_predict

import rmscal as rc
from benchmarks import inputs
from benchmarks.case import Case, simple

VAL_PROB = "val.prob(d$p, d$y, pl = FALSE)"


def cases() -> Iterator[Case]:
    for rows in (1000, 10_000, 100_000, 1_000_000):
        large = rows >= 100_000
        band = {"val.prob": VAL_PROB} if large else {"R's loess": "loess_with_band(d)"}
        yield _case(
            "cal_curve", rows, rc.cal_curve, band, 1 if large else 100 if rows > 1000 else 2
        )
        if rows == 10_000:
            continue
        usual = 2 if large else None
        yield _case("val_prob", rows, rc.val_prob, {"rms": VAL_PROB}, 10 if large else None)
        without_limits = {"val.prob and loess": f"{VAL_PROB}; loess(y ~ p, d, statistics = 'none')"}
        yield _case("assess", rows, partial(rc.assess, seed=1), without_limits, usual)
        yield _case(
            "decision_curve",
            rows,
            rc.decision_curve,
            {"R by hand": "net_benefit_by_hand(d)"},
            usual,
        )
        peer = simple(lambda d: calibration_curve(d["y"], d["p"], n_bins=10))
        yield _case(
            "cal_curve, bins",
            rows,
            partial(rc.cal_curve, smoother="bins"),
            {"scikit-learn": peer},
            None,
        )
        peer = simple(lambda d: IsotonicRegression().fit(d["p"], d["y"]))
        yield _case(
            "cal_curve, isotonic",
            rows,
            partial(rc.cal_curve, smoother="isotonic"),
            {"scikit-learn, no band": peer},
            None,
        )
        yield _case(
            "recalibrate",
            rows,
            partial(rc.recalibrate, seed=1),
            {"scikit-learn, no comparison": simple(_platt)},
            None,
        )
        yield _case(
            "quantile_calibration",
            rows,
            _forecasts,
            {"SciPy and scikit-learn": simple(_forecasts_by_hand)},
            usual,
        )


def _case(work: str, rows: int, call: Callable, peers: dict, target: float | None) -> Case:
    ours = simple(lambda data: call(data["p"], data["y"]))
    return Case(work, f"{rows:,} rows", partial(inputs.predictions, rows), ours, peers, target)


def _platt(data: pd.DataFrame) -> np.ndarray:
    logits = special.logit(data[["p"]])
    return cross_val_predict(
        LogisticRegression(C=1e9), logits, data["y"], cv=10, method="predict_proba"
    )


def _forecasts(p: pd.Series, y: pd.Series) -> object:
    return rc.quantile_calibration(stats.norm(p, 0.4), y)


def _forecasts_by_hand(data: pd.DataFrame) -> list[tuple[float, float]]:
    forecast, levels = stats.norm(data["p"], 0.4), np.arange(1, 20) / 20
    quantiles = map(forecast.ppf, levels)
    return [
        (np.mean(data["y"] <= q), mean_pinball_loss(data["y"], q, alpha=a))
        for a, q in zip(levels, quantiles, strict=True)
    ]
