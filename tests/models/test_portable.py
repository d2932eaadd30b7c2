import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import rmscal as rc
from tests.support import mk, real, refused, same

SAVED = Path(__file__).parent.parent / "saved"
DATA = real("birthwt").assign(who=lambda d: np.where(d["smoke"], 'a "b"', "c$d"))
FITS = [
    lambda: rc.lrm("low ~ rcs(age, 4) * who + lsp(lwt, 120) + scored(race) + offset(ht / 2)", DATA),
    lambda: rc.lrm("race ~ pol(age, 2) + log(lwt) + catg(ui)", DATA, penalty=2),
    lambda: rc.ols(
        "log(bwt) ~ scale(age) + I(lwt > 120) + cut(ftv, c(-1, 0, 9))", DATA, weights="lwt"
    ),
]


@pytest.mark.parametrize("make", FITS)
def test_a_saved_model_is_whole(make, tmp_path):
    fit = make()
    fit.save(tmp_path / "model.json")
    loaded = rc.load(tmp_path / "model.json")
    assert loaded.predict(DATA, conf_int=0.9, kint=1).equals(
        fit.predict(DATA, conf_int=0.9, kint=1)
    )
    assert loaded.stats.equals(fit.stats)
    assert str(loaded.anova()) == str(fit.anova())
    assert loaded.to_json() == fit.to_json()
    same(loaded.outcomes(DATA), fit.y)
    with refused("has none"):
        rc.validate(loaded)


@pytest.mark.parametrize("make", FITS[:2])
def test_the_equation_computes_the_linear_predictor(make):
    fit = make()
    code = fit.equation(15).text.split("lp <- ")[1].split("\n)")[0] + ")"
    written = rc.ols(f"I{code} ~ age", DATA).y
    same(written + (fit.params.iloc[0] if "y>=2" in fit.params else 0), fit.predict(type="lp"))


def computed(equation, data):
    return rc.ols("I" + equation.text.split("lp <- ")[1].split("\n)")[0] + ") ~ age", data).y


@pytest.mark.parametrize("digits", [2, 3, 6])
def test_a_short_equation_keeps_the_risks_right(digits, tmp_path):
    data = rc.datasets.flchain()
    fit = rc.lrm("death ~ rcs(age, 5) * sex + rcs(sample.yr, 3) + kappa", data)
    fit.save(tmp_path / "model.json")
    for model in (fit, rc.load(tmp_path / "model.json")):
        same(expit(computed(model.equation(digits), data)) - fit.predict(), 0, 0.5 * 10**-digits)
    assert len(fit.equation(digits).text) < len(fit.equation(digits + 4).text)
    linear = rc.ols("kappa ~ rcs(age, 5)", data)
    error = computed(linear.equation(digits), data) - linear.predict()
    same(error / linear.stats["Sigma"], 0, 0.5 * 10**-digits)


@pytest.mark.parametrize(
    ("terms", "most"),
    [
        ("age + sex + kappa + sample.yr", 7),
        ("rcs(age, 5) * sex + kappa", 10),
        ("pol(age, 3) + lsp(kappa, 2) + sex / creatinine", 10),
        ("pol(sample.yr, 2) + age * kappa", 13),
    ],
)
def test_an_equation_without_data_is_short_and_right_beyond_the_data(terms, most, tmp_path):
    data = rc.datasets.flchain().dropna(subset="creatinine")
    fit = rc.lrm(f"death ~ {terms}", data)
    fit.save(tmp_path / "model.json")
    wider = data.assign(age=np.linspace(20, 120, len(data)))
    equation = (model := rc.load(tmp_path / "model.json")).equation(3)
    same(expit(computed(equation, wider)) - model.predict(wider), 0, 0.5e-3)
    coefficients = re.findall(r"^  [-+ ]*([\d.]+)", equation.text, re.MULTILINE)
    assert max(len(each.replace(".", "").lstrip("0")) for each in coefficients) <= most


def test_a_published_equation_keeps_the_digits_that_cancel():
    slopes = {"Intercept": -246.5432198, "year": 0.1234567891}
    model = rc.from_coefficients("y ~ year", slopes)
    data = DATA.assign(year=np.linspace(1950, 2050, len(DATA)))
    same(expit(computed(model.equation(3), data)) - model.predict(data), 0, 0.5e-3)
    assert "0.12345678" not in model.equation(3).text


def test_a_plain_equation_stays_short():
    fit = rc.lrm("low ~ smoke", DATA)
    assert f"{fit.params['smoke']:.4g} * smoke" in fit.equation(4).text


def test_the_mean_of_many_levels_needs_no_table_of_them():
    intercepts = np.linspace(4, -4, 499)
    model = rc.from_coefficients("y ~ x", [*intercepts, 1], levels={"y": range(500)})
    new = {"x": np.linspace(-1, 1, 20_000)}
    tracemalloc.start()
    mean = model.predict(new, "mean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * mean.nbytes
    same(mean.iloc[-1], expit(intercepts + 1).sum())


def test_files_of_format_2_open():
    loaded, fit = rc.load(SAVED / "model-2.json"), format_2_fit()
    new = DATA.assign(who=DATA["who"].replace('a "b"', "new"))
    same(loaded.predict(new, conf_int=0.9), fit.predict(conf_int=0.9), 1e-6)
    same(loaded.anova().table, fit.anova().table, 1e-6)
    assert (loaded.estimate.kind, loaded.estimate.df) == ("cluster", DATA["lwt"].nunique() - 1)


def test_format_1_recovers_the_kind_of_covariance():
    loaded = rc.load(SAVED / "weighted-1.json")
    fit = rc.ols("bwt ~ age + smoke", DATA, weights="lwt")
    assert (loaded.estimate.kind, loaded.estimate.df) == ("sandwich", 186)
    assert str(loaded.anova()) == str(fit.anova())
    options = {"conf_int": 0.9, "conf_type": "individual"}
    same(loaded.predict(DATA, **options), fit.predict(**options), 1e-8)
    assert rc.load(SAVED / "model-1.json").estimate.kind == "model"


def test_the_kind_of_covariance_does_not_hang_on_a_note():
    plain = json.loads(FITS[2]().to_json())["content"] | {"notes": []}
    assert "Wald chi2" in str(type(FITS[2]()).from_plain(plain))


def format_2_fit():
    formula = 'low ~ pol(age + 5000, 3) + I(who == "c$d")'
    return rc.lrm(formula, DATA, cluster="lwt")


def test_latex_keeps_text_as_text():
    assert r"\text{c\$d}" in FITS[0]().equation().latex


def test_a_saved_model_does_not_grow_with_its_rows():
    small, large = (len(rc.lrm("y ~ rcs(x, 4) + z", mk(n)).to_json()) for n in (100, 10_000))
    assert large < 1.1 * small


def test_files_of_format_1_open():
    new = {
        "age": [20, 30],
        "lwt": [100, 150],
        "race": [1, 3],
        "who": ["c$d", 'a "b"'],
        "ht": [0, 1],
    }
    same(
        rc.load(SAVED / "model-1.json").predict(new, conf_int=0.9),
        FITS[0]().predict(new, conf_int=0.9),
        1e-8,
    )
    same(rc.load(SAVED / "prevalence-1.json").predict([0.5, 0.9]), [0.1, 0.5])
    same(rc.load(SAVED / "isotonic-1.json").predict([0, 0.5, 1]), [0.25, 0.5, 0.75])
    same(rc.load(SAVED / "quantiles-1.json").predict(stats.norm(), [0.5, 0.75]), [[1, 1.5]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:500], "not valid JSON"),
        (lambda text: text.replace('"age"', '"agf"', 1), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*Upgrade"),
        (lambda text: text.replace('"kind": "model"', '"kind": "x"'), "damaged"),
        (lambda text: json.dumps({"coefficients": [1]}), "not a file that rmscal saved"),
        (lambda text: "[" * 100_000, "not valid JSON"),
    ],
)
def test_a_bad_file_is_refused(spoil, message, tmp_path):
    (tmp_path / "bad.json").write_text(spoil((SAVED / "model-1.json").read_text()))
    with refused(message):
        rc.load(tmp_path / "bad.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("old")

    def run_out_of_space(path, text, **options):
        path.write_bytes(text[:9].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", run_out_of_space)
    with refused("No space"):
        FITS[0]().save(tmp_path / "model.json")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


def test_published_coefficients_give_the_same_model():
    formula = "low ~ rcs(age, c(18, 23, 30)) * who + log(lwt) + catg(race, c(1, 2, 3))"
    fit = rc.lrm(formula, DATA)
    levels = {"who": ['a "b"', "c$d"]}
    model = rc.from_coefficients(
        formula, fit.params[::-1].to_dict(), levels=levels, covariance=fit.cov_params()
    )
    same(model.predict(DATA, conf_int=0.95), fit.predict(conf_int=0.95))
    same(
        rc.assess(model.predict(DATA), model.outcomes(DATA), seed=1).table.loc["AUC", "estimate"],
        fit.stats["C"],
    )


@pytest.mark.parametrize(
    ("formula", "coefficients", "message"),
    [
        ("y ~ rcs(x, 3)", [1, 2, 3], "published knots"),
        ("y ~ x", {"Intercept": 1}, "lacks 'x'"),
        ("y ~ sex", {"Intercept": 1, "sex=m": 2}, "levels="),
        ("y ~ x", [1, 2, 3], "2 numbers"),
        ("y ~ scale(x)", [1, 2], "scale"),
    ],
)
def test_bad_published_models(formula, coefficients, message):
    with refused(message):
        rc.from_coefficients(formula, coefficients)


def test_the_equation_compares_numbers_as_numbers():
    text = (
        rc.lrm(
            "low ~ cut(lwt, c(0, 120, 1000)) + factor(dose)", DATA.assign(dose=DATA["smoke"] * 1e5)
        )
        .equation()
        .text
    )
    assert "(as.integer(cut(lwt, c(0, 120, 1000))) == 2)" in text
    assert "(dose == 100000)" in text
