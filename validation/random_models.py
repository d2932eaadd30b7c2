"""Random models and data against a live R: `python -m validation.random_models [COUNT] [SEED]`.

With `--cox` they are Cox models.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from validation.cases import Case
from validation.compare import cases_from_r, compare_case

TERMS = {
    "a": ["a", "rcs(a, 3)", "rcs(a, 4)", "pol(a, 2)", "lsp(a, c(-0.5, 0.5))"],
    "b": ["b", "log(b)", "sqrt(b)", "rcs(b, 3)", "rcs(log(b), 4)"],
    "age": ["age", "rcs(age, 5)", "rcs(age, c(45, 60, 72))"],
    "spike": ["spike", "rcs(spike, 3)"],
    "score": ["score", "scored(score)", "catg(score)"],
    "flag": ["flag"],
    "sex": ["sex"],
    "site": ["site"],
}


def random_data(rng: np.random.Generator, kind: str) -> pd.DataFrame:
    n = int(rng.choice([60, 97, 150, 240, 400, 1000]))
    d = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.lognormal(0, 0.7, n),
            "age": rng.normal(60, 12, n).round(),
            "spike": np.maximum(rng.normal(0.5, 1, n), 0).round(2),
            "score": rng.integers(1, 5, n),
            "flag": rng.binomial(1, rng.choice([0.08, 0.4]), n),
            "sex": rng.choice(["f", "M"], n),
            "site": rng.choice(list("ABCD"), n, p=[0.45, 0.3, 0.2, 0.05]),
            "family": rng.integers(1, n // 3, n),
        }
    )
    numbers = d[["a", "b", "age", "spike", "score", "flag"]]
    signal = (
        (numbers - numbers.mean())
        / (numbers.std() + 0.1)
        @ rng.normal(0, rng.choice([0.2, 0.6]), 6)
    )
    latent = signal + 0.5 * (d.sex == "M") + rng.logistic(size=n)
    cuts = {
        "binary": [rng.choice([0, 1, 2])],
        "ordinal": np.linspace(-1.2, 1.6, rng.integers(2, 6)),
    }
    if kind == "cox":
        return _with_times(rng, d, signal + 0.5 * (d.sex == "M"))
    d["y"] = 10 + 3 * latent if kind == "linear" else np.searchsorted(cuts[kind], latent)
    if rng.random() < 0.3:
        d.loc[rng.random(n) < 0.05, "a"] = np.nan
    return d


def _with_times(rng: np.random.Generator, d: pd.DataFrame, log_hazard: pd.Series) -> pd.DataFrame:
    """Whole numbers, in a unit that leaves few ties or many."""
    time = rng.weibull(rng.choice([0.7, 1.5]), len(d)) * np.exp(-log_hazard / 1.5)
    end, unit = rng.exponential(rng.choice([0.7, 4]), len(d)), rng.choice([10, 100, 10_000])
    time, event = np.ceil(unit * np.minimum(time, end)), (time <= end).astype(int)
    entry = np.floor(time * rng.random(len(d)) * (rng.random(len(d)) < 0.5))
    return d.assign(time=time, event=event, entry=entry, arm=rng.choice(["u", "v"], len(d)))


def as_cox(rng: np.random.Generator, case: Case, data: pd.DataFrame) -> Case:
    """The same predictors and resampling, for the times."""
    u, late, stratified = float(data["time"].quantile(0.4)) + 0.5, *(rng.random(2) < [0.15, 0.3])
    outcome = "Surv(entry, time, event)" if late else "Surv(time, event)"
    formula = outcome + case["formula"][1:] + (" + strat(arm)" if stratified else "")
    *steps, validate, calibrate = case["steps"]
    steps += [{"call": "survival", "times": [u]}, validate | ({"u": u} if stratified else {})]
    if not late:
        steps.append(calibrate | {"u": u, "cmethod": "KM", "m": len(data) // 3})
    ties = "breslow" if rng.random() < 0.2 else "efron"
    chosen = {"formula": formula, "u": u, "ties": ties, "steps": steps}
    return {"data": case["data"], "fit": "cph", "seed": case["seed"], **chosen}


def random_case(rng: np.random.Generator, kind: str, name: str) -> Case:
    terms = [
        rng.choice(TERMS[v]) for v in rng.choice(list(TERMS), rng.integers(2, 6), replace=False)
    ]
    formula = f"y ~ {terms[0]} {rng.choice(['+', '+', '*'])} {' + '.join(terms[1:])}"
    method = rng.choice(["boot"] * 4 + ["crossvalidation", ".632", "randomization"])
    options = {
        "method": str(method),
        "B": int(rng.choice([5, 10]) if method == "crossvalidation" else 25),
    }
    if method == "boot" and rng.random() < 0.4:
        options |= [{"group": "sex"}, {"group": "site"}, {"cluster": "family"}][rng.integers(3)]
    if rng.random() < 0.3:
        rule = [{"rule": "aic"}, {"rule": "p", "sls": 0.3}][rng.integers(2)]
        options |= {"bw": True, "type": str(rng.choice(["residual", "individual"])), **rule}
    steps = [{"call": call} for call in ("fit", "anova", "effects")]
    steps += [{"call": call, **options} for call in ("validate", "calibrate")]
    return {
        "data": name,
        "fit": "ols" if kind == "linear" else "lrm",
        "formula": formula,
        "seed": int(rng.integers(1, 10**6)),
        "tolerance": "R stops early",
        "steps": steps,
        **({"penalty": int(rng.choice([1, 10]))} if rng.random() < 0.2 else {}),
    }


def main(count: int = 200, seed: int = 1, keep: str | None = None, cox: bool = False) -> None:
    rng, cases, verdicts = np.random.default_rng(seed), {}, Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch)
        for name in map(str, range(count)):
            kind = "cox" if cox else rng.choice(["binary", "binary", "ordinal", "linear"])
            (data := random_data(rng, kind)).to_csv(
                folder / f"{name}.csv", index=False, na_rep="NA"
            )
            cases[name] = random_case(rng, kind, name)
            if cox:
                cases[name] = as_cox(rng, cases[name], data)
        kept = folder / "r.json"
        theirs = (
            json.loads(kept.read_text()) if kept.exists() else cases_from_r(cases, folder, kept)
        )
        for name, case in cases.items():
            wrong = [d for d in compare_case(case, theirs[name], folder) if not d.passes]
            stopped = [d for d in wrong if d.table.endswith("error")]
            verdict = "equal" if not wrong else "one side stops" if stopped else "differs"
            if stopped and all("R: " in d.where and "rmscal: " in d.where for d in stopped):
                verdict = "both refuse"
            verdicts[verdict] += 1
            if verdict not in ("equal", "both refuse"):
                print(
                    name, case["fit"], case["formula"], case.get("penalty", ""), case["steps"][-1]
                )
                for d in [d for d in wrong if d.where != "one side only"][:2]:
                    print(f"    {d.table}: {d.size:.1e} {' '.join(d.where.split())[:170]}")
    print(dict(verdicts))


if __name__ == "__main__":
    given = [word for word in sys.argv[1:] if word != "--cox"]
    main(*map(int, given[:2]), *given[2:], cox="--cox" in sys.argv)
