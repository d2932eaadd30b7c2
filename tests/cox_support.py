"""Simulated censored data, with known hazards."""

import numpy as np
import pandas as pd

BASE = "Surv(t, e) ~ x + z"


def cohort(n=200, seed=1):
    """The hazard is exp(x + z) / 5. In `k`, half the events are of another cause."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    time, end = rng.exponential(5 * np.exp(-x - z)), rng.uniform(0, 10, n)
    e = (time <= end).astype(int)
    more = {
        "k": e * rng.integers(1, 3, n),
        "s": rng.choice(["a", "b"], n),
        "noise": rng.normal(size=n),
    }
    return pd.DataFrame({"x": x, "z": z, "t": np.minimum(time, end), "e": e, **more})


def split(data, cuts=(1, 2, 3)):
    """The same subjects as start-stop rows from `a` to `b`."""
    pieces = [
        data.assign(a=a, b=np.minimum(data.t, b), e=data.e * (data.t <= b), id=data.index)[
            data.t > a
        ]
        for a, b in zip((0, *cuts), (*cuts, np.inf), strict=True)
    ]
    return pd.concat(pieces, ignore_index=True)
