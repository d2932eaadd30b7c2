"""Ordinary files that are easily misread."""

import csv
import io
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rmscal as rc
from tests.support import quiet, refused, same, warned

HERE = Path(__file__).parent
_rng = np.random.default_rng(0)
BASE = pd.DataFrame(
    {
        "age": _rng.integers(30, 90, 120),
        "sex": ["M", "F"] * 60,
        "bmi": _rng.normal(27, 4, 120).round(1),
        "risk": _rng.integers(1, 999, 120) / 1000,
        "dead": _rng.integers(0, 2, 120),
    }
)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="a.csv", **options):
        if isinstance(content, openpyxl.Workbook):
            content.save(tmp_path / (name := "a.xlsx"))
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rc.read(tmp_path / name, **options)

    return write_and_read


def text(frame=BASE, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def sheet(frame=BASE):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.itertuples(index=False)]:
        book.active.append(list(row))
    return book


def assert_base(frame):
    assert frame.to_dict("list") == BASE.to_dict("list")


def with_notes(first, second, rows=(10, 50), place=5, separator=","):
    frame = BASE.copy()
    frame.insert(place, "note", "ok")
    frame.loc[list(rows), "note"] = [first, second]
    return text(frame, sep=separator, quoting=csv.QUOTE_NONE, quotechar="~")


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (with_notes('"', '"', separator="\t"), 12),
        (with_notes('"big tumour', 'size 2"'), 12),
        (with_notes('"big', 'size 2"', rows=(10, 11), place=2), 12),
        (with_notes('"big', 'size 2"', rows=(0, 119), place=0), 2),
        (with_notes("ok", '"never closed'), 52),
        (with_notes('"big; red', 'size; 2"', rows=(10, 11), place=2).replace(";", ","), 12),
        ('a,b\nx,y\nx,"y\nx,y\nx,y"\nx,y\n', 3),
    ],
    ids=["ditto marks", "inches", "neighbours", "all rows", "one", "with commas", "no numbers"],
)
def test_stray_quotes_are_refused_by_line(read, content, line):
    with refused(f"quote opens in line {line} "):
        read(content)


def test_quotes_that_swallow_nothing_are_read(read):
    assert read(with_notes("5'2\"", '3" wide'))["note"][[10, 50]].tolist() == ["5'2\"", '3" wide']
    notes = ['said "no", twice\nthen yes', "word, " * 40_000 + "end", *["ok"] * 118]
    assert read(text(BASE.assign(note=notes)))["note"].tolist() == notes


@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize(
    "note",
    [
        "seen today\nBP 120/80, HR 70, RR 12, afebrile, well, fed\nplan: home",
        "a, b, c, d, e, f\ng, h, i, j, k, l",
    ],
)
def test_a_quoted_note_may_have_lines_and_commas(read, place, note):
    frame = BASE.copy()
    frame.insert(place, "note", ["ok"] * 5 + [note] + ["ok"] * 114)
    assert read(text(frame)).to_dict("list") == frame.to_dict("list")


@given(st.lists(st.text('ab,;"\n', min_size=1).map("x{}x".format), min_size=3, max_size=9))
def test_a_well_formed_file_keeps_every_row_or_is_refused(tmp_path_factory, notes):
    frame = BASE.head(len(notes)).assign(note=notes)
    (file := tmp_path_factory.getbasetemp() / "notes.csv").write_bytes(text(frame).encode())
    try:
        with quiet():
            outcome = rc.read(file).to_dict("list")
    except rc.RmscalError as error:
        outcome = str(error)
    assert outcome == frame.to_dict("list") or "swallows" in outcome


@pytest.mark.parametrize(
    "codes",
    [
        ["001", "002", "004"],
        ["038.9", "401.9", "250.1"],
        ["100000000000000000", "100000000000000001", "100000000000000002"],
        ["1000000000000000000000001", "1000000000000000000000002", "7"],
    ],
)
@pytest.mark.parametrize("write", [text, sheet, lambda frame: text(frame, quoting=csv.QUOTE_ALL)])
def test_codes_stay_text(read, codes, write):
    data = read(write(BASE.assign(code=[*codes * 39, None, *codes[1:]])))
    assert data["code"].dropna().tolist() == [*codes * 39, *codes[1:]]
    assert_base(data.drop(columns="code"))


@pytest.mark.parametrize("write", [text, sheet])
def test_codes_that_would_merge_stay_text_and_are_named(read, write):
    with warned("'dx' is kept as text.*'250.1' and '250.10'"):
        data = read(write(BASE.assign(dx=["250.1", "250.10", "250.0"] * 40)))
    assert data["dx"].nunique() == 3


@pytest.mark.parametrize("write", [text, sheet])
@pytest.mark.parametrize("finer", [0, 0.03])
def test_a_measurement_of_mixed_precision_is_numbers(read, write, finer):
    second = BASE["bmi"] + finer * (BASE.index % 4 == 1)
    cells = BASE["bmi"].map("{:.1f}".format).where(BASE.index % 2 == 0, second.map("{:.2f}".format))
    assert read(write(BASE.assign(bmi=cells)))["bmi"].tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    "codes",
    [
        [f"1.{number}" for number in range(1, 121)],
        [f"{site}.{number}" for site in range(1, 13) for number in range(1, 11)],
        [f"{code}.{end}" for code in range(250, 270) for end in ("0", "00", "1", "10", "9", "02")],
    ],
    ids=["one counter", "a counter for each site", "diagnoses"],
)
def test_many_codes_that_would_merge_are_refused_with_the_remedy(read, codes):
    with warned("kept as text.*save the file with the same decimals"):
        data = read(text(BASE.assign(k=codes)))
    assert data["k"].tolist() == codes
    with refused(r"with both '[\d.]+' and '[\d.]+0'. Save the file.*factor\(k\)"):
        rc.lrm("dead ~ k", data)


def test_one_code_far_down_is_found(read):
    rows = "1234,2.1,0\n1235,2.2,1\n" * 3000
    with warned("'2.1' and '2.10'"):
        data = read(f"zip,dx,y\n{rows}01234,2.10,1\n")
    assert data.nunique().tolist() == [3, 3, 2]


def test_measurements_with_trailing_zeros_are_numbers(read):
    data = read("a,b,c\n1.50,1.5,25\n2.00,2.70,25.0\n0.25,3,0\n")
    assert data.to_numpy().tolist() == [[1.5, 1.5, 25], [2, 2.7, 25], [0.25, 3, 0]]


@pytest.mark.parametrize("label", ["Summe", "合計", None])
@pytest.mark.parametrize(
    "summary",
    [
        BASE[["age", "bmi", "dead"]].sum().round(1),
        BASE[["dead"]].sum(),
        pd.concat([BASE[["dead"]].sum(), BASE[["age"]].median()]),
        BASE[["age", "bmi", "dead"]].mean(),
        BASE[["age", "bmi", "dead"]].mean().round(1),
    ],
    ids=["sums", "one sum", "a sum and a median", "means", "rounded means"],
)
def test_a_summary_row_is_known_by_its_numbers(read, label, summary):
    row = pd.DataFrame([{"sex": label, **summary}])
    for parts in ([BASE, row], [row, BASE]):
        with refused("holds totals or means"):
            read(text(pd.concat(parts)[BASE.columns]))


NUMBERS = BASE[["age", "bmi", "dead"]]


def under(rows, summary):
    return pd.concat([rows, summary.round(1).to_frame().T], ignore_index=True)


@pytest.mark.parametrize(
    "frame",
    [
        under(NUMBERS[1:], NUMBERS.sum()),
        under(NUMBERS[60:], NUMBERS.sum()),
        under(NUMBERS, NUMBERS[:100].sum()),
        under(NUMBERS[1:], NUMBERS.sum())[::-1],
        under(NUMBERS, NUMBERS.median()),
        pd.concat([under(part, part.sum()) for part in (NUMBERS[:60], NUMBERS[60:])]),
        pd.concat([under(NUMBERS[1:60], NUMBERS[:60].sum()), NUMBERS[60:]]),
        pd.concat([under(NUMBERS[:4], NUMBERS[:4].sum()), NUMBERS[4:]]),
    ],
    ids=["one gone", "half gone", "added", "on top", "median", "groups", "stale group", "small"],
)
def test_a_summary_row_need_not_be_the_sum_of_all(read, frame):
    with refused("holds totals or means"):
        read(text(frame))


@pytest.mark.parametrize("prefix", ["", "P"])
def test_a_last_row_with_a_word_for_its_id_is_a_summary(read, prefix):
    frame = under(NUMBERS, NUMBERS.std())
    frame.insert(0, "id", [f"{prefix}{number}" for number in range(121)])
    assert len(read(text(frame))) == 121
    frame.loc[120, "id"] = "Écart type"
    with refused("'Écart type'.* holds totals or means"):
        read(text(frame))


@pytest.mark.parametrize("row", [0, 12, 119])
def test_an_outlier_is_no_summary(read, row):
    frame = BASE.copy()
    frame.loc[row, "bmi"] = 2950.0
    assert len(read(text(frame))) == 120
    frame.loc[row, "age"] = 7000
    assert len(read(text(frame))) == 120


def test_no_subject_of_real_data_is_taken_for_a_summary(read):
    for data in (rc.datasets.flchain()[["kappa", "lambda", "death"]], rc.datasets.gbsg()):
        for name in data.select_dtypes("number"):
            for ascending in (True, False):
                assert len(read(text(data.sort_values(name, ascending=ascending)))) == len(data)


def test_no_subject_is_taken_for_a_summary(read):
    imputed = BASE.astype({"age": float})
    imputed.loc[119, ["age", "sex"]] = [BASE["age"][:119].mean(), "Total"]
    assert len(read(text(imputed))) == 120
    assert len(read("id,y\n1,\n2,\n3,\n")) == 3
    for seed in range(100):
        assert len(read(text(BASE.sample(12, random_state=seed)[["age", "dead"]]))) == 12


def test_a_transport_file_with_two_data_sets(read, tmp_path):
    parts = []
    for name, rows in (("DEV", BASE[:70]), ("VAL", BASE[70:])):
        file = tmp_path / "one.xpt"
        pyreadstat.write_xport(rows, str(file), table_name=name, file_format_version=5)
        parts.append(file.read_bytes())
    both = parts[0] + parts[1][240:]  # without its library's header
    with refused("several tables: 'DEV', 'VAL'"):
        read(both, "a.xpt")
    assert read(both, "a.xpt", sheet="DEV")["age"].tolist() == BASE["age"][:70].tolist()
    assert read(both, "a.xpt", sheet="VAL")["age"].tolist() == BASE["age"][70:].tolist()


def test_rs_texts_dates_and_long_numbers():
    data = rc.read(HERE / "texts.rds")
    assert data["region"].fillna("missing").tolist() == ["NA", "EU", "missing"]
    assert data["marked"][0] == "café €"
    assert (data["until"][0].year, data["until"].isna().sum()) == (9999, 1)
    assert data["id"].dropna().tolist() == [10**17 + 1, 10**17 + 2]


def test_what_is_unclear_in_an_r_file_is_refused():
    with refused("more than one column is named 'a'"):
        rc.read(HERE / "twice.rds")
    with refused("encoding="):
        rc.read(HERE / "unmarked.rds")
    assert rc.read(HERE / "unmarked.rds", encoding="cp1252")["place"][0] == "café"


def test_a_workspace_with_a_model_is_read_and_no_warning_filter_is_touched():
    expected = rc.read(HERE / "small.rds")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        filters = list(warnings.filters)
        assert rc.read(HERE / "workspace.RData").equals(expected)
        assert warnings.filters == filters


@pytest.mark.parametrize("suffix", ["dta", "sav", "parquet"])
def test_na_is_a_label_in_a_typed_file(tmp_path, suffix):
    frame, file = pd.DataFrame({"region": ["NA", "EU", ""]}), tmp_path / f"é.{suffix}"
    getattr(pyreadstat, f"write_{suffix}", pd.DataFrame.to_parquet)(frame, str(file))
    assert rc.read(file)["region"].fillna("missing").tolist() == ["NA", "EU", "missing"]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_the_codes_of_value_labels_order_an_outcome(tmp_path, suffix):
    coded, file = BASE.assign(grade=1 + BASE["age"] % 3), tmp_path / f"a.{suffix}"
    labels = {"grade": {1: "mild", 2: "moderate", 3: "severe"}}
    getattr(pyreadstat, f"write_{suffix}")(coded, str(file), variable_value_labels=labels)
    data = rc.read(file)[10:].dropna()
    same(rc.lrm("grade ~ bmi", data).params, rc.lrm("grade ~ bmi", coded[10:]).params)
    fit = rc.lrm("dead ~ grade", data)
    assert list(fit.params.index) == ["Intercept", "grade=moderate", "grade=severe"]
    fit.save(tmp_path / "fit.json")
    same(rc.load(tmp_path / "fit.json").predict(data.astype({"grade": str})), fit.predict())


def test_statas_floats_keep_their_precision(tmp_path):
    pd.DataFrame({"creat": np.float32([1.2, 1.3])}).to_stata(tmp_path / "a.dta", write_index=False)
    assert (rc.read(tmp_path / "a.dta")["creat"] > 1.2).tolist() == [False, True]


def test_levels_in_parquet_keep_only_an_order_that_was_declared(tmp_path):
    answers = ["yes", "no"] * 10
    schema = {"seen": pl.Categorical, "declared": pl.Enum(["yes", "no"])}
    pl.DataFrame(dict.fromkeys(schema, answers), schema).write_parquet(tmp_path / "a.parquet")
    data = rc.read(tmp_path / "a.parquet").assign(x=[3, 1, 1, 2] * 5)
    assert rc.lrm("seen ~ x", data).y[0] == 1
    pd.DataFrame({"own": pd.Categorical(answers, ["yes", "no"])}).to_parquet(tmp_path / "b.pq")
    assert list(rc.read(tmp_path / "b.pq")["own"].cat.categories) == ["yes", "no"]


def test_spss_in_korean(read, tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"city": ["XXXX"]}), str(tmp_path / "b.sav"))
    korean = (tmp_path / "b.sav").read_bytes().replace(b"XXXX", "서울".encode("euc-kr"))
    assert read(korean, "a.sav", encoding="euc-kr")["city"][0] == "서울"


def test_merged_cells_are_filled_but_not_a_title_or_a_remark(read):
    book = sheet(BASE.assign(site=["A"] * 70 + ["B"] * 50))
    book.active.insert_rows(1)
    book.active["A1"], book.active["A123"] = "Trial 7", "From the registry"
    for cells in ("A1:F1", "F3:F72", "F73:F122", "A123:F123"):
        book.active.merge_cells(cells)
    with warned("left out: 'From the registry'"):
        data = read(book)
    assert data.pop("site").tolist() == ["A"] * 70 + ["B"] * 50
    assert_base(data)


def test_merged_cells_of_opendocument_are_named(read):
    cell = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'
    rows = [
        cell.format("", "site") + cell.format("", "sex"),
        cell.format('table:number-rows-spanned="2"', "A") + cell.format("", "M"),
        "<table:covered-table-cell/>" + cell.format("", "F"),
    ]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    with warned("Merged cells"):
        assert read(content.getvalue(), "a.ods")["sex"].tolist() == ["M", "F"]


@pytest.mark.parametrize(
    ("cell", "message"), [("#DIV/0!", "also '#DIV/0!'"), ("=A5/3", "formulas with no stored value")]
)
def test_a_formula_without_a_value_is_named_and_never_modelled(read, cell, message):
    book = sheet()
    book.active["C5"], book.active["D5"] = cell, "#N/A"
    with warned(f"'bmi' .*{message}"):
        data = read(book)
    assert data["risk"].isna().sum() == 1
    with refused(f"'bmi' .*{message}"):
        rc.lrm("dead ~ bmi", data)


def test_a_column_of_formulas_without_values_is_refused_with_the_remedy(read):
    with quiet():
        data = read(sheet(BASE.assign(bmi="=A2/3")))
    with refused("'bmi' has formulas with no stored value. Open the file in Excel and save it"):
        rc.lrm("dead ~ bmi", data)


@pytest.mark.parametrize(("cell", "named"), [("inf", "also 'inf'"), ("027", "such as '027'")])
def test_the_cell_that_makes_a_column_text_is_named(read, cell, named):
    book = sheet(BASE.assign(bmi=BASE["bmi"] - 27))
    book.active["C5"] = cell
    with quiet():
        data = read(book)
    with refused(named):
        rc.lrm("dead ~ bmi", data)


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("Zürich", "cp1252"), ("Łódź", "cp1250"), ("Москва", "cp1251"), ("男性", "shift_jis")],
)
def test_a_guessed_encoding_is_told_with_a_label(read, label, encoding):
    content = text(BASE.assign(city=label)).encode(encoding)
    with warned("read as cp1252.*give its encoding=") as heard:
        data = read(content)
    assert data.pop("city")[0].split("\\")[0] in str(heard[0].message)
    assert_base(data)
    assert read(content, encoding=encoding)["city"][0] == label


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_is_found_however_late_it_shows(read, encoding):
    content = "n,city\n" + "1,Bern\n2,Chur\n" * 20_000 + "1,Zoë 👨‍💻\n"
    assert read(content.encode(encoding))["city"].iloc[-1] == "Zoë 👨‍💻"


def test_a_wrong_encoding_is_refused(read):
    with refused("not in the encoding taken"):
        read(text(BASE.assign(city="Zürich")).encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("decimal", [".", ","])
def test_rs_write_table(read, separator, decimal):
    named = BASE.set_axis([str(row) for row in range(1, 121)])
    options = {"index": True, "index_label": False, "quoting": csv.QUOTE_NONNUMERIC}
    assert_base(read(text(named, sep=separator, decimal=decimal, **options), "a.txt"))


def test_unquoted_decimal_commas_are_not_taken_for_row_names(read):
    with refused("line 2 has 3 fields"):
        read("id,bmi\n1,29,7\n2,33,1\n3,20,9\n")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_compressed_text(tmp_path, suffix):
    BASE.to_csv(tmp_path / f"a.csv.{suffix}", index=False)
    assert_base(rc.read(tmp_path / f"a.csv.{suffix}"))


def test_percentages(read):
    percent = BASE.assign(risk=BASE["risk"].map("{:.1%}".format))
    assert_base(read(text(percent)))
    assert_base(read(text(percent, sep=";").replace(".", ",").replace("%", " %")))


def test_a_legend_beside_the_table_is_left_out_and_named(read):
    book = sheet()
    for place, cell in {"H2": "Legend", "H3": "1 = dead", "I3": "x", "J3": "y", "K3": 3}.items():
        book.active[place] = cell
    with warned("left out: 'Legend', '1 = dead'"):
        assert_base(read(book))


def test_unnamed_columns_hide_no_header(read):
    with warned("no name"):
        data = read(text(BASE.assign(x=1, y=2), header=[*BASE, "", ""]))
    assert list(data.columns[5:]) == ["unnamed 6", "unnamed 7"]
    assert_base(data.iloc[:, :5])


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_doubles_are_exact(read, options):
    rng = np.random.default_rng(1)
    exact = pd.DataFrame({"x": rng.random(500), "z": np.exp(rng.normal(0, 20, 500))})
    assert read(text(exact, **options)).equals(exact)


def test_an_empty_workbook_and_a_nul_are_named(read):
    with refused("it is empty"):
        read(b"", "a.xlsx")
    with refused("NUL"):
        read(text().replace("F", "F\0", 1))
