"""Every stored reference value from R, and the published figures that need no outside data."""

import pytest

from validation import compare, published
from validation.cases import all_cases

CASES, TABLES, STREAMS = all_cases(), compare.stored("cases"), compare.stored("random_stream")


@pytest.mark.parametrize("name", CASES)
def test_case_equals_r(name):
    differences = compare.compare_case(CASES[name], TABLES[name])
    assert differences
    assert [each for each in differences if not each.passes] == []


@pytest.mark.parametrize("name", [name for name in STREAMS if name != "versions"])
def test_stream_equals_r(name):
    assert [each for each in compare.compare_stream(name, STREAMS[name]) if not each.passes] == []


@pytest.mark.parametrize("case", ["InstEval", "Naive Bayes", "CalibrationCurves"])
def test_published_figures(case):
    figures = published.reproduce(case, None)
    assert figures
    assert [figure for figure in figures if not figure.passes] == []


def test_a_wrong_value_is_noticed():
    name = "birthwt: boot"
    table = TABLES[name]["validate table"]
    nudged = {**table, "values": [[value + 1e-7 for value in row] for row in table["values"]]}
    differences = compare.compare_case(CASES[name], {**TABLES[name], "validate table": nudged})
    assert [each.table for each in differences if not each.passes] == ["validate table"]


def test_a_download_is_checked_and_an_absent_one_skipped(tmp_path):
    read = published.reader(None, tmp_path.as_uri())
    with pytest.raises(published.Unavailable):
        read("resect")
    file = tmp_path / published.FILES["resect"][0] / "resect.csv"
    file.parent.mkdir(parents=True)
    file.write_text("died\n1\n")
    with pytest.raises(ValueError, match="checksum"):
        read("resect")
