"""Random models and data against a live R: `python -m validation.random_models [COUNT] [SEED]`."""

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
    d["y"] = 10 + 3 * latent if kind == "linear" else np.searchsorted(cuts[kind], latent)
    if rng.random() < 0.3:
        d.loc[rng.random(n) < 0.05, "a"] = np.nan
    return d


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


def main(count: int = 200, seed: int = 1, keep: str | None = None) -> None:
    rng, cases, verdicts = np.random.default_rng(seed), {}, Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch)
        for name in map(str, range(count)):
            kind = rng.choice(["binary", "binary", "ordinal", "linear"])
            random_data(rng, kind).to_csv(folder / f"{name}.csv", index=False, na_rep="NA")
            cases[name] = random_case(rng, kind, name)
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
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
