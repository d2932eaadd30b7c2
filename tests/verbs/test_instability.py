import numpy as np
import pytest

import rmscal as rc
from rmscal.regression.refitting import RegressionModel
from tests.support import mk, refused, same

DATA = mk(120).round(0).set_axis(range(500, 620))


@pytest.mark.parametrize(("resamples", "batch"), [(1, 1), (7, 2), (90, 4), (90, 100)])
def test_it_equals_a_plain_loop(resamples, batch, monkeypatch):
    monkeypatch.setattr(RegressionModel, "batch_size", batch)
    fit, stream = rc.lrm("y ~ x + z", DATA), rc.RRandom(1)
    draws = [DATA.iloc[stream.sample(120, replace=True)] for _ in range(resamples)]
    refits, own = (
        np.array([rc.lrm("y ~ x + z", rows).predict(DATA) for rows in draws]),
        fit.predict().to_numpy(),
    )
    result = rc.instability(fit, B=resamples, seed=1, threshold=0.3)
    distance, crossed = (
        np.abs(refits - own).mean(axis=0),
        ((refits >= 0.3) != (own >= 0.3)).mean(axis=0),
    )
    same(result.table.T, [own, *np.quantile(refits, [0.025, 0.975], axis=0), distance, crossed])
    same([result.mape, result.reclassified], [distance.mean(), crossed.mean()])
    assert result.table.index.equals(DATA.index)


def test_the_four_plots():
    fit = rc.lrm("y ~ x + z", DATA)
    result = rc.instability(fit, B=20, seed=1, threshold=0.3)
    labels = {
        result.plot(kind=kind).get_ylabel()
        for kind in ("prediction", "calibration", "mape", "classification")
    }
    assert len(labels) == 4
    with refused("threshold"):
        rc.instability(fit, B=20, seed=1).plot(kind="classification")
