import pytest

from rmscal.display.numbers import fixed, rounded, significant


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.00131, "0.00131"),
        (0.0001, "1e-04"),
        (100000, "1e+05"),
        (123456.789, "123456.8"),
        (-0.0, "0"),
        (float("nan"), "NA"),
    ],
)
def test_numbers_are_spelt_as_rs_cat_spells_them(value, text):
    assert significant(value) == text


def test_rounding_shows_no_negative_zero_and_hides_no_small_error():
    assert fixed(2)(-0.001) == "0.00"
    assert rounded(0.0000031, 5) == "3.1e-06"
