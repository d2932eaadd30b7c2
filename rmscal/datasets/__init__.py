"""Real data sets from R's packages. Their sources and licences are in the README beside them."""

from __future__ import annotations

from importlib.resources import files

import pandas as pd

_DEPARTMENTS = (15, 5, 10, 12, 6, 7, 4, 8, 9, 14, 1, 3, 11, 2)  # in the order of R's levels


def insteval() -> pd.DataFrame:
    """`lme4::InstEval`: 73,421 ratings `y` (1 to 5) of lectures at ETH Zurich.

    `s` and `d` are the student and the lecturer, `studage` the student's semester, `lectage` how
    many semesters back the lecture was, `service` whether it served another department, and `dept`
    the department. Factors have R's levels in R's order.
    """
    data = _read("insteval")
    for name in ("s", "d", "studage", "lectage", "service", "dept"):
        levels = _DEPARTMENTS if name == "dept" else None
        factor = pd.Categorical(data[name], levels, ordered=name in ("studage", "lectage"))
        data[name] = factor.rename_categories(str)
    return data


def flchain() -> pd.DataFrame:
    """`survival::flchain`: serum free light chains and mortality in 7,874 people aged 50 and up.

    `kappa` and `lambda` are the light chains, measured in `sample.yr`; `creatinine` is missing for
    1,350. `death` says whether follow-up ended in death, after `futime` days.
    """
    return _read("flchain").astype({"sex": "category", "chapter": "category"})


def rotterdam() -> pd.DataFrame:
    """`survival::rotterdam`: 2,982 women with breast cancer, operated on from 1978 to 1993.

    `nodes` counts positive lymph nodes; `pgr` and `er` are hormone receptors. `recur` says whether
    the cancer came back, after `rtime` days, and `death` and `dtime` say the same of death.
    """
    return _read("rotterdam").astype({"size": pd.CategoricalDtype(["<=20", "20-50", ">50"])})


def gbsg() -> pd.DataFrame:
    """`survival::gbsg`: 686 women with node-positive breast cancer, in a German trial.

    The predictors are those of `rotterdam`, with `size` in mm. `status` says whether follow-up
    ended in recurrence or death, after `rfstime` days.
    """
    return _read("gbsg")


def _read(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv.gz").open("rb") as packed:
        return pd.read_csv(packed, compression="gzip")
