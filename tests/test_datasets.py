import pytest

import rmscal as rc


@pytest.mark.parametrize(
    ("name", "shape", "factor", "levels"),
    [
        ("insteval", (73_421, 7), "studage", ["2", "4", "6", "8"]),
        ("flchain", (7874, 11), "sex", ["F", "M"]),
        ("rotterdam", (2982, 15), "size", ["<=20", "20-50", ">50"]),
    ],
)
def test_a_data_set_has_rs_shape_and_levels(name, shape, factor, levels):
    data = getattr(rc.datasets, name)()
    assert data.shape == shape
    assert list(data[factor].cat.categories) == levels
    assert data[factor].notna().all()


def test_missing_values_and_events_are_rs():
    assert rc.datasets.flchain()["creatinine"].isna().sum() == 1350
    assert rc.datasets.gbsg()["status"].sum() == 299
