import contextlib
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmscal as rc
from tests.support import quiet, refused, warned

HERE = Path(__file__).parent
CLEAN = pd.DataFrame(
    {
        "age": [61, 47, 55, 70, 38, 66],
        "dose": [0.5, 1.25, np.nan, 1200.5, 2.0, 3.125],
        "city": ["Zürich", "Orléans", "None", None, "Zürich", "A, B"],
        "seen": pd.to_datetime(
            ["2024-01-31", "2024-02-01", "2024-03-02", "2023-12-25", "2024-01-01", "2024-06-07"]
        ),
    }
)


def csv(**options):
    return CLEAN.to_csv(index=False, lineterminator="\n", **options)


def assert_clean(frame):
    assert list(frame.columns) == list(CLEAN.columns)
    for name, column in CLEAN.items():
        assert frame[name].isna().tolist() == column.isna().tolist()
        assert frame[name].dropna().tolist() == column.dropna().tolist()


VARIANTS = {
    "plain": csv().encode(),
    "tabs": csv(sep="\t").encode(),
    "decimal commas": csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode(),
    "quoted decimal commas": csv(decimal=",").encode(),
    "thousands": csv().replace("1200.5", '"1,200.5"').encode(),
    "German thousands": csv(sep=";", decimal=",").replace("1200,5", "1.200,5").encode(),
    "American dates": csv(date_format="%m/%d/%Y").encode(),
    "BOM": csv().encode("utf-8-sig"),
    "Windows": csv().replace("\n", "\r\n").encode(),
    "old Mac lines": csv().replace("\n", "\r").encode(),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "title": ("Trial 7, final\nExported:,today,,\n\n" + csv()).encode(),
    "Excel's hint": ("sep=;\n" + csv(sep=";")).encode(),
    "empty rows": ("\n" + csv().replace("\n47", "\n,,,\n\n47") + ",,,\n").encode(),
    "spaces": csv(sep=";").replace(";", " ; ").encode(),
    "trailing separators": csv().replace("\n", ",\n").encode(),
    "row names": CLEAN.to_csv().encode(),
    **{f"missing as {code}": csv(na_rep=code).encode() for code in ("NA", ".", " ", "#N/A")},
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_csv_as_people_save_it(name, tmp_path):
    (tmp_path / "data.CSV").write_bytes(VARIANTS[name])
    assert_clean(rc.read(tmp_path / "data.CSV"))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Male", "male", "Female"], "'v' has both 'male' and 'Male'"),
        (["5%", "0.3", "45%"], "'v' holds text such as '45%'"),
        (["12", "<5", "7.5"], "'v' holds numbers, but also '<5'"),
        (['"1,234"', '"2,500"', '"3,000"'], "'v' holds text such as '1,234'"),
    ],
)
def test_what_is_ambiguous_is_named_and_never_modelled(cells, message, tmp_path):
    (tmp_path / "a.csv").write_text(
        "y,v\n" + "".join(f"{i % 2},{cells[i % 3]}\n" for i in range(30))
    )
    with warned(message):
        data = rc.read(tmp_path / "a.csv")
    with refused(message):
        rc.lrm("y ~ v", data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "should hold the column names"),
        ("a,b,a\n1,2,3\n", "more than one column is named 'a'"),
        ("a,b,c\n" + "1,2,3\n" * 5 + "1,2,3,4\n", "line 7 has 4 fields"),
        ("a,b,c\n" + "1,2,3\n" * 5 + "1,2", "line 7 has 2 fields"),
        ("a,b\nx,2\ny,3\nTotal,5\n", "'Total', '5' holds totals"),
        ("a,b\nx,2\ny,3\nMean,2.5\nMin,2\n", "'Mean', '2.5' holds totals or means"),
        (",".join(f"c{i}" for i in range(20_001)) + "\n1", "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_csv_names_the_cause(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with refused(message):
        rc.read(tmp_path / "a.csv")


def test_a_remark_under_the_table_is_left_out_and_named(tmp_path):
    (tmp_path / "a.csv").write_text(csv() + "\nSource: the registry\n", encoding="utf-8")
    with warned("left out: 'Source: the registry'"):
        assert_clean(rc.read(tmp_path / "a.csv"))


def test_workbooks(tmp_path):
    with pd.ExcelWriter(file := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["see data"]}).to_excel(book, sheet_name="notes", index=False)
        CLEAN.astype({"age": str}).to_excel(
            book, sheet_name="data", index=False, startrow=3, startcol=1
        )
        book.sheets["data"]["A1"] = "Trial 7"
    assert_clean(rc.read(file))
    with pd.ExcelWriter(file, mode="a") as book:
        CLEAN.to_excel(book, sheet_name="more", index=False)
    with refused("several tables: 'data', 'more'"):
        rc.read(file)
    assert_clean(rc.read(file, sheet="more"))


def test_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "age", "x"
    book.save(tmp_path / "a.xlsx")
    with refused("XFD1048576"):
        rc.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("suffix", "write"), [("dta", pyreadstat.write_dta), ("sav", pyreadstat.write_sav)]
)
def test_value_labels_become_levels_in_the_order_of_their_codes(suffix, write, tmp_path):
    frame = pd.DataFrame({"stage": [3, 1, 2, np.nan], "age": [50.0, 99, 60, 70]})
    labels = {"stage": {1: "low", 2: "mid", 3: "high"}, "age": {99: "unknown"}}
    write(frame, str(tmp_path / f"a.{suffix}"), variable_value_labels=labels)
    with warned("'age' has labels for only some values .*99 = unknown"):
        data = rc.read(tmp_path / f"a.{suffix}")
    assert list(data["stage"].cat.categories) == ["low", "mid", "high"]
    assert data["stage"].cat.codes.tolist() == [2, 0, 1, -1]


def test_sas_and_parquet(tmp_path):
    pyreadstat.write_xport(CLEAN[["age", "dose"]], str(tmp_path / "a.xpt"))
    np.testing.assert_allclose(rc.read(tmp_path / "a.xpt"), CLEAN[["age", "dose"]])
    CLEAN.to_parquet(tmp_path / "a.parquet")
    assert_clean(rc.read(tmp_path / "a.parquet"))


@pytest.mark.parametrize("name", ["small.rds", "small.rda"])
def test_rs_files_keep_rs_levels(name):
    data = rc.read(HERE / name)
    assert list(data["stage"].cat.categories) == ["low", "mid", "high"]
    assert data["stage"].cat.ordered
    assert list(data["sex"].cat.categories) == ["m", "f"]
    assert data.isna().sum().tolist() == [1] * 6
    assert data["seen"][0] == pd.Timestamp("2024-01-31")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "rdata", None)
    with refused(r"rmscal\[formats\]"):
        rc.read(HERE / "small.rds")


@pytest.mark.parametrize("suffix", ["xlsx", "dta", "sav", "sas7bdat", "parquet", "rds", "docx"])
def test_a_foreign_or_absent_file_is_named(suffix, tmp_path):
    for _ in range(2):
        with refused(f"Cannot read .*a.{suffix}"):
            rc.read(tmp_path / f"a.{suffix}")
        (tmp_path / f"a.{suffix}").write_text(csv(), encoding="utf-8")


_cells = st.sampled_from(
    [
        "0",
        "1",
        "1,5",
        "2.5",
        "1.000",
        "",
        "NA",
        "a",
        "A ",
        "TRUE",
        "1e999",
        "-inf",
        '"',
        "2024-01-31",
        "1/2/2024",
    ]
) | st.text(max_size=3)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from("01") | _cells, _cells, _cells), max_size=14),
    st.sampled_from(",;\t"),
)
def test_no_table_ends_in_a_traceback(tmp_path, rows, separator):
    text = io.StringIO()
    pd.DataFrame(rows, columns=["y", "a", "b"]).to_csv(
        text, sep=separator, index=False, escapechar="\\"
    )
    (tmp_path / "a.csv").write_text(text.getvalue(), encoding="utf-8")
    with quiet(), contextlib.suppress(rc.RmscalError):
        data = rc.read(tmp_path / "a.csv")
        assert len(data) <= len(rows) + sum(cell.count("\r") for row in rows for cell in row)
        fit = rc.lrm("y ~ a", data)
        assert "Dxy" in str(rc.validate(fit, B=3, seed=1))
        assert "n=" in str(rc.calibrate(fit, B=3, seed=1))


def test_points_between_thousands_are_not_taken_for_decimals(tmp_path):
    (tmp_path / "a.csv").write_text("y;cost\n0;1.200\n1;950\n0;12.500\n")
    with warned("'cost' holds numbers as text, such as '1.200'"):
        rc.read(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("y;cost;dose\n0;1.200;0.5\n1;950;1\n")
    assert rc.read(tmp_path / "a.csv")["cost"].tolist() == [1.2, 950]


def test_rs_other_classes():
    with warned("left out: 'pair'"):
        data = rc.read(HERE / "classes.rds")
    assert data["age"].isna().tolist() == [False, True, False]
    assert data["smokes"].tolist() == ["yes", "no", "yes"]
    assert data["scaled"].tolist() == [-1, 0, 1]
    assert data["kept"].tolist() == ["a", "<NA>", "b"]
    assert data["at"][0] == pd.Timestamp("2024-01-31 12:00")
